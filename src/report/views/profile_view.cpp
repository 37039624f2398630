#include "report/views/profile_view.h"

#include <algorithm>

#include "base/text.h"
#include "core/metric_table.h"

namespace trainmark {
namespace {

constexpr size_t kMostScripts = 4;

Trials measured_scripts(const Result& result) {
  Trials trials = all_trials(result);
  std::erase_if(trials, [](const TrialResult* trial) {
    return !trial->trial.is_script() || trial->outcome != Outcome::ok ||
           !(value_of(trial->metrics, "step_seconds") > 0);
  });
  return trials;
}

Trials best_of(Trials trials) {
  std::erase_if(trials, [](const TrialResult* trial) { return !trial->best; });
  trials.resize(std::min(trials.size(), kMostScripts));
  return trials;
}

Trials shown_scripts(const Result& result) {
  const Trials all = measured_scripts(result);
  return all.size() <= kMostScripts && result.findings.empty() ? all : best_of(all);
}

std::vector<const MetricDefinition*> portions(Portion portion) {
  std::vector<const MetricDefinition*> found;
  for (const MetricDefinition& metric : metric_table()) {
    if (metric.portion == portion) found.push_back(&metric);
  }
  return found;
}

std::string time_in_words(double seconds) { return format_duration(Seconds(seconds)); }

/// "start-up 4.1 s, evaluation 2.0 s".
std::string time_apart(const TrialResult& trial) {
  std::vector<std::string> parts;
  for (const MetricDefinition* metric : portions(Portion::apart)) {
    const double seconds = value_of(trial.metrics, metric->name).value_or(0);
    if (seconds > 0) parts.push_back(fmt::format("{} {}", metric->heading, time_in_words(seconds)));
  }
  return join(parts, ", ");
}

Statement speed_of(const TrialResult& trial, const std::string& whose) {
  const Metrics& metrics = trial.metrics;
  const Metric& step = *find_metric(metrics, "step_seconds");
  const double seconds = step.value.value_or(0);
  const std::string interval = format_interval(step, Digits::supported);
  std::vector<std::string> rates;
  for (const char* metric : {"samples_per_second", "tokens_per_second"}) {
    const Metric* rate = find_metric(metrics, metric);
    if (rate != nullptr && rate->value)
      rates.push_back(format_value(*rate, *rate->value, Digits::supported) + ' ' + rate->unit);
  }
  std::string text =
      fmt::format("A step {} takes {}{}{}{}", whose, format_value(step, seconds, Digits::supported),
                  interval.empty()            ? ""
                  : interval.starts_with("±") ? " " + interval
                                              : " (" + interval + ")",
                  rates.empty() ? "" : ": ", join(rates, " and "));
  if (const auto real = value_of(metrics, "real_tokens_per_second");
      real && real < value_of(metrics, "tokens_per_second")) {
    text += fmt::format(" ({} without padding)", format_number(*real));
  }
  const auto time_of = [&](const MetricDefinition* part) {
    return value_of(metrics, part->name).value_or(0);
  };
  const MetricDefinition* largest = std::ranges::max(portions(Portion::of_step), {}, time_of);
  return {fmt::format("{}. Its largest part is {}, with {:.0f}%.", text, largest->heading,
                      100 * time_of(largest) / seconds)};
}

}  // namespace

StackedChart step_parts(const Result& result, const Labels& labels) {
  StackedChart chart{"Where a step goes"};
  const auto parts = portions(Portion::of_step);
  for (const MetricDefinition* part : parts) chart.names.emplace_back(part->heading);
  for (const TrialResult* trial : shown_scripts(result)) {
    Stack& stack = chart.stacks.emplace_back(Stack{
        labels.of(*trial), time_in_words(value_of(trial->metrics, "step_seconds").value_or(0))});
    for (const MetricDefinition* part : parts) {
      stack.values.push_back(std::max(value_of(trial->metrics, part->name).value_or(0), 0.0));
    }
  }
  return chart;
}

std::optional<Section> parts_section(const Result& result, const Labels& labels) {
  const Trials trials = shown_scripts(result);
  if (trials.empty()) return std::nullopt;
  Section section{.chart = step_parts(result, labels)};
  section.title = section.chart.title;
  section.table.columns.push_back({"part"});
  for (const TrialResult* trial : trials) {
    section.table.columns.push_back(
        {trials.size() == 1 ? "time" : shorten(labels.of(*trial), 24), true});
  }
  bool lacks_loader = false;
  for (const MetricDefinition* part : portions(Portion::of_step)) {
    Row& row = section.table.rows.emplace_back(Row{{std::string(part->heading)}});
    for (const TrialResult* trial : trials) {
      const auto seconds = value_of(trial->metrics, part->name);
      const double step = value_of(trial->metrics, "step_seconds").value_or(1);
      lacks_loader = lacks_loader || !seconds;
      row.cells.push_back(!seconds        ? "not seen"
                          : *seconds == 0 ? "none"
                                          : fmt::format("{} {:3.0f}%", time_in_words(*seconds),
                                                        100 * *seconds / step));
    }
  }
  if (lacks_loader) {
    section.legend.emplace_back("Without a DataLoader, making a batch counts as other.");
  }
  for (const TrialResult* trial : trials) {
    const std::string whose = trials.size() == 1 ? "" : " of " + labels.of(*trial);
    section.legend.push_back(
        fmt::format("Time outside the steps{}: {}.", whose, time_apart(*trial)));
  }
  return section;
}

std::vector<Statement> profile_answer(const Result& result, const Labels& labels) {
  std::vector<Statement> answer;
  for (const TrialResult* trial : best_of(measured_scripts(result))) {
    answer.push_back(speed_of(
        *trial,
        (trial->trial.parameters.has("variation") && result.trials.size() > 1 ? "with " : "of ") +
            labels.of(*trial)));
    for (const Advice& advice : trial->advice) {
      const std::string gain =
          advice.saves ? fmt::format("Up to {:.0f}% of the time can be saved", 100 * *advice.saves)
                       : "Take care";
      answer.push_back(
          {fmt::format("{}: {}.", gain, advice.notice.cause), {"fix: " + advice.notice.hint}});
    }
    if (trial->advice.empty())
      answer.back().details.emplace_back("The measurement points to no setting to change.");
    const std::vector<const Attempt*> attempts = counted_attempts(*trial);
    if (const auto trace =
            attempts.empty() ? std::nullopt : attempts.back()->settings.find("trace")) {
      answer.push_back({"Perfetto opens the trace, which is in " + *trace});
    }
  }
  return answer;
}

}  // namespace trainmark
