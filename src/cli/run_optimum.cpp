#include "cli/run_optimum.h"

#include <cstdlib>

#include "cli/execute.h"
#include "frontend/model/shared_describe.h"
#include "interop/log_folder.h"
#include "interop/optimum/hydra_defaults.h"
#include "interop/optimum/optimum_folder.h"
#include "os/process.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

/// The GPUs are set for the whole run, so that the probes watch the ones that the trials use, and
/// the token so that it is never stored.
void export_variables(const Arguments& arguments, const OptimumStudy& study) {
  const std::string& token = study.jobs().front().token;
  if (!token.empty()) setenv("HF_TOKEN", token.c_str(), 1);
  const std::string ids = study.device_ids();
  if (ids.empty() || arguments.has("slurm")) return;
  const auto visible = variable("CUDA_VISIBLE_DEVICES");
  if (visible && *visible != ids) {
    warn(fmt::format("CUDA_VISIBLE_DEVICES={} is used in place of the config's GPUs, {}", *visible,
                     ids));
  } else if (!visible) {
    setenv("CUDA_VISIBLE_DEVICES", ids.c_str(), 1);
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
  }
}

}  // namespace

Flags optimum_flags() {
  const std::string group = "optimum-benchmark configs";
  return {
      {"config-dir", Takes::one, "DIR", "the folder of --config-name", group, {"-cd"}},
      {"config-name", Takes::one, "NAME", "the config, without .yaml", group, {"-cn"}},
      {"multirun",
       Takes::nothing,
       "",
       "run the config's sweep, and each value of KEY=A,B",
       group,
       {"-m"}},
  };
}

std::optional<Path> named_config(const Arguments& arguments) {
  const auto name = arguments.value("config-name");
  if (!name && !arguments.has("config-dir")) return std::nullopt;
  const Path folder = arguments.value("config-dir").value_or(".");
  auto file = name ? find_config(folder, *name) : std::nullopt;
  if (file) return file;
  throw InputError(name ? fmt::format("there is no config \"{}\" in {}", *name, folder.string())
                        : "--config-dir needs --config-name",
                   suggest(name.value_or(""), list_configs(folder)));
}

int run_optimum(const Arguments& arguments, const Path& file,
                const std::vector<std::string>& overrides) {
  const bool dry_run = arguments.has("dry-run");
  OptimumStudy study(file, overrides, arguments.has("multirun"));
  for (const std::string& warning : study.warnings()) warn(warning);
  export_variables(arguments, study);
  Settings settings = read_settings(arguments);
  for (const OptimumJob& job : study.jobs()) {
    if (job.refuse_shared_devices && !arguments.has("isolation")) {
      settings.refuse_shared_devices = true;
    }
  }
  Execution execution(arguments, settings);
  const auto folder = dry_run ? std::nullopt : arguments.value("log-dir");
  if (folder) prepare_log_folder("--log-dir", *folder);

  Suite suite = study.make_suite([&](const std::vector<ModelWorkload>& models) {
    return dry_run ? describe_blindly(models) : execution.describe(models);
  });
  // What is typed beats what the file says.
  for (Workload& workload : suite.workloads) {
    if (settings.steps) workload.steps = settings.steps;
    if (settings.warmup) workload.warmup = settings.warmup;
  }
  const Result result = execution.run(std::move(suite));
  const int status = execution.conclude(result);
  if (folder) write_optimum_folder(result, study, *folder);
  return status;
}

}  // namespace trainmark
