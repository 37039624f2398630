#include "report/views/prediction_words.h"

#include "base/text.h"
#include "base/units.h"

namespace trainmark {
namespace {

constexpr int kSupportedDigits = 2;
/// For tables and charts, so that rivals which are ranked apart seldom look the same.
constexpr int kRankingDigits = 3;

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
  return metric.value ? rounded(metric, *metric.value, kRankingDigits) : "-";
}

std::string format_range(const Metric& metric) {
  if (!metric.low || !metric.high) return "-";
  return rounded(metric, *metric.low, kSupportedDigits) + " to " +
         rounded(metric, *metric.high, kSupportedDigits);
}

std::string describe_prediction(const Metric& metric) {
  const std::string value = metric.value ? rounded(metric, *metric.value, kSupportedDigits) : "-";
  return fmt::format("{} ({})", value, format_range(metric));
}

}  // namespace trainmark
