#include "predict/remedy.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "predict/verdicts.h"

namespace trainmark {
namespace {

constexpr int64_t kShortestContext = 128;
constexpr int64_t kMostDevices = 1024;
constexpr double kLargeShare = 0.05;  // Of the device.

/// Any other change only reorders the arithmetic, or moves it to other devices.
bool changes_learning(const Properties& change) {
  return change.has("method") || change.has("precision") || change.has("seq") ||
         change.get("optimizer") == "adamw-8bit";
}

bool has_large_logits(const Forecast& forecast) {
  return std::ranges::any_of(forecast.phases, [&](const PhaseForecast& phase) {
    return phase.logits && phase.logits->at(1) > kLargeShare * forecast.capacity.value();
  });
}

/// A floor under the weights, gradients and optimizer state on one device.
double least_state_bytes(const TrainingPoint& point, int64_t parameter_count) {
  if (point.offload != "off") return 0;
  const double width = point.has_fp32_weights() ? 4 : 2;
  double each = point.is_quantised() ? 0.5 : width;
  if (point.method == "full" && !point.infers) {
    each = 2 * width;
    if (is_among(point.optimizer, {"adamw", "adamw-foreach"})) each += 2 * width;
    if (point.optimizer == "muon") each += width;
    if (point.optimizer == "adamw-8bit") each += 2;
  }
  const bool keeps_all =
      point.layout && !point.layout->shards_weights() && !point.layout->is_deepspeed();
  return each * static_cast<double>(parameter_count) /
         static_cast<double>(keeps_all ? 1 : point.devices);
}

/// The changes of a trial that save memory, and that its target can run. A change is the axes that
/// it sets.
class Changes {
 public:
  /// Both must outlive it.
  Changes(const Properties& parameters, const Target& target, bool has_large_logits)
      : parameters_(parameters),
        point_(parameters),
        target_(target),
        has_large_logits_(has_large_logits) {}

  /// Mildest first: economies that leave the learning alone, the other economies, a cheaper method
  /// with them, and last a shorter context.
  [[nodiscard]] std::vector<Properties> on_the_same_devices() const {
    std::vector<Properties> methods(1);
    if (point_.method == "full" && !point_.infers) methods.push_back({{"method", "lora"}});
    if (!point_.is_quantised()) methods.push_back({{"method", "qlora"}});
    std::vector<Properties> changes;
    std::vector<Properties> strongest;
    for (const Properties& method : methods) {
      if (!can_run(method)) continue;
      for (Properties& change : economies_with(method)) changes.push_back(std::move(change));
      strongest.push_back(changes.back());
    }
    for (Properties& change : strongest) {
      for (int64_t seq = point_.seq / 2; seq >= kShortestContext; seq /= 2) {
        change.set("seq", std::to_string(seq));
        changes.push_back(change);
      }
    }
    return changes;
  }

  /// Fewest devices first; with each count, without checkpointing and then with it.
  [[nodiscard]] std::vector<Properties> on_more_devices() const {
    std::vector<Properties> changes;
    for (int64_t devices = 2; point_.on_gpu() && devices <= kMostDevices; devices *= 2) {
      Properties change{{"devices", std::to_string(devices)}, {"parallel", "fsdp"}};
      if (devices < point_.devices || !can_run(change)) continue;
      changes.push_back(change);
      change.set("checkpointing", "on");
      if (can_add_checkpointing()) changes.push_back(change);
    }
    return changes;
  }

 private:
  [[nodiscard]] bool can_run(const Properties& change) const {
    Properties changed = parameters_;
    changed.merge(change);
    return !why_unsupported(TrainingPoint(changed), target_);
  }

  [[nodiscard]] bool can_add_checkpointing() const {
    return !point_.infers && parameters_.get("checkpointing") != "on";
  }

  /// `method` with each set of the changes that leave a method as it is; the last has them all.
  [[nodiscard]] std::vector<Properties> economies_with(const Properties& method) const {
    std::vector<Properties> subsets{method};
    const auto offer = [&](const std::string& axis, const std::string& value) {
      Properties alone = method;
      alone.set(axis, value);
      if (!can_run(alone)) return false;
      for (size_t i = 0, count = subsets.size(); i < count; ++i) {
        if (subsets[i].has(axis)) continue;
        subsets.push_back(Properties(subsets[i]));
        subsets.back().set(axis, value);
      }
      return true;
    };
    if (can_add_checkpointing()) offer("checkpointing", "on");
    const bool trains_all = method.get("method", point_.method) == "full" && !point_.infers;
    if (has_large_logits_ && !point_.chunks_loss && !point_.infers) offer("loss", "chunked");
    const bool is_foreach = trains_all && point_.optimizer == "adamw-foreach";
    if (is_foreach) offer("optimizer", "adamw");
    if (is_foreach || (trains_all && point_.optimizer == "adamw")) offer("optimizer", "adamw-8bit");
    if (point_.has_fp32_weights() &&
        (point_.precision == "fp16-mixed" || !offer("precision", "bf16"))) {
      offer("precision", "fp16");
    }
    std::ranges::stable_sort(subsets, {}, [](const Properties& change) {
      return std::pair(changes_learning(change), change.size());
    });
    return subsets;
  }

