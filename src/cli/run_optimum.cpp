#include "cli/run_optimum.h"

#include "cli/trial_flags.h"
#include "frontend/model/shared_describe.h"
#include "interop/log_folder.h"
#include "interop/optimum/hydra_defaults.h"
#include "interop/optimum/optimum_folder.h"
#include "os/process.h"
#include "os/terminal.h"

namespace trainmark {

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
  Settings settings = read_settings(arguments);
  study.export_variables(settings.launcher);
  if (!arguments.has("isolation")) settings.refuse_shared_devices = study.refuses_shared_devices();
  Execution execution = prepare_execution(arguments, settings);
  const auto folder = dry_run ? std::nullopt : arguments.value("log-dir");
  if (folder) prepare_log_folder("--log-dir", *folder);

  Suite suite = study.make_suite(settings, [&](const std::vector<ModelWorkload>& models) {
    return dry_run ? describe_blindly(models) : execution.describe(models);
  });
  const Result result = execution.run(std::move(suite));
  const int status = conclude(arguments, execution, result);
  if (folder) write_optimum_folder(result, study, *folder);
  return status;
}

}  // namespace trainmark
