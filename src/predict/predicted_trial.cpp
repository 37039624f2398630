#include "predict/predicted_trial.h"

#include <algorithm>

#include "base/text.h"
#include "core/metric_table.h"
#include "predict/verdicts.h"

namespace trainmark {
namespace {

using Figure = std::optional<double>;

/// A batch that ran out of memory on the emulator has only the figures of its trace.
Metrics metrics_at(const Forecast& forecast, int64_t batch, const BatchVerdict* verdict) {
  const bool is_traced = !forecast.phases.empty();
  const auto traced = [&](double bytes) { return is_traced ? Figure(bytes) : std::nullopt; };
  const auto counted = [&](auto count) {
    return forecast.parameter_count > 0 ? Figure(static_cast<double>(count)) : std::nullopt;
  };
  const PhaseForecast moment = forecast.fullest(batch);
  const double state = moment.weight_bytes + moment.gradient_bytes + moment.optimizer_bytes;
  const double capacity = forecast.capacity.value();

  Figure peak = traced(forecast.peak(batch).value());
  Figure needed = verdict == nullptr ? traced(forecast.needed(batch).value()) : std::nullopt;
  const bool has_run = verdict != nullptr && verdict->fits;
  if (has_run) {
    peak = verdict->allocated.value();
    needed = verdict->reserved.value() + forecast.outside.value();
  }
  Metrics metrics{
      standard_metric("peak_memory_bytes", peak),
      standard_metric("weight_bytes", traced(moment.weight_bytes)),
      standard_metric("gradient_bytes", traced(moment.gradient_bytes)),
      standard_metric("optimizer_bytes", traced(moment.optimizer_bytes)),
      standard_metric("activation_bytes", traced(peak.value_or(0) - state)),
      standard_metric("reserve_bytes", needed && peak ? Figure(*needed - *peak) : std::nullopt),
      standard_metric("capacity_bytes", capacity),
      standard_metric("memory_headroom_bytes", needed ? Figure(capacity - *needed) : std::nullopt),
      standard_metric("largest_batch", static_cast<double>(largest_fitting_batch(forecast))),
      standard_metric("parameter_count", counted(forecast.parameter_count)),
      standard_metric("trainable_parameter_count", counted(forecast.trainable_parameter_count)),
  };
  if (has_run) metrics.push_back(standard_metric("peak_reserved_bytes", verdict->reserved.value()));
  if (const auto offloaded = has_run ? verdict->offloaded : forecast.offloaded) {
    metrics.push_back(standard_metric("offloaded_bytes", offloaded->value()));
  }
  if (moment.logits && moment.saved && peak) {
    const double logits = moment.logits->at(batch);
    const double saved = moment.saved->at(batch);
    metrics.push_back(standard_metric("logit_bytes", logits));
    metrics.push_back(standard_metric("saved_bytes", saved));
    metrics.push_back(
        standard_metric("temporary_bytes", std::max(*peak - state - logits - saved, 0.0)));
  }
  return metrics;
}

void warn_of(const BatchVerdict& verdict, Notices& warnings) {
  const bool names_lines =
      std::ranges::count(warnings, NoticeCode::invented_branch, &Notice::code) > 0;
  if (verdict.invented_reads > 0 && !names_lines) {
    warnings.push_back(
        {NoticeCode::invented_values,
         "the emulator invented values that a step reads, so a real GPU may branch otherwise"});
  }
  if (verdict.convolves) {
    warnings.push_back(
        {NoticeCode::unknown_workspaces,
         "the workspaces of cuDNN's convolutions are not emulated, and not counted"});
  }
  if (verdict.fits && verdict.flushes > 0) {
    warnings.push_back({NoticeCode::allocator_flushes,
                        "the allocator must empty its cache in each step, which is slow"});
  }
}

std::string why_too_large(const Forecast& forecast, int64_t batch, const BatchVerdict* verdict) {
  const std::string capacity = format_bytes(forecast.capacity.value());
  if (verdict != nullptr) {
    const std::string step =
        verdict->steps > 0 ? fmt::format("in step {}", verdict->steps) : "before its first step";
    return fmt::format("ran out of the emulated {} {}, with {} reserved but unusable", capacity,
                       verdict->where.empty() ? step : verdict->where,
                       format_bytes(verdict->reserved.value() - verdict->allocated.value()));
  }
  if (forecast.phases.empty()) return fmt::format("its tensors alone need more than {}", capacity);
  return fmt::format("needs {} with the reserve, and has {}",
                     format_bytes(forecast.needed(batch).value()), capacity);
}

}  // namespace

void judge_batch(const Forecast& forecast, Attempt& attempt) {
  const int64_t batch = count_of(attempt.trial.parameters, "batch");
  const BatchVerdict* verdict = verdict_at(forecast, batch);
  attempt.metrics = metrics_at(forecast, batch, verdict);
  attempt.settings.set("predicted_by", verdict != nullptr ? "emulator" : "fake-tensors");
  if (verdict != nullptr) {
    attempt.settings.set("emulated_steps", std::to_string(verdict->steps));
    attempt.settings.set("invented_reads", std::to_string(verdict->invented_reads));
    warn_of(*verdict, attempt.warnings);
  }
  if (is_predicted_to_fit(forecast, batch)) return;
  attempt.fail({Outcome::predicted_out_of_memory,
                {NoticeCode::too_large, why_too_large(forecast, batch, verdict)}});
}

}  // namespace trainmark
