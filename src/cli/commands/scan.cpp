#include <algorithm>

#include "cli/metric_flags.h"
#include "cli/show_result.h"
#include "extract/extractor.h"
#include "extract/lines/log_file.h"
#include "frontend/benchmarks_yml/benchmark_reading.h"
#include "os/clock.h"

namespace trainmark {
namespace {

/// What the flags ask for, on top of the entry that --spec names.
BenchmarkReading read_request(const Arguments& arguments) {
  BenchmarkReading request;
  if (const auto spec = arguments.value("spec")) {
    request = read_benchmark(*spec, arguments.value("benchmark").value_or(""));
  } else if (arguments.has("benchmark")) {
    throw InputError("--benchmark names an entry, but of no file", "add --spec FILE");
  }
  MetricPlan& plan = request.metrics;
  const MetricPlan asked = read_metric_plan(arguments);
  // There is only the log, and no results file beside it.
  std::erase_if(plan.rules, [&](const MetricRule& rule) {
    return rule.source == Source::result_key ||
           std::ranges::count(asked.rules, rule.name, &MetricRule::name) > 0;
  });
  plan.rules.insert(plan.rules.begin(), asked.rules.begin(), asked.rules.end());
  plan.better.merge(asked.better);
  if (!asked.preset.empty()) plan.preset = asked.preset;
  if (plan.rules.empty() && plan.preset.empty()) plan.preset = "auto";
  plan.keep_values = arguments.has("values");
  return request;
}

Attempt scan(const Extractor& extractor, const Trial& trial) {
  Attempt attempt{.trial = trial, .started = unix_now()};
  Extraction extraction(extractor);
  read_log(trial.name, [&](std::string_view bytes) { extraction.feed(Stream::out, bytes); });
  extraction.finish({}, attempt);
  return attempt;
}

int scan_command(const Arguments& arguments) {
  const BenchmarkReading request = read_request(arguments);
  const Extractor extractor(request.metrics);
  extractor.check_names(request.parameters);
  for (const std::string& log : arguments.operands) check_log(log);
  Run run{.info = RunInfo{.argv = arguments.argv,
                          .directory = std::filesystem::current_path(),
                          .created = unix_now()},
          .suite = make_scan_suite(arguments.operands, request)};
  check_report_flags(arguments, run.suite);
  for (const Trial& trial : run.suite.trials) run.attempts.push_back(scan(extractor, trial));
  const Result result = summarise(std::move(run));
  show_result(arguments, result);
  return exit_status(result);
}

const Registration kScan([] {
  const Flags own{
      {"spec", Takes::one, "FILE", "Apply the data and derived blocks of a benchmarks.yml",
       "Metrics"},
      {"benchmark", Takes::one, "NAME", "The entry or variant of --spec", "Metrics"},
      {"values", Takes::nothing, "", "List every sample in the JSON document", "Metrics"},
  };
  return Command{"scan",
                 "read metrics from logs that exist already",
                 {"LOG...", "log files, plain or gzip; - is standard input", 1, kAny},
                 metric_flags() + own + report_flags(),
                 "  trainmark scan slurm-*.out\n"
                 "  trainmark scan train.log.gz --metric 'throughput=([\\d.]+) samples/s'",
                 scan_command};
});

}  // namespace
}  // namespace trainmark
