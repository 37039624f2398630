#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "core/properties.h"
#include "core/trial.h"
#include "training/inventory.h"

namespace trainmark {

/// How an axis's values are read, and what the worker is sent for them.
enum class AxisType {
  count,        ///< A whole number, or one of the choices, which is sent as null.
  amount,       ///< A positive number.
  limit,        ///< A positive number, or "off", which is sent as null.
  probability,  ///< From 0 to below 1.
  choice,       ///< One of the choices, sent as text.
  on_off,       ///< Like a choice, but "off" and "on" are sent as booleans.
  kernel,       ///< One of the choices, or any name that is not a near miss of one.
  layout,       ///< "auto" or a layout's name, sent with its degrees.
};

/// What the default of an axis, and whether it applies, may depend on.
struct AxisContext {
  const ModelFacts& model;
  const Properties& earlier;  ///< The device, and the axes that stand earlier in the table.
  bool gpu_has_bf16 = true;
  bool segments_expand = false;  ///< As the environment sets PyTorch's allocator.
};

/// A setting of `model` and `fit` that takes a list of values, and makes a trial for each.
///
/// Its flag, its key in a benchmarks.yml, its keyword in Python, its field in the worker's request,
/// how older results are matched and its row of docs/reference.md all come from this.
struct Axis {
  std::string name;
  AxisType type = AxisType::count;
  std::vector<std::string> choices;
  std::string numbered;  ///< A choice that ends in any number: "every" for every2, every3, ...
  int64_t least = 1;     ///< Of a count.
  /// The default. Where that depends on the model or the machine, the same in words.
  std::string fallback;
  std::string (*resolve)(const AxisContext&) = nullptr;  ///< Gives such a default; empty for none.
  /// What a stored trial that lacks the axis meant by that, if not the default.
  std::string absent_means;
  bool is_models_own = false;                     ///< The default comes from the model's config.
  bool (*applies)(const AxisContext&) = nullptr;  ///< Null: always.
  std::string in_inference;                       ///< If set, its only value in --mode infer.
  bool is_searched = false;      ///< Trials that differ only in such axes compete for `best`.
  std::string value_name = "N";  ///< For the help.
  std::string help;              ///< May hold {choices} and {default}.
  int help_place = 100;          ///< The help lists low places first.

  /// A typed value in its one spelling. Throws InputError, with a suggestion, for a wrong one.
  [[nodiscard]] std::string read(std::string_view value) const;

  /// Empty where the axis has none here, and is left out unless it is asked for.
  [[nodiscard]] std::string default_in(const AxisContext& context) const;

  /// What a stored trial that lacks the axis meant by that.
  [[nodiscard]] std::string value_if_absent(const AxisContext& context) const;

  /// The help with its choices and default filled in.
  [[nodiscard]] std::string describe() const;
};

/// In the order of a trial's parameters. The first varies slowest.
[[nodiscard]] const std::vector<Axis>& axis_table();

/// The same in the order of the help.
[[nodiscard]] std::vector<Axis> axes_as_listed();

[[nodiscard]] std::vector<std::string> axis_names();

/// Null for a name that is no axis.
[[nodiscard]] const Axis* find_axis(std::string_view name);

/// Whether trials that differ only in this parameter compete for `best`. Under --global-batch the
/// accumulation follows the batch.
[[nodiscard]] bool is_searched_axis(std::string_view name, bool has_global_batch = false);

/// A model's parameters without the axes whose value is what their absence means. So a trial that
/// was stored before an axis existed equals a new one that leaves the axis alone.
[[nodiscard]] Properties without_implied_axes(Properties parameters);

/// The same for a trial, which also knows the axes that it has at the model's own value.
[[nodiscard]] Properties chosen_parameters(const Trial& trial);

/// Every axis as the worker takes it, with "_" for "-"; null for one that the trial lacks.
[[nodiscard]] Json axes_for_worker(const Properties& parameters);

}  // namespace trainmark
