#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/forecast.h"

namespace trainmark {

/// A group of identical operations in a step. Each figure is linear in the batch size, so one
/// record serves all batches. docs/worker-protocol.md lists the kinds, and says what `variant` and
/// `sizes` are for each.
struct Operation {
  std::string kind;
  std::string variant;
  std::string format;  ///< "bf16".
  std::array<BatchLine, 4> sizes;
  BatchLine bytes;  ///< That one of them reads and writes, or sends.
  BatchLine count;

  [[nodiscard]] bool is_collective() const;
};

/// How often a phase runs in a step.
enum class Repeat {
  once,
  first_micro_batch,  ///< And all others too, in a record that has no later one.
  later_micro_batches,
};

struct RecordedPhase {
  std::string name;  ///< "forward", "backward" or "update".
  Repeat repeat = Repeat::once;
  int64_t stage = 0;  ///< Of a pipeline.
  std::vector<Operation> operations;
};

/// The work of one device in one step, which holds for any device that runs the same kernels.
struct StepRecord {
  std::vector<RecordedPhase> phases;
  /// Collectives that only the last backward pass has: where replicas average their gradients.
  std::vector<Operation> exchange;
  int64_t stages = 1;
  std::string gpu;  ///< Of this machine, if no other was named.
  /// The work of a step over all ranks. Set only for a script, whose batch we do not choose.
  std::optional<double> samples;
  std::optional<double> tokens;
  int64_t ranks = 1;
};

/// One row of the worker's or the observer's `operations`.
[[nodiscard]] Operation read_operation(const Json& row);

/// A record of one whole step at one batch, from their list of phases.
[[nodiscard]] StepRecord read_whole_step(const Json& phases);

/// The observer's event `recorded`.
[[nodiscard]] StepRecord read_script_step(const Json& event);

void to_json(Json& json, const StepRecord& value);
void from_json(const Json& json, StepRecord& value);

}  // namespace trainmark
