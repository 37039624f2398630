#include "cli/slurm_flags.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "launch/slurm/defaults.h"
#include "os/files.h"
#include "os/process.h"

namespace trainmark {

Flags slurm_resume_flags() {
  const std::string group = "Slurm";
  return {
      {"qos", Takes::one, "NAME", "the quality of service", group},
      {"account", Takes::one, "NAME", "the account to charge", group},
      {"time", Takes::one, "TIME", "for each job: 90 (minutes), 2h, 1:30:00 (default 1h)", group},
      {"max-jobs", Takes::one, "N", "jobs in the queue at once", group},
      {"retries", Takes::one, "N", "of a job that is preempted, requeued or lost (default 2)",
       group},
      {"file-delay", Takes::one, "TIME", "how late the shared file system may show a file", group},
      {"detach", Takes::nothing, "", "submit and return; `resume` collects", group},
      {"yes", Takes::nothing, "", "do not ask", group, {"-y"}},
  };
}

Flags slurm_flags() {
  const std::string group = "Slurm";
  const Flags own{
      {"slurm", Takes::nothing, "", "run the trials as Slurm jobs", group},
      {"partitions",
       Takes::each,
       "A,B",
       "an axis: every trial runs on each",
       group,
       {"--partition"}},
      {"nodes", Takes::one, "N", "for each trial; --devices counts those of all (default 1)",
       group},
      {"gpus-per-node", Takes::one, "N", "for a command (default 1 for each of its processes)",
       group},
      {"gpu-type", Takes::one, "NAME", "as in --gres=gpu:NAME:N", group},
      {"constraint", Takes::one, "FEATURES", "that the nodes must have", group},
      {"prologue", Takes::one, "FILE", "sourced by bash in each job: modules, environments", group},
      {"sbatch", Takes::each, "OPTIONS", "handed to sbatch: --sbatch=--mem=64G", group},
      {"max-num-jobs", Takes::one, "N", "submit only the first N jobs, and skip the rest", group},
  };
  return own + slurm_resume_flags();
}

Properties typed_slurm_options(const Arguments& arguments) {
  Properties options;
  for (const Flag& flag : slurm_resume_flags()) {
    if (arguments.has(flag.name)) options.set(flag.name, arguments.value(flag.name).value_or("on"));
  }
  return options;
}

Properties read_slurm_options(const Arguments& arguments) {
  Properties options;
  if (arguments.has("slurm")) {
    options.set("slurm", "on");
    std::vector<std::string> names;
    for (const Flag& flag : slurm_flags()) {
      if (flag.takes != Takes::nothing) names.push_back(flag.name);
    }
    options.merge(slurm::default_options(names));
    if (const auto jobs = arguments.value("jobs")) options.set("max-jobs", *jobs);
  }
  for (const Flag& flag : slurm_flags()) {
    if (!arguments.has(flag.name) || flag.name == "yes") continue;
    if (!arguments.has("slurm")) {
      throw InputError(fmt::format("--{} is an option of --slurm", flag.name), "add --slurm");
    }
    if (flag.takes == Takes::nothing) continue;
    slurm::lay_over(options, flag.name,
                    join(arguments.values(flag.name), flag.name == "sbatch" ? " " : ","));
  }
  if (const auto prologue = options.find("prologue")) {
    static_cast<void>(read_text_file(*prologue));
    options.set("prologue", std::filesystem::absolute(*prologue).lexically_normal());
  }
  return options;
}

std::vector<std::string> set_in_slurm_jobs(const Arguments& arguments) {
  if (!arguments.has("slurm")) return {};
  if (read_slurm_options(arguments).has("prologue")) return {""};  // It may set any.
  return {"SLURM",      "MASTER_", "NNODES",     "NODE_RANK",           "NPROC_PER_NODE",
          "WORLD_SIZE", "RANK",    "LOCAL_RANK", "CUDA_VISIBLE_DEVICES"};
}

}  // namespace trainmark
