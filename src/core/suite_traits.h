#pragma once

#include <optional>
#include <string_view>

namespace trainmark {

/// The front end that made a suite.
enum class SuiteKind {
  model,
  fit,
  sweep,
  refs,
  bisect,
  run,
  scan,
  imported,
  profile,
  plan,
  calibrate
};

/// How one kind of suite differs from the others. Code asks for a trait and never for the kind, so
/// a new kind is one row in suite_traits.cpp.
struct SuiteTraits {
  SuiteKind kind;
  std::string_view name;            ///< As stored, and the name of its command.
  std::string_view noun = "trial";  ///< What people call one of its trials.
  /// Its figures are predictions: they have no noise, and never meet measured ones.
  bool predicts = false;
  /// Its trials are candidates for one training run. The result has the best few, in order.
  bool ranks_plans = false;
  /// Its one trial measures the machine, and no model.
  bool calibrates = false;
  /// Its trials can be run, and were not only read from files.
  bool is_runnable = true;
  /// Its attempts were made elsewhere, by no plan and in no order.
  bool is_imported = false;
  /// It asks how large a batch can be. So it searches unless a batch is given, and running out of
  /// memory is an answer.
  bool probes_memory = false;
  /// Its trials are variations of one command, shown against a baseline.
  bool compares_variations = false;
  /// Its trials are commits, the oldest first, which take turns within one job.
  bool measures_commits = false;
  /// It looks among them for those that made the command slower.
  bool seeks_culprits = false;
  /// Its parameters do not say which program it runs.
  bool runs_any_command = false;
  /// Its trials are the entries of a file, known by their names and not by their parameters.
  bool has_named_entries = false;
};

[[nodiscard]] const SuiteTraits& traits_of(SuiteKind kind);

[[nodiscard]] std::optional<SuiteKind> suite_kind_named(std::string_view name);

}  // namespace trainmark
