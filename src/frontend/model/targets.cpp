#include "frontend/model/targets.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/text.h"
#include "os/files.h"
#include "training/device_file.h"

namespace trainmark {
namespace {

constexpr size_t kMostTargets = 64;

bool names_file(const std::string& typed) {
  std::error_code ignored;
  if (contains(typed, "/") || lowercase(typed).ends_with(".json")) return true;
  return find_device_model(typed) == nullptr && std::filesystem::is_regular_file(typed, ignored);
}

/// The trials from `first` on are for this target.
void mark_target(Suite& suite, size_t first, const DeviceModel& target) {
  for (Trial& trial : std::span(suite.trials).subspan(first)) {
    trial.parameters.set("gpu", target.name);
    trial.name += " gpu=" + target.name;
    trial.cell += " gpu=" + target.name;
  }
}

}  // namespace

DeviceModel load_device_file(const std::string& file, Settings& settings) {
  const std::string text = read_text_file(file, kLargestDeviceFile);
  DeviceModel device = read_device_file(text, file);
  settings.device_files.set(file, text);
  return device;
}

std::vector<DeviceModel> read_targets(const std::vector<std::string>& typed, Settings& settings) {
  if (typed.empty()) throw InputError("--gpu has no value", "name one, as in --gpu h100");
  if (typed.size() > kMostTargets) {
    throw InputError(fmt::format("--gpu has more than the limit of {} devices", kMostTargets));
  }
  std::vector<DeviceModel> targets;
  for (const std::string& name : typed) {
    DeviceModel target = names_file(name) ? load_device_file(name, settings) : target_gpu(name);
    if (std::ranges::count(targets, target.name, &DeviceModel::name) == 0) {
      targets.push_back(std::move(target));
    }
  }
  const auto emulated =
      std::ranges::find_if(targets, [](const auto& each) { return each.capability > 0; });
  settings.gpu = (emulated == targets.end() ? targets.front() : *emulated).name;
  return targets;
}

void repeat_for_targets(Suite& suite, const std::vector<DeviceModel>& targets) {
  if (targets.size() < 2) return;
  const std::vector<Trial> plain = std::exchange(suite.trials, {});
  for (const DeviceModel& target : targets) {
    for (const Trial& trial : plain) suite.add(trial);
    mark_target(suite, suite.trials.size() - plain.size(), target);
  }
}

void add_models_for(Suite& suite, ModelStudy study, const std::vector<DeviceModel>& targets,
                    const Describe& describe) {
  study.hypothetical = true;
  if (targets.empty()) return add_models(suite, study, describe);
  const std::string asked = study.device;
  std::optional<Inventory> inventory;
  for (const DeviceModel& target : targets) {
    study.device = target.is_cpu ? "cpu" : "cuda";
    if (asked == (target.is_cpu ? "cuda" : "cpu")) {
      throw InputError(fmt::format("--gpu and --device {} name different targets", asked),
                       "leave one of them out");
    }
    study.target_has_bf16 = target.has_bf16;
    study.target_has_fp8 = target.has_fp8;
    const size_t first = suite.trials.size();
    add_models(suite, study, [&](const std::vector<ModelWorkload>& models) {
      if (!inventory) inventory = describe(models);
      return *inventory;
    });
    if (targets.size() > 1 || suite.traits().ranks_plans) mark_target(suite, first, target);
  }
  check_trial_count(static_cast<double>(suite.trials.size()));
}

}  // namespace trainmark
