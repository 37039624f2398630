#include "cli/profile_flags.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/gpu_flags.h"
#include "os/files.h"

namespace trainmark {

Flag trace_flag(const std::string& group) {
  return {"trace", Takes::one, "FILE", "write a PyTorch trace of a few further steps, for Perfetto",
          group};
}

Flags profile_flags() {
  const std::string group = "Profiling";
  return {
      {"tolerance", Takes::one, "3%", "end the script when its mean step is known this well",
       group},
      {"trial-budget", Takes::one, "TIME", "stop measuring after this, settled or not", group},
      {"steps", Takes::one, "N", "measure exactly N steps", group},
      {"warmup", Takes::one, "N", "leave out N steps after the first (default: detected)", group},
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
  return observation;
}

}  // namespace trainmark
