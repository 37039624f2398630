
#include "cli/metric_flags.h"
#include "cli/show_result.h"
#include "frontend/scan/log_scan.h"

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
  request.metrics = plan_for_logs(request.metrics, read_metric_plan(arguments));
  request.metrics.keep_values = arguments.has("values");
  return request;
}

int scan_command(const Arguments& arguments) {
  const LogScan scan(arguments.operands, read_request(arguments));
  check_report_flags(arguments, scan.suite());
  const Result result = summarise(scan.read(arguments.argv));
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
