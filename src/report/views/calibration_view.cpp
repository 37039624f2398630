#include "report/views/calibration_view.h"

#include <algorithm>

#include "base/text.h"
#include "core/metric_table.h"

namespace trainmark {

void describe_calibration(const TrialResult& trial, View& view) {
  view.constants = fmt::format("{} x {}", trial.trial.parameters.get("devices"), trial.hardware);
  Table& table = view.sections.emplace_back().table;
  table.columns = {{"measured"}, {"speed", true}};
  for (const Metric& metric : trial.metrics) {
    const MetricDefinition* row = find_definition(metric.name);
    // Power and memory come from the sampler, as in every trial.
    if (row == nullptr || !row->is_calibrated || !metric.value) continue;
    const std::string unit = metric.unit == "s" ? "" : " " + metric.unit;
    table.rows.push_back({{std::string(row->heading), format_value(metric, *metric.value) + unit}});
  }
  for (const Notice& warning : trial.warnings) view.warnings.push_back({warning.line()});
  const std::string others = trial.attempts.back().settings.get("held_against");
  if (std::ranges::count(trial.warnings, NoticeCode::slow_hardware, &Notice::code) > 0) {
    view.answer.push_back({"Something is well below its like: see the warnings."});
  } else {
    view.answer.push_back({others.empty()
                               ? "There is no other device to hold these figures against."
                               : "No device or link is slow, held against " + others + "."});
  }
}

std::optional<std::string> device_file_of(const Result& result) {
  if (result.trials.empty() || result.trials[0].attempts.empty()) return std::nullopt;
  return result.trials[0].attempts.back().settings.find("device_file");
}

}  // namespace trainmark
