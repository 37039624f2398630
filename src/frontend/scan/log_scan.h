#pragma once

#include "core/run.h"
#include "extract/extractor.h"
#include "frontend/benchmarks_yml/benchmark_reading.h"

namespace trainmark {

/// What the flags ask for, laid over the plan of a spec's entry. With neither, the preset is
/// `auto`.
[[nodiscard]] MetricPlan plan_for_logs(MetricPlan plan, const MetricPlan& asked);

/// Logs that exist already, as a suite with a trial for each.
class LogScan {
 public:
  /// Reads nothing yet. Throws InputError for a wrong pattern, or a log that cannot be opened.
  LogScan(const std::vector<std::string>& logs, const BenchmarkReading& reading);

  [[nodiscard]] const Suite& suite() const { return suite_; }

  /// A run, made by this command line, with an attempt for each log.
  [[nodiscard]] Run read(const std::vector<std::string>& argv) const;

 private:
  Extractor extractor_;
  Suite suite_;
};

}  // namespace trainmark
