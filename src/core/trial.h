#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/outcome.h"
#include "core/properties.h"

namespace trainmark {

/// A model's parameters are our axes. A command's are the user's, who may name them anything: only
/// `batch` and `devices` mean something to us, as the manual says. A script is a command whose
/// steps we measure ourselves.
enum class WorkloadKind { command, model, script };

/// One point of the axes. Where parameter `batch` is "auto" it stands for a whole search, and its
/// name and command hold "{batch}".
struct Trial {
  std::string name;
  Properties parameters;  ///< Its identity: every resolved axis, under its flag's name.
  /// Parameters filled in and $VARIABLES as written; empty for a model.
  std::optional<std::string> command;
  /// Which of the suite's workloads it runs.
  size_t workload = 0;
  /// The place in Suite::trials of itself, or of the search that it came from.
  size_t origin = 0;
  /// Equal for trials that compete for `best`.
  std::string cell;
  /// Multiplies the metric named `throughput`: the process count of an mpirun line.
  int64_t replicas = 1;
  /// Anything but `planned` settles the trial without running it, for this reason.
  Outcome verdict = Outcome::planned;
  Notice reason;
  WorkloadKind kind = WorkloadKind::command;
  /// Axes at the value that the model's config gives, which a trial without them had too.
  std::vector<std::string> implied;

  [[nodiscard]] bool is_model() const { return kind == WorkloadKind::model; }
  [[nodiscard]] bool is_script() const { return kind == WorkloadKind::script; }
};

/// The kind of a trial that was stored without one.
[[nodiscard]] WorkloadKind presumed_kind(const Trial& trial);

[[nodiscard]] bool searches_batch(const Trial& trial);

/// The trial that a search runs at one size.
[[nodiscard]] Trial with_batch(Trial search, int64_t batch);

/// The name for people: a search reads "batch=auto".
[[nodiscard]] std::string shown_name(const Trial& trial);

/// A parameter that counts something, or `fallback` where it is absent or not a number.
[[nodiscard]] int64_t count_of(const Properties& parameters, std::string_view name,
                               int64_t fallback = 1);

}  // namespace trainmark
