#include "predict/predicted_trial.h"

#include "base/text.h"
#include "core/metric_table.h"
#include "predict/verdicts.h"

namespace trainmark {
namespace {

using Figure = std::optional<double>;

/// `run` is the emulator's verdict, if the batch ran there.
Metrics metrics_at(const Forecast& forecast, int64_t batch, const BatchVerdict* run) {
  const bool is_traced = !forecast.phases.empty();
  const auto traced = [&](double bytes) { return is_traced ? Figure(bytes) : std::nullopt; };
  const PhaseForecast moment = forecast.fullest(batch);
  const double state = moment.weight_bytes + moment.gradient_bytes + moment.optimizer_bytes;
  const double capacity = forecast.capacity.value();

  Figure peak = traced(forecast.peak(batch).value());
  Figure needed = forecast.is_emulated ? std::nullopt : Figure(forecast.needed(batch).value());
  if (run != nullptr) {
    peak = run->allocated.value();
    needed = run->reserved.value() + forecast.outside.value();
  } else if (forecast.is_emulated && forecast.needed(batch) > forecast.capacity) {
    needed = traced(forecast.needed(batch).value());  // It has no figure of its own.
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
      standard_metric("parameter_count", static_cast<double>(forecast.parameter_count)),
      standard_metric("trainable_parameter_count",
                      static_cast<double>(forecast.trainable_parameter_count)),
  };
  if (run != nullptr) {
    metrics.push_back(standard_metric("peak_reserved_bytes", run->reserved.value()));
  }
  return metrics;
}

void warn_of(const BatchVerdict& verdict, Notices& warnings) {
  if (verdict.invented_reads > 0) {
    warnings.push_back(
        {NoticeCode::invented_values,
         fmt::format("a step reads {}, which the emulator invents, so a real GPU may take another "
                     "branch",
                     plural(static_cast<size_t>(verdict.invented_reads), "computed value"))});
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
    return fmt::format(
        "ran out of the emulated {} {}, with {} reserved but unusable", capacity,
        verdict->steps > 0 ? fmt::format("in step {}", verdict->steps) : "before its first step",
        format_bytes(verdict->reserved.value() - verdict->allocated.value()));
  }
  return fmt::format("needs {} with the reserve, and has {}",
                     format_bytes(forecast.needed(batch).value()), capacity);
}

}  // namespace

void judge_batch(const Forecast& forecast, Attempt& attempt) {
  const int64_t batch = count_of(attempt.trial.parameters, "batch");
  const BatchVerdict* verdict = verdict_at(forecast, batch);
  const bool fits = is_predicted_to_fit(forecast, batch);
  attempt.metrics = metrics_at(forecast, batch, fits ? verdict : nullptr);
  attempt.settings.set("predicted_by", verdict != nullptr ? "emulator" : "fake-tensors");
  if (verdict != nullptr) warn_of(*verdict, attempt.warnings);
  if (fits) return;
  attempt.fail({Outcome::predicted_out_of_memory,
                {NoticeCode::too_large, why_too_large(forecast, batch, verdict)}});
}

}  // namespace trainmark
