#include "cli/model_flags.h"

#include <algorithm>

#include "base/text.h"
#include "cli/gpu_flags.h"
#include "frontend/model/model_source.h"
#include "training/axes.h"

namespace trainmark {
namespace {

/// "a=1,b=[2,3]": a comma starts another setting only where a key and "=" follow it.
void read_overrides(ModelStudy& study, const std::string& typed) {
  std::vector<std::string> settings;
  for (const std::string& part : split(typed, ',')) {
    if (settings.empty() || contains(part, "=")) {
      settings.push_back(part);
    } else {
      settings.back() += "," + part;
    }
  }
  for (const std::string& setting : settings) {
    const size_t sign = std::min(setting.find('='), setting.size());
    add_override(study, setting.substr(0, sign),
                 setting.substr(std::min(sign + 1, setting.size())));
  }
}

}  // namespace

std::string model_operand_help() {
  return "a Hugging Face id, a folder with a config.json, that file, timm:NAME, FILE.py:FUNCTION, "
         "or a "
         "built-in shape: " +
         join(built_in_shapes(), ", ");
}

Flags model_flags() {
  Flags axes;
  for (const Axis& axis : axes_as_listed()) {
    axes.push_back({axis.name, Takes::each, axis.value_name, axis.describe(), kGroupOfAxes});
  }
  const std::string model = "Model";
  return axes +
         Flags{
             {"device", Takes::one, "cpu|cuda", "default a GPU where there is one; ROCm is cuda",
              model},
             {"task", Takes::one, "NAME", join(task_names(), ", ") + " (default from the config)",
              model},
             {"set", Takes::each, "KEY=VALUE",
              "override a key of the config: num_hidden_layers=4, vision_config.depth=2", model},
             {"lora-targets", Takes::each, "NAMES", "modules that get adapters (default peft's)",
              model},
             {"weights", Takes::nothing, "", "load the real weights, and not random ones", model},
             {"trust-remote-code", Takes::nothing, "", "let the model's own code run", model},
         };
}

Flags measuring_flags() {
  const std::string group = "Measuring";
  return {
      {"tolerance", Takes::one, "3%", "stop when the median step is known this well", group},
      {"trial-budget", Takes::one, "TIME", "stop measuring a trial after this, settled or not",
       group},
      {"steps", Takes::one, "N", "measure exactly N steps", group},
      {"warmup", Takes::one, "N", "leave out N steps first (default: detected)", group},
      {"fresh", Takes::nothing, "", "start Python anew for each attempt, and never fork", group},
      calibration_flag(group),
      {"global-batch", Takes::one, "N", "keep batch x accumulation x replicas at N", "Search"},
      {"max-latency", Takes::one, "TIME", "in infer mode, the slowest step that a batch may have",
       "Search"},
  };
}

ModelStudy read_study(const Arguments& arguments) {
  ModelStudy study{.models = arguments.operands,
                   .task = arguments.value("task").value_or(""),
                   .device = lowercase(arguments.value("device").value_or("")),
                   .lora_targets = arguments.list("lora-targets"),
                   .trust_remote_code = arguments.has("trust-remote-code")};
  for (const std::string& axis : axis_names()) {
    if (arguments.has(axis)) study.axes[axis] = arguments.list(axis);
  }
  for (const std::string& typed : arguments.values("set")) read_overrides(study, typed);
  if (arguments.has("weights")) study.options.set("weights", "true");
  if (const auto total = arguments.value("global-batch")) {
    study.global_batch = read_count("--global-batch", *total);
  }
  if (study.global_batch && arguments.has("accumulate")) {
    throw InputError("--global-batch chooses the accumulation itself", "leave out --accumulate");
  }
  for (const std::string& mode : arguments.list("mode")) {
    if (study.global_batch && find_axis("mode")->read(mode) == "infer") {
      throw InputError("--global-batch accumulates gradients, and inference has none");
    }
  }
  return study;
}

}  // namespace trainmark
