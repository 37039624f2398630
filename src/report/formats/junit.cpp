#include "report/formats/junit.h"

#include <algorithm>

#include "base/text.h"
#include "report/formats/escape.h"
#include "report/formats/formats.h"

namespace trainmark {
namespace {

std::string case_xml(const TestCase& test) {
  std::string xml = fmt::format("    <testcase name=\"{}\" classname=\"{}\" time=\"{:.3f}\">\n",
                                escape_markup(test.name), escape_markup(test.group), test.seconds);
  const std::string message = escape_markup(test.message);
  if (test.status == TestCase::Status::failed) {
    xml += fmt::format("      <failure type=\"{}\" message=\"{}\">{}</failure>\n",
                       escape_markup(test.type), message, message);
  } else if (test.status == TestCase::Status::skipped) {
    xml += fmt::format("      <skipped message=\"{}\"/>\n", message);
  }
  std::string output;
  for (const std::string& line : test.output) output += escape_markup(line) + '\n';
  if (!output.empty()) xml += "      <system-out>" + output + "</system-out>\n";
  return xml + "    </testcase>\n";
}

/// It fails exactly where the trial fails the run.
TestCase case_of(const Result& result, const TrialResult& trial, const Labels& labels) {
  TestCase test{.name = labels.places().empty() && !trial.trial.name.empty() ? trial.trial.name
                                                                             : labels.of(trial),
                .group = "trainmark"};
  const std::vector<Workload>& workloads = result.suite.workloads;
  if (trial.trial.workload < workloads.size() && !workloads[trial.trial.workload].name.empty()) {
    test.group = workloads[trial.trial.workload].name;
  }
  const auto judge = [&](Outcome outcome, const std::string& cause) {
    if (outcome == Outcome::ok || test.status == TestCase::Status::failed) return;
    const bool fault = is_failure(result.suite, trial.trial, outcome);
    if (!fault && trial.outcome == Outcome::ok) return;
    test.status = fault ? TestCase::Status::failed : TestCase::Status::skipped;
    test.type = name_of(outcome);
    test.message = cause.empty() ? test.type : test.type + ": " + cause;
  };
  for (const Attempt& attempt : trial.attempts) {
    test.seconds += attempt.seconds.count();
    judge(attempt.outcome, attempt.reason.cause);
  }
  judge(trial.outcome, trial.reason.cause);
  for (const Metric& metric : trial.metrics) {
    if (metric.value) test.output.push_back(describe_value(metric));
  }
  for (const Notice& warning : trial.warnings) test.output.push_back("warning: " + warning.line());
  if (!trial.reason.hint.empty()) test.output.push_back("hint: " + trial.reason.hint);
  return test;
}

}  // namespace

std::string render_junit(const std::string& suite, const std::vector<TestCase>& cases,
                         const Properties& properties) {
  const auto count = [&](TestCase::Status status) {
    return std::count_if(cases.begin(), cases.end(),
                         [&](const TestCase& test) { return test.status == status; });
  };
  double seconds = 0;
  for (const TestCase& test : cases) seconds += test.seconds;
  const std::string totals = fmt::format(R"(tests="{}" failures="{}" errors="0" time="{:.3f}")",
                                         cases.size(), count(TestCase::Status::failed), seconds);
  // Jenkins's schema allows "skipped" on a suite, and not on the root.
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"{1}\" "
      "{0} skipped=\"{2}\">\n",
      totals, escape_markup(suite), count(TestCase::Status::skipped));
  if (!properties.empty()) xml += "    <properties>\n";
  for (const auto& [name, value] : properties) {
    xml += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", escape_markup(name),
                       escape_markup(value));
  }
  if (!properties.empty()) xml += "    </properties>\n";
  for (const TestCase& test : cases) xml += case_xml(test);
  return xml + "  </testsuite>\n</testsuites>\n";
}

std::string junit_report(const Result& result) {
  const Labels labels(result);
  std::vector<TestCase> cases;
  cases.reserve(result.trials.size());
  for (const TrialResult& trial : result.trials) cases.push_back(case_of(result, trial, labels));
  return render_junit(result.run.name.value_or("trainmark"), cases, result.run.environment);
}

}  // namespace trainmark
