#include "cli/profile_flags.h"

#include <unistd.h>

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "cli/gpu_flags.h"
#include "cli/trial_flags.h"
#include "os/files.h"

namespace trainmark {

Flag trace_flag(const std::string& group) {
  return {"trace", Takes::one, "FILE", "write a PyTorch trace of a few further steps, for Perfetto",
          group};
}

Flag until_loss_flag(const std::string& group) {
  return {"until-loss", Takes::one, "X",
          "train a profiled script until its smoothed loss is X, and compare that time", group};
}

Flags profile_flags() {
  const std::string group = "Profiling";
  return {
      {"tolerance", Takes::one, "3%", "end the script when its mean step is known this well",
       group},
      {"trial-budget", Takes::one, "TIME", "stop measuring after this, settled or not", group},
      {"steps", Takes::one, "N", "measure exactly N steps", group},
      {"warmup", Takes::one, "N", "leave out N steps after the first (default: detected)", group},
      until_loss_flag(group),
      trace_flag(group),
      calibration_flag(group),
      {"allow-wandb", Takes::nothing, "", "leave W&B and other trackers switched on", group},
  };
}

Observation read_observation(const Arguments& arguments) {
  Observation observation{.allows_trackers = arguments.has("allow-wandb")};
  if (const auto typed = arguments.value("trace")) {
    std::error_code ignored;
    const Path file = std::filesystem::absolute(*typed, ignored);
    if (std::filesystem::is_directory(file, ignored) ||
        access(file.parent_path().c_str(), W_OK) != 0) {
      throw InputError("cannot write --trace " + *typed,
                       "name a file in a folder that you can write to");
    }
    observation.trace = file;
  }
  if (const auto typed = arguments.value("until-loss")) {
    observation.until_loss = parse_number(*typed);
    if (!std::isfinite(observation.until_loss.value_or(NAN))) {
      throw InputError(fmt::format("--until-loss \"{}\" is not a number", *typed),
                       "give the loss to reach, such as 2.5");
    }
  }
  return observation;
}

Flags optional_profile_flags() {
  return Flags{{"profile", Takes::nothing, "", "measure the command's steps as `profile` does",
                "Profiling"}} +
         profile_flags();
}

std::optional<Observation> observation_if_asked(const Arguments& arguments,
                                                std::string_view command_flag) {
  if (arguments.has("profile")) return read_observation(arguments);
  for (const Flag& flag : profile_flags()) {
    if (!arguments.has(flag.name)) continue;
    throw InputError(
        fmt::format("--{} is for a {} with --profile", flag.name, arguments.argv.front()),
        fmt::format("add --profile; a flag of the command belongs inside {}", command_flag));
  }
  return std::nullopt;
}

Flags learning_flags() {
  return {{"loss-tolerance", Takes::one, "PERCENT",
           "warn where a loss curve is further than this from the base's (default 2%)", "Metrics"}};
}

std::optional<double> read_loss_tolerance(const Arguments& arguments) {
  const auto typed = arguments.value("loss-tolerance");
  return typed ? std::optional(read_share("--loss-tolerance", *typed)) : std::nullopt;
}

}  // namespace trainmark
