#include "predict/remedy.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr int64_t kShortestContext = 128;
constexpr int64_t kMostDevices = 1024;

bool has_fp32_weights(const Properties& parameters) {
  const std::string precision = parameters.get("precision");
  return precision != "bf16" && precision != "fp16";
}

bool trains(const Properties& parameters) { return parameters.get("mode") != "infer"; }

bool is_sharded(const Properties& parameters) {
  return count_of(parameters, "devices") > 1 && parameters.get("parallel") != "ddp";
}

bool can_add_checkpointing(const Properties& parameters) {
  return trains(parameters) && parameters.get("checkpointing") != "on";
}

/// A floor under the weights, gradients and optimizer state on one device.
double least_state_bytes(const Properties& parameters, int64_t parameter_count) {
  const double width = has_fp32_weights(parameters) ? 4 : 2;
  const std::string method = parameters.get("method", "full");
  const std::string optimizer = parameters.get("optimizer", "adamw");
  double each = method == "full" || method == "lora" ? width : 0.5;
  if (method == "full" && trains(parameters)) {
    each = 2 * width;
    if (optimizer == "adamw") each += 2 * width;
    if (optimizer == "adamw-8bit") each += 2;
  }
  const int64_t shards = is_sharded(parameters) ? count_of(parameters, "devices") : 1;
  return each * static_cast<double>(parameter_count) / static_cast<double>(shards);
}

/// The changes that leave the method as it is, mildest first; the last has them all.
std::vector<Properties> economies(const Properties& parameters, bool trains_all) {
  std::vector<Properties::Entry> options;
  if (can_add_checkpointing(parameters)) options.emplace_back("checkpointing", "on");
  if (trains_all && !is_sharded(parameters) && parameters.get("optimizer") == "adamw") {
    options.emplace_back("optimizer", "adamw-8bit");
  }
  if (has_fp32_weights(parameters)) {
    options.emplace_back("precision",
                         parameters.get("precision") == "fp16-mixed" ? "fp16" : "bf16");
  }
  std::vector<Properties> subsets(1);
  for (const auto& [name, value] : options) {
    for (size_t i = 0, count = subsets.size(); i < count; ++i) {
      subsets.push_back(Properties(subsets[i]));
      subsets.back().set(name, value);
    }
  }
  std::stable_sort(subsets.begin(), subsets.end(),
                   [](const Properties& a, const Properties& b) { return a.size() < b.size(); });
  return subsets;
}

/// Economies, then a cheaper method, then a shorter context.
std::vector<Properties> changes_by_size(const Properties& parameters) {
  const std::string own = parameters.get("method", "full");
  std::vector<std::string> methods{own};
  if (own == "full" && trains(parameters)) methods.emplace_back("lora");
  const bool splits_layers = contains(parameters.get("parallel"), "tp");
  if ((own == "full" || own == "lora") && !splits_layers) methods.emplace_back("qlora");

  std::vector<Properties> changes;
  std::vector<Properties> strongest;
  for (const std::string& method : methods) {
    for (const Properties& economy :
         economies(parameters, method == "full" && trains(parameters))) {
      changes.push_back(method == own ? Properties{} : Properties{{"method", method}});
      changes.back().merge(economy);
    }
    strongest.push_back(changes.back());
  }
  for (Properties& change : strongest) {
    for (int64_t seq = count_of(parameters, "seq", 0) / 2; seq >= kShortestContext; seq /= 2) {
      change.set("seq", std::to_string(seq));
      changes.push_back(change);
    }
  }
  return changes;
}

/// Fewest devices first; with each count, without checkpointing and then with it.
std::vector<Properties> shardings(const Properties& parameters) {
  std::vector<Properties> changes;
  const bool can_shard = parameters.get("optimizer") != "adamw-8bit";
  if (parameters.get("device") != "cuda" || !can_shard) return changes;
  for (int64_t devices = 2; devices <= kMostDevices; devices *= 2) {
    if (devices < count_of(parameters, "devices")) continue;
    changes.push_back({{"devices", std::to_string(devices)}, {"parallel", "fsdp"}});
    if (can_add_checkpointing(parameters)) {
      changes.push_back(Properties(changes.back()));
      changes.back().set("checkpointing", "on");
    }
  }
  return changes;
}

std::string as_flags(const Properties& change) {
  std::vector<std::string> flags;
  for (const auto& [name, value] : change) flags.push_back(fmt::format("--{} {}", name, value));
  return join(flags, " ");
}

class Search {
 public:
  Search(const Trial& trial, const Forecast& forecast, const PredictionOf& prediction_of)
      : trial_(&trial), forecast_(&forecast), prediction_of_(&prediction_of) {}

  /// The advice names the first change that fits, and is empty if none does.
  [[nodiscard]] Remedy first_that_fits(const std::vector<Properties>& changes) const {
    std::vector<Miss> misses{{trial_->parameters, forecast_}};
    for (const Properties& change : changes) {
      Trial changed = *trial_;
      changed.parameters.merge(change);
      changed.name = fmt::format("{} with {}", shown_name(*trial_), as_flags(change));
      if (is_hopeless(changed.parameters, misses)) continue;
      const Attempt* attempt = (*prediction_of_)(changed);
      if (attempt == nullptr) return {.to_predict = changed};
      if (!attempt->forecast) {
        if (change.has("devices")) break;  // No other count can be traced either.
        continue;
      }
      if (const int64_t batch = attempt->forecast->largest_batch(); batch > 0) {
        return {.advice = fmt::format("{} (batch up to {})", as_flags(change), batch)};
      }
      misses.push_back({changed.parameters, &*attempt->forecast});
    }
    return {};
  }

 private:
  struct Miss {
    Properties parameters;
    const Forecast* forecast;
  };

  [[nodiscard]] bool is_hopeless(const Properties& parameters,
                                 const std::vector<Miss>& misses) const {
    const double state = least_state_bytes(parameters, forecast_->parameter_count);
    double activations = 0;
    for (const Miss& miss : misses) {
      activations = std::max(activations, least_activation_bytes(parameters, miss));
    }
    const double least = std::max(state, activations + state / 2);  // Gradients come later.
    return least * (1 + forecast_->reserve_share) + forecast_->fixed_reserve.value() >
           forecast_->capacity.value();
  }

  /// A floor under the activations of one sample, from those of a trial that is like it.
  static double least_activation_bytes(const Properties& parameters, const Miss& miss) {
    const auto differs = [&](const char* name) {
      return parameters.get(name) != miss.parameters.get(name);
    };
    if (differs("checkpointing") || differs("seq") || miss.forecast->phases.empty()) return 0;
    double bytes = miss.forecast->phases.back().bytes_per_sample;
    for (const char* name : {"precision", "method"}) bytes /= differs(name) ? 2 : 1;
    return bytes;
  }

  const Trial* trial_;
  const Forecast* forecast_;
  const PredictionOf* prediction_of_;
};

}  // namespace

Remedy find_remedy(const Trial& trial, const Forecast& forecast,
                   const PredictionOf& prediction_of) {
  const Search search(trial, forecast, prediction_of);
  std::vector<std::string> ways;
  for (const auto& changes : {changes_by_size(trial.parameters), shardings(trial.parameters)}) {
    Remedy remedy = search.first_that_fits(changes);
    if (remedy.to_predict) return remedy;
    if (!remedy.advice.empty()) ways.push_back(remedy.advice);
  }
  if (ways.empty()) return {.advice = "no change of settings makes it fit; it needs more memory"};
  return {.advice = "it fits with " + join(ways, ", or with ")};
}

}  // namespace trainmark
