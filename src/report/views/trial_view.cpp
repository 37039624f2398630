#include "report/views/trial_view.h"

#include "base/text.h"
#include "base/wrapping.h"
#include "report/formats/escape.h"

namespace trainmark {
namespace {

constexpr size_t kMostStepsShown = 60;

std::string paragraph(const std::string& text, const Style& style) {
  if (style.format == Format::md) return escape_markdown(text) + "\n\n";
  return join(wrap_words(text, style.width), "\n") + "\n";
}

std::string listing(const Properties& properties) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : properties) entries.push_back(fmt::format("{}={}", name, value));
  return join(entries, ", ");
}

std::string with_unit(const Metric& metric, double value) {
  if (metric.unit == "bytes") return format_bytes(value);
  if (metric.unit == "s") return format_duration(Seconds(value));
  return format_number(value) + (metric.unit.empty() ? "" : " " + metric.unit);
}

Table metric_table(const Metrics& metrics) {
  Table table{.columns = {{"metric"}, {"value", true}, {"95% interval"}, {"scope"}}};
  for (const Metric& metric : metrics) {
    if (!metric.value) continue;
    std::string interval;
    if (metric.low && metric.high) {
      const Metric bare{.unit = metric.unit == "bytes" || metric.unit == "s" ? metric.unit : ""};
      interval = fmt::format("{} to {} ({} {})", with_unit(bare, *metric.low),
                             with_unit(bare, *metric.high), metric.n, name_of(metric.over));
    }
    table.rows.push_back({{metric.name, with_unit(metric, *metric.value), interval,
                           std::string(name_of(metric.scope))}});
  }
  return table;
}

/// In milliseconds, with the warm-up in brackets.
std::string step_times(const Attempt& attempt, Detail detail) {
  const size_t count = attempt.steps.size();
  const size_t shown = detail > Detail::brief ? count : std::min(count, kMostStepsShown);
  std::string text;
  for (size_t i = 0; i < shown; ++i) {
    const std::string time = format_number(attempt.steps[i] * 1000);
    text += i < attempt.warmup_steps ? " (" + time + ")" : " " + time;
  }
  return fmt::format("{}, {} of them warm-up, in ms:{}{}", plural(count, "step"),
                     attempt.warmup_steps, text, shown < count ? " …" : "");
}

std::string attempt_text(const Attempt& attempt, size_t number, const Style& style) {
  std::string text =
      paragraph(fmt::format("Attempt {}: {} after {}{}{}", number, name_of(attempt.outcome),
                            format_duration(attempt.seconds),
                            attempt.reason.cause.empty() ? "" : ": ", attempt.reason.cause),
                style);
  if (!attempt.steps.empty()) text += paragraph(step_times(attempt, style.detail), style);
  if (!attempt.settings.empty()) text += paragraph("Settings: " + listing(attempt.settings), style);
  if (!attempt.folder.empty() && attempt.action == Action::measure) {
    const std::string logs = "Logs: " + attempt.folder;  // Never broken, so that it can be copied.
    text += style.format == Format::md ? paragraph(logs, style) : printable(logs) + "\n";
  }
  return text;
}

}  // namespace

std::string render_run_details(const Result& result, const Table& queue, const Style& style) {
  Table trials{.columns = {{"trial", true}, {"name"}, {"outcome"}, {"attempts", true}}};
  for (const TrialResult& trial : result.trials) {
    trials.rows.push_back(
        {{std::to_string(trials.rows.size() + 1), shown_name(trial.trial),
          std::string(name_of(trial.outcome)), std::to_string(trial.attempts.size())}});
  }
  Table environment{.columns = {{"environment"}, {"value"}}};
  for (const auto& [name, value] : result.run.environment)
    environment.rows.push_back({{name, value}});
  return fmt::format(
      "Run {}, started {}\n\n{}\n{}{}", printable(result.run.id), format_time(result.run.created),
      render_table(trials, style), render_table(environment, style),
      queue.rows.empty() ? "" : "\nUnfinished Slurm jobs\n\n" + render_table(queue, style));
}

std::string render_trial(const TrialResult& trial, const Style& style) {
  std::string text = paragraph(shown_name(trial.trial) + ": " + ending_of(trial), style);
  if (!trial.reason.hint.empty()) text += paragraph("Hint: " + trial.reason.hint, style);
  if (trial.trial.command) text += paragraph("Command: " + *trial.trial.command, style);
  text += paragraph("Parameters: " + listing(trial.trial.parameters), style);
  if (!trial.hardware.empty()) text += paragraph("Hardware: " + trial.hardware, style);
  for (const Notice& warning : trial.warnings) {
    text += paragraph("Warning: " + warning.line(), style);
  }
  for (const Advice& advice : trial.advice)
    text += paragraph("Advice: " + advice.notice.line(), style);
  if (const Table metrics = metric_table(trial.metrics); !metrics.rows.empty()) {
    text += "\n" + render_table(metrics, style);
  }
  for (size_t i = 0; i < trial.attempts.size(); ++i) {
    text += "\n" + attempt_text(trial.attempts[i], i + 1, style);
  }
  return text;
}

}  // namespace trainmark
