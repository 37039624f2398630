#include "cli/trial_flags.h"

#include "base/text.h"
#include "cli/commit_flags.h"
#include "cli/idle_flags.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/slurm_flags.h"
#include "frontend/model/targets.h"
#include "os/process.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

std::string default_python() {
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string prefix = variable(name).value_or("");
    if (prefix.empty()) continue;
    if (const auto python = find_program(prefix + "/bin/python")) return *python;
  }
  return find_program("python3").value_or("python3");
}

}  // namespace

std::string read_python(const Arguments& arguments) {
  const auto flag = arguments.value("python");
  std::string named = flag.value_or(variable("TRAINMARK_PYTHON").value_or(""));
  if (named.empty()) return default_python();
  // Links are kept as they are: an environment's Python knows its packages by its own path.
  for (const std::string& candidate : {named, named + "/bin/python"}) {
    if (const auto python = find_program(candidate)) return *python;
  }
  if (arguments.has("slurm")) return named;  // It may exist on the compute nodes alone.
  throw InputError(fmt::format("{} names \"{}\", which is not a program",
                               flag ? "--python" : "$TRAINMARK_PYTHON", named));
}

double read_share(std::string_view flag, std::string_view text) {
  const double share = read_fraction(flag, text);
  if (parse_number(text) == share && share >= 0.1) {
    warn(fmt::format("{0} {1} is read as {2:g}%; write {2:g}% or {1}% to say which you mean", flag,
                     trim(text), 100 * share));
  }
  return share;
}

Flags trial_flags() {
  const std::string run = "Running";
  const Flags own{
      {"dry-run", Takes::nothing, "", "show the trials, and run nothing", run},
      {"name", Takes::one, "NAME", "a name to find the run by", run},
      {"repeat", Takes::one, "N", "attempts of each trial, interleaved (default 1)", run},
      {"timeout", Takes::one, "TIME", "for each attempt: 90s, 10m, 2h", run},
      {"stall-timeout", Takes::one, "TIME", "end an attempt that is silent for this long", run},
      {"memory-limit", Takes::one, "SIZE", "for each device or process: 2GiB", run},
      {"python", Takes::one, "PATH",
       "default $TRAINMARK_PYTHON, else the active environment, else python3", run},
      {"jobs", Takes::one, "N", "trials side by side, on disjoint devices or cores (default 1)",
       run},
      {"keep-going", Takes::nothing, "", "go on though the first three trials fail alike", run},
      {"isolation", Takes::one, "warn|error", "when another process uses the device (default warn)",
       run},
      {"price", Takes::one, "X", "of a device-hour, for the cost of a billion tokens", run},
      {"max-batch", Takes::one, "N", "the largest batch to try", "Search"},
      {"budget", Takes::one, "TIME", "for all searches together", "Search"},
  };
  return own + slurm_flags() + report_flags();
}

Settings read_settings(const Arguments& arguments) {
  Settings settings{.python = read_python(arguments)};
  const auto read = [&](const std::string& flag, auto& field, const auto& reader) {
    if (const auto text = arguments.value(flag)) field = reader("--" + flag, *text);
  };
  const auto at_least = [](int64_t least) {
    return [least](std::string_view flag, std::string_view text) {
      return read_count(flag, text, least);
    };
  };
  read("repeat", settings.repeat, at_least(1));
  read("jobs", settings.jobs, at_least(1));
  read("steps", settings.steps, at_least(1));
  read("warmup", settings.warmup, at_least(0));
  read("max-batch", settings.max_batch, at_least(1));
  read("global-batch", settings.global_batch, at_least(1));
  read("timeout", settings.timeout, read_duration);
  read("stall-timeout", settings.stall_timeout, read_duration);
  read("trial-budget", settings.trial_budget, read_duration);
  read("budget", settings.budget, read_duration);
  read("max-latency", settings.max_latency, read_duration);
  read("memory-limit", settings.memory_limit, read_size);
  read("price", settings.price, read_positive);
  read("tolerance", settings.tolerance, read_share);
  read("isolation", settings.refuse_shared_devices, [](const auto& flag, const auto& text) {
    return choose(flag, text, {"warn", "error"}) == "error";
  });
  if (const auto file = arguments.value("calibration")) load_device_file(*file, settings);
  settings.keep_going = arguments.has("keep-going");
  settings.stop_on_error = arguments.has("stop-on-error");
  settings.fresh = arguments.has("fresh");
  settings.launcher = {arguments.has("slurm") ? LauncherKind::slurm : LauncherKind::local,
                       read_slurm_options(arguments)};
  // A prologue may activate an environment, so the Python is then looked up on the node.
  const bool named = arguments.has("python") || !variable("TRAINMARK_PYTHON").value_or("").empty();
  if (settings.launcher.options.has("prologue") && !named) settings.python = "python3";
  return settings;
}

std::optional<std::string> read_name(const Arguments& arguments) {
  auto name = arguments.value("name");
  if (name && (trim(*name).empty() || *name == "last" || parse_integer(*name))) {
    throw InputError(fmt::format("--name \"{}\" could not be told from an id or \"last\"", *name));
  }
  return name;
}

RunRequest read_run_request(const Arguments& arguments) {
  // This fails at once, and not after the seconds that importing takes.
  static_cast<void>(read_style(arguments));
  return {.argv = arguments.argv,
          .name = read_name(arguments),
          .store = store_path(arguments),
          .names_store = arguments.has("store"),
          .dry_run = arguments.has("dry-run"),
          .launch = LaunchOptions{arguments.has("verbose"), typed_slurm_options(arguments)},
          .check = [&](const Suite& suite) {
            check_report_flags(arguments, suite);
            check_pivot_size(arguments, suite);
            warn_of_idle_flags(arguments, suite);
          }};
}

Execution prepare_execution(const Arguments& arguments, Settings settings) {
  return {read_run_request(arguments), std::move(settings)};
}

Flags only(Flags flags, std::initializer_list<std::string_view> names) {
  std::erase_if(flags, [&](const Flag& flag) { return !is_among(flag.name, names); });
  return flags;
}

int conclude(const Arguments& arguments, const Execution& execution, const Result& result) {
  if (result.suite.commits() != nullptr && execution.has_results()) {
    return execution.exit_status_of(show_commits(arguments, result) ? 0 : 1);
  }
  warn_of_idle_price(arguments, result);
  show_result(arguments, result);
  return execution.exit_status_of(exit_status(result));
}

}  // namespace trainmark
