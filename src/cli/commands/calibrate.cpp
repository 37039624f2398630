#include "base/text.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"
#include "frontend/model/calibration_suite.h"
#include "os/terminal.h"
#include "report/views/calibration_view.h"

namespace trainmark {
namespace {

/// The device file is the command's JSON. Where it is the result, the figures go to standard error.
void show_calibration(const Arguments& arguments, const Result& result, const std::string& file) {
  const Path kept = store_path(arguments) / "devices" / (result.run.id + ".json");
  make_folder(kept.parent_path());
  write_file_atomically(kept, file);
  // An --output gets the device file too, unless its ending names a format other than JSON.
  const Format format = read_style(arguments).format;
  const bool is_result =
      format == Format::json ||
      (format == Format::table && arguments.has("output") && !arguments.has("format"));
  if (is_result) {
    show_aside(result);
    deliver(arguments, file);
  } else {
    show_result(arguments, result);
  }
  const std::string named = is_result ? arguments.value("output").value_or("-") : "-";
  say(fmt::format("`fit` and `plan` take the device file as --gpu {}",
                  shell_quote(named == "-" ? kept.string() : named)));
}

int calibrate_command(const Arguments& arguments) {
  if (arguments.list("partitions").size() > 1) {
    throw InputError("a device file is of one kind of node", "calibrate each partition by itself");
  }
  Execution execution = prepare_execution(arguments, read_settings(arguments));
  const Properties& slurm = execution.settings().launcher.options;
  const int64_t nodes = count_of(slurm, "nodes");
  std::optional<int64_t> devices;
  if (slurm.has("gpus-per-node")) devices = nodes * count_of(slurm, "gpus-per-node");
  if (const auto typed = arguments.value("devices")) devices = read_count("--devices", *typed);
  const Result result = execution.run(
      make_calibration_suite(arguments.value("device"), devices, nodes, execution.describe({})));
  const auto file = device_file_of(result);
  if (file) {
    show_calibration(arguments, result, *file);
  } else {
    // What is no device file must not replace one.
    show_aside(result);
  }
  return execution.exit_status_of(exit_status(result));
}

const Registration kCalibrate([] {
  const Flags own{
      {"device", Takes::one, "cpu|cuda", "default a GPU where there is one; ROCm is cuda"},
      {"devices", Takes::one, "N", "over all nodes; on a CPU, ranks (default: every GPU here)"}};
  return Command{
      .name = "calibrate",
      .summary = "measure this machine's kernels and links, and name what is slow",
      .flags =
          own +
          only(trial_flags(), {"dry-run", "name", "timeout", "python", "verbose", "isolation"}) +
          slurm_flags() + output_flags(),
      .examples =
          "  trainmark calibrate --output mine.json\n"
          "  trainmark calibrate --slurm --nodes 4 --gpus-per-node 8 --output cluster.json",
      .run = calibrate_command};
});

}  // namespace
}  // namespace trainmark
