#pragma once

// What the observer reports. docs/observer.md describes each field. Unknown is empty.

#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"

namespace trainmark {

/// In seconds.
struct StepParts {
  double data = 0;
  double forward = 0;
  double backward = 0;
  double communication = 0;
  double optimizer = 0;
  double other = 0;
  double evaluation = 0;  ///< With `saving`, no part of the step.
  double saving = 0;

  [[nodiscard]] double step() const { return own_work() + communication; }
  [[nodiscard]] double own_work() const { return data + forward + backward + optimizer + other; }
  [[nodiscard]] double apart() const { return evaluation + saving; }
};

/// One rank's side of a step.
struct RankStep {
  int64_t number = 0;
  std::optional<StepParts> parts;
  double compiling = 0;
  bool forward_is_gap = false;
  std::optional<double> samples;
  double fetches = 0;
  std::optional<double> fetched;
  std::optional<double> tokens;
  std::optional<double> real_tokens;
  std::optional<double> flops;
  std::optional<double> loss;
  bool is_finite = true;
  bool updated = true;
  std::optional<double> peak;
  std::optional<double> held;
  std::optional<double> reserved;
  double began = 0;  ///< With `ended`, on the monotonic clock of its machine.
  double ended = 0;
};

/// The same step of every rank, in their order.
using JointStep = std::vector<RankStep>;

struct ScriptFacts {
  int64_t rank = 0;
  int64_t ranks = 1;
  std::optional<int64_t> ranks_per_batch;
  std::string device;
  std::string gpu;
  std::optional<double> capacity;
  std::string precision;
  std::optional<double> parameters;
  std::optional<double> trainable;
  std::string unfused;
  std::optional<int64_t> workers;
  int64_t prefetched = 0;
  std::vector<std::string> syncs;
  std::string torch;
  int64_t threads = 1;
};

void from_json(const Json& json, RankStep& value);
void from_json(const Json& json, ScriptFacts& value);

}  // namespace trainmark
