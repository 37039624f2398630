#include "report/views/plan_view.h"

#include <algorithm>
#include <cmath>

#include "analysis/plans.h"
#include "base/text.h"
#include "report/views/prediction_words.h"

namespace trainmark {
namespace {

const Metric& metric_of(const TrialResult& plan, std::string_view name) {
  static const Metric absent;
  const Metric* found = find_metric(plan.metrics, name);
  return found != nullptr ? *found : absent;
}

std::string devices_of(const TrialResult& plan) {
  return fmt::format("{} x {}", plan.trial.parameters.get("devices"),
                     plan.trial.parameters.get("gpu"));
}

bool has_prices(const Result& result) {
  return !result.suite.settings.goal.value_or(Goal()).prices.empty();
}

std::string unit_of_cost(const Result& result) {
  if (has_prices(result)) return "cost";
  const bool on_cpu =
      !result.trials.empty() && result.trials[0].trial.parameters.get("device") == "cpu";
  return on_cpu ? "device-hours" : "GPU-hours";
}

std::string heading_of(const Result& result) {
  const Goal goal = result.suite.settings.goal.value_or(Goal());
  const Properties& parameters = result.trials.at(0).trial.parameters;
  std::string heading =
      fmt::format("Predicted for {} on {} {}:", parameters.get("model"), format_number(goal.amount),
                  goal.counts_tokens ? "tokens" : "samples");
  for (const char* axis : {"seq", "method", "precision", "optimizer", "set"}) {
    if (const auto value = parameters.find(axis)) heading += fmt::format(" {}={}", axis, *value);
  }
  return heading + fmt::format(" global-batch={}", result.suite.settings.global_batch.value_or(1));
}

std::string settings_of(const TrialResult& plan) {
  const Properties& axes = plan.trial.parameters;
  return fmt::format("--parallel {} --checkpointing {} --batch {} --accumulate {}",
                     axes.get("parallel"), axes.get("checkpointing"), axes.get("batch"),
                     axes.get("accumulate"));
}

std::string outlay_of(const Result& result, const TrialResult& plan) {
  const std::string time = "about " + describe_prediction(metric_of(plan, "train_seconds"));
  if (has_prices(result))
    return time + ", at a cost of " + describe_prediction(metric_of(plan, "cost"));
  return time + ", or " + describe_prediction(metric_of(plan, "device_hours")) + " " +
         unit_of_cost(result);
}

/// What the run takes at the step that --verify measured.
std::optional<Statement> verified(const Result& result, const TrialResult& plan) {
  const Metric& step = metric_of(plan, "step_seconds");
  const auto measured = value_of(plan.metrics, "measured_step_seconds");
  if (!measured || !step.value) return std::nullopt;
  const auto scaled = [&](const Metric& metric) {
    return metric.value.value_or(0) * *measured / *step.value;
  };
  const bool is_outside = measured < step.low || measured > step.high;
  return Statement{fmt::format(
      "At its measured step, {} takes {} ({}: {}){}.", devices_of(plan),
      format_duration(Seconds(scaled(metric_of(plan, "train_seconds")))), unit_of_cost(result),
      format_number(scaled(plan.metrics.front())),
      is_outside ? ". That is outside the predicted range, so go by the measurement" : "")};
}

std::vector<Statement> answer_to(const Result& result, const Trials& plans) {
  if (plans.empty()) {
    const bool any_too_large = std::ranges::count(result.trials, Outcome::predicted_out_of_memory,
                                                  &TrialResult::outcome) > 0;
    return {
        {any_too_large ? "No plan fits. What comes closest on each GPU:" : "There is no plan:"}};
  }
  const TrialResult& first = *plans.front();
  const auto deadline = result.suite.settings.goal.value_or(Goal()).deadline;
  std::string lead =
      has_prices(result) ? "The cheapest plan" : "The plan with the fewest " + unit_of_cost(result);
  if (deadline) {
    const std::string limit = format_duration(*deadline);
    lead = misses_deadline(result, first)
               ? fmt::format("No plan is done within {}. The closest", limit)
               : fmt::format("{} within {}", lead, limit);
  }
  std::vector<Statement> answer{
      {fmt::format("{} is {}: {}.", lead, devices_of(first), outlay_of(result, first)),
       {settings_of(first)}}};
  const TrialResult& fastest = *std::ranges::min(
      plans, {}, [](const TrialResult* each) { return value_of(each->metrics, "train_seconds"); });
  if (&fastest != &first) {
    answer.push_back(
        {fmt::format("The fastest is {}: {}.", devices_of(fastest), outlay_of(result, fastest))});
  }
  std::vector<std::string> ties;
  for (const TrialResult* other : plans) {
    if (other != &first && !misses_deadline(result, *other) &&
        cannot_be_told_apart(first, *other)) {
      ties.push_back(devices_of(*other));
    }
  }
  if (!ties.empty()) {
    answer.front().details.push_back(
        fmt::format("In {} it cannot be told apart from {}: the ranges overlap.",
                    unit_of_cost(result), list_some(ties)));
  }
  for (const TrialResult* plan : plans) {
    if (auto statement = verified(result, *plan)) answer.push_back(std::move(*statement));
  }
  return answer;
}

Section table_of(const Result& result, const Trials& plans) {
  const bool is_verified = std::ranges::any_of(plans, [](const TrialResult* each) {
    return value_of(each->metrics, "measured_step_seconds").has_value();
  });
  Section section;
  section.table.columns = {{"GPUs"},
                           {"parallel"},
                           {"checkpointing", false, "", 1},
                           {"batch", true, "", 1},
                           {"accumulate", true, "", 2},
                           {"step", true, "predicted", is_verified ? 0 : 3},
                           {"time", true, "predicted"},
                           {unit_of_cost(result), true, "predicted"},
                           {"range", true}};
  if (is_verified)
    section.table.columns.insert(section.table.columns.begin() + 6, {"step", true, "measured"});
  for (const TrialResult* plan : plans) {
    Row& row = section.table.rows.emplace_back(Row{{devices_of(*plan)}, plan->best});
    for (const char* axis : {"parallel", "checkpointing", "batch", "accumulate"}) {
      row.cells.push_back(plan->trial.parameters.get(axis));
    }
    row.cells.push_back(format_predicted(metric_of(*plan, "step_seconds")));
    if (is_verified) {
      const Metric& step = metric_of(*plan, "measured_step_seconds");
      row.cells.push_back(step.value ? format_value(step, *step.value) : "-");
    }
    row.cells.push_back(format_predicted(metric_of(*plan, "train_seconds")));
    row.cells.push_back(format_predicted(plan->metrics.front()));
    row.cells.push_back(format_range(plan->metrics.front()));
  }
  section.legend = {
      "Each plan fits, by the verdict of `fit`. Times leave out loading data, evaluating and "
      "saving."};
  return section;
}

/// A warning that only some plans have names them.
std::vector<Statement> warnings_on(const Result& result) {
  std::vector<std::pair<std::string, std::vector<std::string>>> notes;
  for (const TrialResult& plan : result.trials) {
    for (const Notice& warning : plan.warnings) {
      auto note = std::ranges::find_if(
          notes, [&](const auto& each) { return each.first == warning.line(); });
      if (note == notes.end()) note = notes.insert(note, {warning.line(), {}});
      const bool names_its_gpu = warning.code == NoticeCode::only_data_sheet ||
                                 warning.code == NoticeCode::assumed_network;
      if (!names_its_gpu) note->second.push_back(devices_of(plan));
    }
  }
  std::vector<Statement> statements;
  for (const auto& [line, plans] : notes) {
    const bool is_general = plans.empty() || plans.size() == result.trials.size();
    statements.push_back({is_general ? line : fmt::format("{}: {}", join(plans, ", "), line)});
  }
  return statements;
}

}  // namespace

void describe_plans(const Result& result, View& view) {
  if (result.trials.empty()) return;
  const Trials plans = fitting_plans(result);
  view.constants = heading_of(result);
  if (!plans.empty()) view.sections.push_back(table_of(result, plans));
  view.answer = answer_to(result, plans);
  for (const TrialResult& each : result.trials) {
    if (each.outcome == Outcome::ok) continue;
    const bool is_too_large = each.outcome == Outcome::predicted_out_of_memory;
    Statement& obstacle = view.answer.emplace_back(Statement{
        is_too_large ? fmt::format("{} does not fit with {}: {}", devices_of(each),
                                   settings_of(each), each.reason.cause)
                     : fmt::format("{}: {}", each.trial.parameters.get("gpu"), ending_of(each))});
    if (!each.reason.hint.empty()) obstacle.details = {each.reason.hint};
  }
  view.warnings = warnings_on(result);
}

LineChart cost_chart(const Result& result) {
  LineChart chart{.title = "Predicted cost against time",
                  .x_label = "time",
                  .y_label = unit_of_cost(result),
                  .log_x = true,
                  .caption = "A number counts the devices.",
                  .ring = "the recommended plan",
                  .whiskers = "ranges of the cost"};
  std::vector<Trials> lines = group_by(fitting_plans(result), [](const TrialResult& each) {
    return each.trial.parameters.get("gpu");
  });
  if (lines.size() > kMostSeries) {
    chart.title += fmt::format(" (the best {} of {} GPUs)", kMostSeries, lines.size());
    lines.resize(kMostSeries);
  }
  for (const Trials& line : lines) {
    Curve& curve = chart.series.emplace_back(Curve{line.front()->trial.parameters.get("gpu")});
    for (const TrialResult* plan : line) {
      const Metric& cost = plan->metrics.front();
      const Metric& time = metric_of(*plan, "train_seconds");
      if (!time.value) continue;
      curve.points.push_back({*time.value, cost.value.value_or(0), cost.low, cost.high,
                              fmt::format("{}: {}", devices_of(*plan), outlay_of(result, *plan)),
                              plan->best, plan->trial.parameters.get("devices")});
      chart.ticks.push_back({*time.value, format_predicted(time)});
    }
    std::ranges::sort(curve.points, {}, &Point::x);
  }
  std::ranges::sort(chart.ticks, {}, &Tick::x);
  if (const auto deadline = result.suite.settings.goal.value_or(Goal()).deadline) {
    chart.marks.push_back({deadline->count(), "deadline"});
  }
  return chart;
}

}  // namespace trainmark
