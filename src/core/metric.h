#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

enum class Better { higher, lower };
/// `unknown` is for a rate in a log that does not say whether it is of one device or of all.
enum class Scope { global, per_device, unknown };
/// What the observations behind a value are. A prediction has none, and its interval is a range.
enum class Over { steps, attempts, prediction };

/// A metric with its value. What was not measured is empty, never 0.
struct Metric {
  std::string name;
  std::string unit;  ///< "tokens/s", "s", "bytes"; empty where unknown or a plain number.
  Scope scope = Scope::global;
  Better better = Better::higher;
  std::optional<double> value;
  std::optional<double> low;  ///< With `high`, the 95% interval.
  std::optional<double> high;
  size_t n = 0;
  Over over = Over::steps;
  std::vector<double> values;  ///< The samples in log order; kept only when asked for.
  std::string source;          ///< Where a preset found it: the field, and a line of the log.
};

using Metrics = std::vector<Metric>;

[[nodiscard]] std::string_view name_of(Better better);
[[nodiscard]] std::string_view name_of(Scope scope);
[[nodiscard]] std::string_view name_of(Over over);

/// The same name, unit and scope. No other metrics are ever compared.
[[nodiscard]] bool are_alike(const Metric& one, const Metric& other);

[[nodiscard]] const Metric* find_metric(const Metrics& metrics, std::string_view name);
[[nodiscard]] std::optional<double> value_of(const Metrics& metrics, std::string_view name);

}  // namespace trainmark
