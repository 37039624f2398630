#include "launch/slurm/script.h"

#include "base/text.h"

namespace trainmark::slurm {
namespace {

std::vector<std::string> own_resource_options(const Request& request, const Options& options) {
  std::vector<std::string> words;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("--{}={}", name, value));
  };
  add("partition", request.partition);
  add("qos", options.qos);
  add("account", options.account);
  add("constraint", options.constraint);
  add("time", fmt::format("{:02}:{:02}:00", request.minutes / 60, request.minutes % 60));
  add("nodes", std::to_string(request.nodes));
  if (!options.passes({"--ntasks", "-n", "--ntasks-per-node", "--ntasks-per-gpu"})) {
    add("ntasks-per-node", std::to_string(request.tasks));
  }
  if (!options.passes({"--cpus-per-task", "--cpus-per-gpu"})) {
    add("cpus-per-task", std::to_string(request.cpus));
  }
  std::vector<std::string> resources = options.gres;
  if (request.gpus > 0 && request.names_gpus && !options.asks_for_gpus()) {
    const std::string type = options.gpu_type.empty() ? "" : options.gpu_type + ":";
    resources.insert(resources.begin(), fmt::format("gpu:{}{}", type, request.gpus));
  }
  add("gres", join(resources, ","));
  return words;
}

std::vector<std::string> own_options(const Submission& submission, const Options& options) {
  const bool is_array = submission.jobs.size() > 1;
  std::vector<std::string> words = own_resource_options(submission.request, options);
  words.insert(words.begin(), "--job-name=" + submission.name);
  if (is_array) words.push_back(fmt::format("--array=0-{}", submission.jobs.size() - 1));
  const std::string logs = submission.run_folder / "slurm";
  words.push_back("--chdir=" + logs);
  words.push_back(fmt::format("--output={}/{}.{}.log", replace_all(logs, "%", "%%"),
                              submission.name, is_array ? "%a" : "0"));
  words.emplace_back("--open-mode=append");
  return words;
}

std::vector<std::string> with_raw(std::vector<std::string> words, const Options& options) {
  words.insert(words.end(), options.sbatch.begin(), options.sbatch.end());
  return words;
}

}  // namespace

std::vector<std::string> resource_options(const Request& request, const Options& options) {
  return with_raw(own_resource_options(request, options), options);
}

std::vector<std::string> sbatch_options(const Submission& submission, const Options& options) {
  return with_raw(own_options(submission, options), options);
}

std::string job_script(const Submission& submission, const Options& options) {
  std::string script = "#!/bin/bash\n";
  // For readers. These lines have their own quoting rules, so only plain words are repeated here.
  for (const std::string& word : own_options(submission, options)) {
    if (shell_quote(word) == word) script += "#SBATCH " + word + "\n";
  }
  std::vector<std::string> jobs;
  jobs.reserve(submission.jobs.size());
  for (const size_t job : submission.jobs) jobs.push_back(std::to_string(job));
  const std::string prologue =
      options.prologue.empty()
          ? ""
          : fmt::format("source {} || give_up \"the prologue ended with status $?\"\n",
                        shell_quote(options.prologue));
  return script + fmt::format(
                      R"(
readonly trainmark_run={run}
readonly -a trainmark_jobs=({jobs})
give_up() {{ echo "trainmark: $1" >&2; exit 1; }}

((${{SLURM_RESTART_COUNT:-0}} <= {retries})) || give_up "requeued more than {retries} times"
# A shared file system may show the plan late.
for _ in {{1..120}}; do [[ -e $trainmark_run/run.json ]] && break; sleep 1; done
cd {directory} || give_up "the working directory is not on this node"
{prologue}# Where Slurm does not confine a job, libraries would take every core of the node.
(($(nproc) <= SLURM_CPUS_ON_NODE)) || export OMP_NUM_THREADS=${{OMP_NUM_THREADS:-$SLURM_CPUS_ON_NODE}}
exec {program} agent "$trainmark_run" "${{trainmark_jobs[{index}]}}"
)",
                      fmt::arg("run", shell_quote(submission.run_folder.string())),
                      fmt::arg("jobs", join(jobs, " ")), fmt::arg("retries", options.retries),
                      fmt::arg("directory", shell_quote(submission.directory)),
                      fmt::arg("prologue", prologue),
                      fmt::arg("program", shell_quote(own_program())),
                      fmt::arg("index", jobs.size() > 1 ? "SLURM_ARRAY_TASK_ID" : "0"));
}

}  // namespace trainmark::slurm
