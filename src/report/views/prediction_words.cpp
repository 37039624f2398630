#include "report/views/prediction_words.h"

#include "base/text.h"
#include "base/units.h"

namespace trainmark {
namespace {

/// Three digits, so that rivals which are ranked apart seldom look the same; two for a range's end.
std::string rounded(const Metric& metric, double value, int digits) {
  if (metric.unit != "s") return format_significant(value, digits);
  const auto [size, unit] = value >= 2 * 3600 ? std::pair(3600.0, "h")
                            : value >= 2 * 60 ? std::pair(60.0, "min")
                            : value >= 1      ? std::pair(1.0, "s")
                                              : std::pair(1e-3, "ms");
  return fmt::format("{} {}", format_significant(value / size, digits), unit);
}

}  // namespace

std::string format_predicted(const Metric& metric) {
  return metric.value ? rounded(metric, *metric.value, 3) : "-";
}

std::string format_range(const Metric& metric) {
  if (!metric.low || !metric.high) return "-";
  return rounded(metric, *metric.low, 2) + " to " + rounded(metric, *metric.high, 2);
}

std::string describe_prediction(const Metric& metric) {
  return fmt::format("{} ({})", format_predicted(metric), format_range(metric));
}

}  // namespace trainmark