  const Properties& parameters_;
  TrainingPoint point_;
  const Target& target_;
  bool has_large_logits_;
};

std::string as_flags(const Properties& change) {
  std::vector<std::string> flags;
  for (const auto& [name, value] : change) flags.push_back(fmt::format("--{} {}", name, value));
  return join(flags, " ");
}

class RemedySearch {
 public:
  RemedySearch(const Trial& trial, const Forecast& forecast, const PredictionOf& prediction_of)
      : trial_(&trial), forecast_(&forecast), prediction_of_(&prediction_of) {}

  /// The advice names the first change that fits, and is empty if none does.
  [[nodiscard]] Remedy first_that_fits(const std::vector<Properties>& changes) const {
    std::vector<Miss> misses{{trial_->parameters, forecast_}};
    std::string failure;
    for (const Properties& change : changes) {
      Trial changed = *trial_;
      changed.parameters.merge(change);
      changed.name = fmt::format("{} with {}", shown_name(*trial_), as_flags(change));
      if (is_hopeless(changed.parameters, misses)) continue;
      const Attempt* attempt = (*prediction_of_)(changed);
      if (attempt == nullptr) return {.to_predict = changed};
      if (!attempt->forecast) {
        failure = attempt->reason.cause;
        if (change.has("devices")) break;  // No other count can be traced either.
        continue;
      }
      if (const int64_t batch = largest_fitting_batch(*attempt->forecast); batch > 0) {
        const bool differs = changes_learning(change);
        return {.advice = fmt::format("{} (batch up to {}{})", as_flags(change), batch,
                                      differs ? "; this can change what is learned" : ""),
                .changes_learning = differs};
      }
      misses.push_back({changed.parameters, &*attempt->forecast});
    }
    return {.failure = failure};
  }

 private:
  struct Miss {
    Properties parameters;
    const Forecast* forecast;
  };

  [[nodiscard]] bool is_hopeless(const Properties& parameters,
                                 const std::vector<Miss>& misses) const {
    const double state = least_state_bytes(TrainingPoint(parameters), forecast_->parameter_count);
    double activations = 0;
    for (const Miss& miss : misses) {
      activations = std::max(activations, least_activation_bytes(parameters, miss));
    }
    const double least = std::max(state, activations + state / 2);  // Gradients come later.
    const double share = forecast_->is_emulated ? 0 : forecast_->reserve_share;
    return least * (1 + share) + forecast_->fixed_reserve.value() > forecast_->capacity.value();
  }

  /// A floor under the activations of one sample, from those of a trial that is like it.
  static double least_activation_bytes(const Properties& parameters, const Miss& miss) {
    const auto differs = [&](const char* name) {
      return parameters.get(name) != miss.parameters.get(name);
    };
    if (differs("checkpointing") || differs("seq") || differs("loss") ||
        miss.forecast->phases.empty())
      return 0;
    double bytes = miss.forecast->phases.back().bytes_per_sample;
    for (const char* name : {"precision", "method"}) bytes /= differs(name) ? 2 : 1;
    return bytes;
  }

  const Trial* trial_;
  const Forecast* forecast_;
  const PredictionOf* prediction_of_;
};

}  // namespace

Remedy find_remedy(const Trial& trial, const Target& target, const Forecast& forecast,
                   const PredictionOf& prediction_of) {
  const RemedySearch search(trial, forecast, prediction_of);
  std::vector<Remedy> found;
  std::string failure;
  const Changes possible(trial.parameters, target, has_large_logits(forecast));
  for (const auto& changes : {possible.on_the_same_devices(), possible.on_more_devices()}) {
    Remedy remedy = search.first_that_fits(changes);
    if (remedy.to_predict) return remedy;
    if (!remedy.advice.empty()) found.push_back(remedy);
    if (failure.empty()) failure = remedy.failure;
  }
  std::ranges::stable_sort(found, {}, &Remedy::changes_learning);
  std::vector<std::string> ways(found.size());
  std::ranges::transform(found, ways.begin(), &Remedy::advice);
  if (ways.empty() && !failure.empty()) {
    return {.advice = "no change that could be predicted makes it fit; one failed: " + failure};
  }
  if (ways.empty()) return {.advice = "no change of settings makes it fit; it needs more memory"};
  return {.advice = "it fits with " + join(ways, ", or with ")};
}

}  // namespace trainmark
