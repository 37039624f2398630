#include "workload/torch/emulating.h"

#include "base/json.h"
#include "base/text.h"
#include "predict/recording.h"
#include "predict/verdicts.h"

namespace trainmark {
namespace {

/// Fake tensors keep real masks and give experts equal shares, where the emulator invents values.
/// If it then needs this much less, it has probably skipped work that a real GPU does.
constexpr double kLeastShareOfTrace = 0.95;

std::optional<std::string> reason_to_doubt(const Forecast& forecast, const BatchVerdict& verdict) {
  const double traced = forecast.peak(verdict.batch).value();
  if (!verdict.fits || verdict.invented_reads == 0 ||
      verdict.allocated.value() >= kLeastShareOfTrace * traced) {
    return std::nullopt;
  }
  return fmt::format(
      "the model branches on values that the emulator invents, and needed {:.0f}% less there than "
      "on fake tensors",
      100 * (1 - verdict.allocated.value() / traced));
}

}  // namespace

void emulate(WorkerClient& worker, const Suite& suite, Attempt& attempt) {
  Forecast forecast = std::exchange(attempt.forecast, std::nullopt).value_or(Forecast());
  const Notices warnings = attempt.warnings;
  Json request = trial_request("emulate", suite, attempt.trial);
  // Each batch would be compiled anew, for minutes; the trace has warned of this.
  request["trial"]["compile"] = false;
  request["model"]["options"].erase("weights");
  // A trace has recorded the step already.
  request["record"] = forecast.phases.empty() && !why_not_timed(attempt.trial);
  std::optional<BatchVerdict> verdict;
  const auto listen = [&](const Json& event) {
    if (event.at("event") == "verdict") verdict = event.get<BatchVerdict>();
    if (event.contains("work")) attempt.record = read_whole_step(event.at("work"));
    return Json();
  };
  worker.ask(request, listen, attempt);
  attempt.warnings = warnings;

  std::optional<std::string> obstacle = attempt.reason.cause;
  if (attempt.outcome == Outcome::ok && verdict) {
    verdict->batch = count_of(attempt.trial.parameters, "batch");
    forecast.verdicts.push_back(*verdict);
    obstacle = reason_to_doubt(forecast, *verdict);
  }
  if (obstacle) {
    const bool was_stopped =
        attempt.outcome == Outcome::cancelled || attempt.reason.code == NoticeCode::time_limit;
    const bool was_refused = attempt.reason.code == NoticeCode::unsupported_call;
    if (was_stopped || was_refused || forecast.phases.empty()) return;
    forecast.is_emulated = false;
    forecast.verdicts.clear();
    attempt.warnings.push_back(not_emulated(*obstacle));
    attempt.outcome = Outcome::ok;
    attempt.reason = {};
  }
  attempt.forecast = std::move(forecast);
}

}  // namespace trainmark
