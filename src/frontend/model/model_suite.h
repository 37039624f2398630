#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/suite.h"
#include "training/inventory.h"

namespace trainmark {

/// Models and the values of their axes, as typed in flags or in a spec's `model:` entry.
struct ModelStudy {
  std::vector<std::string> models;
  /// By flag name; see training/axes.h. An axis that is left out takes its default.
  std::map<std::string, std::vector<std::string>> axes;
  std::string task;
  std::string device;  ///< "cpu", "cuda", or empty for a GPU where there is one.
  std::vector<std::string> lora_targets;
  /// Sets the accumulation of trials whose batch is given; a search sets its own.
  std::optional<int64_t> global_batch;
  bool trust_remote_code = false;
  Properties overrides;  ///< Keys of the config, with values from `add_override`.
  Properties options;    ///< See ModelWorkload::options.
  Properties variables;  ///< That the trials get, over the inherited environment.
  /// The trials are only predicted, so the devices need not be here.
  bool hypothetical = false;
  /// Of the GPU that --gpu names: whether it has bf16.
  std::optional<bool> target_has_bf16;
  std::optional<bool> target_has_fp8;
};

/// Notes one key of --set, with its value in one spelling. Throws InputError.
void add_override(ModelStudy& study, std::string_view key, std::string_view value);

[[nodiscard]] std::vector<std::string> task_names();

/// Throws InputError if the axes make more than `kMostTrials`.
void check_trial_count(double count);

/// Asks the worker about the machine and about these models.
using Describe = std::function<Inventory(const std::vector<ModelWorkload>&)>;

/// Checks the study, asks `describe` about its models once, and appends a workload for each model
/// and a trial for each point of the axes. Mixes that cannot work become `unsupported`. Throws
/// InputError.
void add_models(Suite& suite, const ModelStudy& study, const Describe& describe);

}  // namespace trainmark
