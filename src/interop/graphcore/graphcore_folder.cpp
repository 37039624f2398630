#include "interop/graphcore/graphcore_folder.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "interop/log_folder.h"
#include "report/formats/escape.h"

namespace trainmark {
namespace {

/// That tool sorts its keys.
using Sorted = nlohmann::json;

std::string dump(const Sorted& json) {
  return json.dump(2, ' ', false, Sorted::error_handler_t::replace) + "\n";
}

/// The name that a value is stored under: its reduction's.
std::string label_of(const Workload& workload, const std::string& metric) {
  if (!workload.command()) return "value";
  for (const MetricRule& rule : workload.command()->metrics.rules) {
    if (rule.name != metric || rule.source == Source::preset) continue;
    switch (rule.reduction) {
      case Reduction::mean:
        return "mean";
      case Reduction::median:
        return "median";
      case Reduction::first:
        return "value";
      case Reduction::final:
        return "final";
      case Reduction::min:
        return "min";
      case Reduction::max:
        return "max";
      case Reduction::percentile:
        return fmt::format("p{}", rule.percentile);
    }
  }
  return "value";
}

/// As Python prints a datetime, in UTC.
std::string python_time(double unix_seconds) {
  std::string text = replace_all(format_time(std::floor(unix_seconds)), "T", " ");
  text.pop_back();
  return fmt::format("{}.{:06}", text, static_cast<int>(std::fmod(unix_seconds, 1) * 1e6));
}

int exit_code_of(const TrialResult& trial, const Attempt* attempt) {
  const bool ok = trial.outcome == Outcome::ok && (!attempt || attempt->outcome == Outcome::ok);
  const int code = attempt != nullptr ? attempt->exit_code.value_or(0) : 0;
  return ok ? 0 : code != 0 ? code : 1;
}

Sorted describe_variant(const Result& result, const TrialResult& trial, const Attempt* attempt) {
  const Workload& workload = result.suite.workloads.at(trial.trial.workload);
  Sorted variant{{"benchmark_path", (Path(result.run.directory) / workload.file).string()},
                 {"benchmark_name", workload.name},
                 {"variant_name", trial.trial.name},
                 {"params", Sorted::object()},
                 {"command", trial.trial.command.value_or("")},
                 {"exitcode", exit_code_of(trial, attempt)},
                 {"outcome", name_of(trial.outcome)},
                 {"sdk_path", nullptr},
                 {"sdk_version", nullptr}};
  for (const char* key : {"start_time", "end_time", "compilation_end_time", "test_duration",
                          "latest_checkpoint_path"}) {
    variant[key] = "None";
  }
  if (attempt != nullptr) {
    variant["start_time"] = python_time(attempt->started);
    variant["end_time"] = python_time(attempt->started + attempt->seconds.count());
    variant["test_duration"] = fmt::format("{:.6f}", attempt->seconds.count());
  }
  for (const auto& [name, value] : trial.trial.parameters) variant["params"][name] = value;
  variant["results"]["total_compiling_time"]["mean"] = nullptr;
  for (const Metric& metric : trial.metrics) {
    variant["results"][metric.name] =
        Sorted::object({{label_of(workload, metric.name), Sorted(Json(metric.value))}});
  }
  return variant;
}

void add_additional_metrics(Sorted& variant, const Result& result, const TrialResult& trial) {
  Sorted variables = Sorted::object();
  for (const auto& [name, value] : result.suite.workloads.at(trial.trial.workload).variables) {
    variables[name] = value;
  }
  const auto duration = parse_number(variant["test_duration"].get<std::string>());
  const Sorted values{{"test_duration", Sorted(Json(duration))},
                      {"result", variant["exitcode"] == 0 ? "True" : "False"},
                      {"cmd", variant["command"]},
                      {"env", variables},
                      {"git_commit_hash", Sorted(Json(result.run.environment.find("git_commit")))}};
  for (const auto& item : values.items()) {
    if (!variant["results"].contains(item.key())) {
      variant["results"][item.key()][item.key()] = item.value();
    }
  }
}

std::string csv_line(const std::vector<std::string>& fields) {
  std::vector<std::string> quoted;
  for (const std::string& field : fields) {
    const std::string escaped = escape_csv(field);
    quoted.push_back(escaped.starts_with('"') ? escaped : '"' + escaped + '"');
  }
  return join(quoted, ",") + "\r\n";
}

std::vector<std::string> csv_metrics(const GraphcoreColumns& columns) {
  std::vector<std::string> names{"throughput", "latency", "total_compiling_time"};
  if (columns.additional_metrics) {
    names.insert(names.end(), {"test_duration", "loss", "result", "cmd", "env", "git_commit_hash"});
  }
  names.insert(names.end(), columns.csv_metrics.begin(), columns.csv_metrics.end());
  return names;
}

std::string csv_row(const Sorted& variant, const std::vector<std::string>& metrics) {
  std::vector<std::string> fields{variant["benchmark_name"], variant["variant_name"]};
  const Sorted& results = variant["results"];
  for (const std::string& name : metrics) {
    const Sorted value = results.contains(name) ? results[name].front() : Sorted();
    fields.push_back(value.is_null()     ? ""
                     : value.is_string() ? value.get<std::string>()
                                         : dump_json(Json(value)));
  }
  return csv_line(fields);
}

/// Graphcore's runner names a case after its benchmark. We name the variant, to show which failed.
std::string test_case(const Sorted& variant, const TrialResult& trial, const Attempt* attempt) {
  const std::string start = fmt::format(R"(    <testcase classname="{}" name="{}")",
                                        escape_markup(variant["benchmark_name"].get<std::string>()),
                                        escape_markup(trial.trial.name));
  if (variant["exitcode"] == 0) return start + "/>\n";
  const std::string& cause = attempt != nullptr ? attempt->reason.cause : trial.reason.cause;
  return fmt::format("{}>\n      <failure message=\"{}\"/>\n    </testcase>\n", start,
                     escape_markup(cause.empty() ? name_of(trial.outcome) : cause));
}

}  // namespace

void write_graphcore_folder(const Result& result, const GraphcoreColumns& columns,
                            const Path& folder) {
  const std::vector<std::string> metrics = csv_metrics(columns);
  std::vector<std::string> headings{"benchmark name", "Variant name"};
  headings.insert(headings.end(), metrics.begin(), metrics.end());
  std::string csv = csv_line(headings);
  std::string cases;
  size_t failures = 0;
  Sorted benchmarks = Sorted::object();
  FileNames names({"benchmark_results.json", "benchmark_results.csv", "benchmark_results.xml"});
  for (const TrialResult& trial : result.trials) {
    const Attempt* attempt = representative_attempt(trial);
    Sorted variant = describe_variant(result, trial, attempt);
    if (columns.additional_metrics) add_additional_metrics(variant, result, trial);
    const Path own = std::filesystem::absolute(folder) / names.claim(trial.trial.name);
    make_folder(own);
    variant["log_paths"] = {{"out", (own / "stdout").string()}, {"err", (own / "stderr").string()}};
    if (attempt != nullptr) copy_logs(*attempt, own / "stdout", own / "stderr");
    write_file(own / "variant_result.json", dump(variant));
    csv += csv_row(variant, metrics);
    cases += test_case(variant, trial, attempt);
    if (variant["exitcode"] != 0) ++failures;
    benchmarks[variant["benchmark_name"].get<std::string>()].push_back(variant);
  }
  write_file(folder / "benchmark_results.json", dump(benchmarks));
  write_file(folder / "benchmark_results.csv", csv);
  write_file(folder / "benchmark_results.xml",
             fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                         "  <testsuite name=\"benchmarks\" tests=\"{}\" failures=\"{}\">\n{}"
                         "  </testsuite>\n</testsuites>\n",
                         result.trials.size(), failures, cases));
}

}  // namespace trainmark
