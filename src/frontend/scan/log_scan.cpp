#include "frontend/scan/log_scan.h"

#include <algorithm>
#include <set>

#include "extract/lines/log_file.h"
#include "os/clock.h"

namespace trainmark {
namespace {

/// A trial for each distinct log, named by its path.
Suite make_scan_suite(const std::vector<std::string>& logs, const BenchmarkReading& reading) {
  Suite suite{.kind = SuiteKind::scan};
  suite.workloads.push_back({.name = "scan", .what = CommandWorkload{.metrics = reading.metrics}});
  std::set<std::string> seen;
  for (const std::string& log : logs) {
    if (!seen.insert(log).second) continue;
    Trial trial{.name = log, .parameters = reading.parameters, .replicas = reading.replicas};
    trial.parameters.set("log", log);
    suite.add(std::move(trial));
  }
  return suite;
}

Attempt scan(const Extractor& extractor, const Trial& trial) {
  Attempt attempt{.trial = trial, .started = unix_now()};
  Extraction extraction(extractor);
  read_log(trial.name, [&](std::string_view bytes) { extraction.feed(Stream::out, bytes); });
  extraction.finish({}, attempt);
  return attempt;
}

}  // namespace

MetricPlan plan_for_logs(MetricPlan plan, const MetricPlan& asked) {
  // There is only the log, and no results file beside it.
  std::erase_if(plan.rules, [&](const MetricRule& rule) {
    return rule.source == Source::result_key ||
           std::ranges::count(asked.rules, rule.name, &MetricRule::name) > 0;
  });
  plan.rules.insert(plan.rules.begin(), asked.rules.begin(), asked.rules.end());
  plan.better.merge(asked.better);
  if (!asked.preset.empty()) plan.preset = asked.preset;
  if (plan.rules.empty() && plan.preset.empty()) plan.preset = "auto";
  return plan;
}

LogScan::LogScan(const std::vector<std::string>& logs, const BenchmarkReading& reading)
    : extractor_(reading.metrics), suite_(make_scan_suite(logs, reading)) {
  extractor_.check_names(reading.parameters);
  for (const std::string& log : logs) check_log(log);
}

Run LogScan::read(const std::vector<std::string>& argv) const {
  Run run{.info = RunInfo{.argv = argv,
                          .directory = std::filesystem::current_path(),
                          .created = unix_now()},
          .suite = suite_};
  for (const Trial& trial : suite_.trials) run.attempts.push_back(scan(extractor_, trial));
  return run;
}

}  // namespace trainmark
