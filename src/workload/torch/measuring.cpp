#include "workload/torch/measuring.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "core/metric_table.h"
#include "predict/predicted_speed.h"
#include "predict/recording.h"
#include "stats/summary.h"
#include "training/point.h"
#include "workload/step_session.h"

namespace trainmark {
namespace {

constexpr double kStragglerRatio = 1.25;

/// The largest of a list with a value for each rank; nothing if any is unknown.
std::optional<double> fullest(const Json& event, const char* key) {
  const auto ranks = field_or<std::vector<std::optional<double>>>(event, key);
  if (ranks.empty() || std::count(ranks.begin(), ranks.end(), std::nullopt) > 0)
    return std::nullopt;
  return *std::max_element(ranks.begin(), ranks.end());
}

StepFacts facts_of_built(const Json& event, const TrainingPoint& point) {
  StepFacts facts{.devices = point.devices, .infers = point.infers};
  const int64_t micro_batches = point.infers ? 1 : point.accumulate;
  facts.samples_per_step = static_cast<double>(point.batch.value_or(1) * micro_batches) *
                           event.at("replicas").get<double>();
  read_field(event, "parameter_count", facts.parameter_count);
  read_field(event, "trainable_parameter_count", facts.trainable_parameter_count);
  read_field(event, "tokens_per_sample", facts.tokens_per_sample);
  read_field(event, "decode_tokens_per_sample", facts.decode_tokens_per_sample);
  // A step that generates works on the prompt and on every new token, the first one too.
  if (facts.tokens_per_sample && facts.decode_tokens_per_sample) {
    *facts.tokens_per_sample += *facts.decode_tokens_per_sample + 1;
  }
  if (const auto flops = field_or<Json>(event, "flops"); !flops.is_null()) {
    const auto trained = flops.at("trained").get<double>();
    const auto frozen = flops.at("frozen").get<double>();
    const auto attention = flops.at("attention").get<double>();
    facts.flops_per_sample = point.infers ? 2 * (trained + frozen + attention)
                                          : 6 * trained + 4 * frozen + 6 * attention;
  }
  return facts;
}

Step read_step(const Json& event, StepFacts& facts) {
  facts.loss = field_or<std::optional<double>>(event, "loss");
  if (const auto first = fullest(event, "first_token_seconds"))
    facts.first_token_seconds.push_back(*first);
  return {.seconds = fullest(event, "seconds").value_or(0),
          .is_finite = facts.loss || facts.infers,
          .updated = field_or(event, "updated", true)};
}

/// Collectives make all ranks' steps equally long, so each times the same work alone.
std::optional<Notice> straggler_among(std::vector<double> solo_seconds) {
  if (solo_seconds.size() < 2) return std::nullopt;
  const auto slowest = std::max_element(solo_seconds.begin(), solo_seconds.end());
  const auto rank = slowest - solo_seconds.begin();
  const double own = *slowest;
  solo_seconds.erase(slowest);
  const double usual = median(solo_seconds);
  if (own <= kStragglerRatio * usual) return std::nullopt;
  return Notice{
      NoticeCode::straggler,
      fmt::format("rank {} is a straggler: the same work takes it {:.0f}% longer than the others",
                  rank, 100 * (own / usual - 1))};
}

/// On a GPU, whose allocator keeps a cache. That grows while there is room and is given back when
/// there is none, so it counts as headroom.
void add_allocator_metrics(const StepFacts& facts, const Telemetry& telemetry,
                           std::optional<Bytes> memory_limit, Metrics& metrics) {
  if (!facts.peak_bytes || !facts.peak_limited_bytes) return;
  const double reserved = *facts.peak_limited_bytes;
  metrics.push_back(standard_metric("peak_reserved_bytes", reserved));
  // The worker's figure is of the whole device. The driver's is our own, but only a sample.
  const double own = telemetry.peak_memory.value_or(Bytes{}).value();
  const double process = own > reserved ? own : facts.peak_device_bytes.value_or(reserved);
  const double outside = memory_limit ? 0 : process - reserved;
  const std::optional<Bytes> room = memory_limit ? memory_limit : telemetry.capacity;
  const auto headroom = std::ranges::find(metrics, "memory_headroom_bytes", &Metric::name);
  if (room && headroom != metrics.end()) {
    headroom->value = std::max(room->value() - outside - *facts.peak_bytes, 0.0);
  }
}

/// The first steps may empty the cache once or twice while it settles.
std::optional<Notice> flushing_in(double flushing_steps, size_t steps) {
  if (flushing_steps < 3 || 2 * flushing_steps < static_cast<double>(steps)) return std::nullopt;
  return Notice{NoticeCode::allocator_flushes,
                fmt::format("the allocator had to empty its cache in {} of {} steps, which is slow",
                            flushing_steps, steps),
                "use a smaller batch, or --allocator expandable"};
}

}  // namespace

Path exports_of(const Path& job) { return job / "exports"; }

Json measure_request(const AttemptContext& context, const Trial& trial) {
  Json request = trial_request("measure", context.suite, trial);
  if (TrainingPoint(trial.parameters).is_exported()) request["exports"] = exports_of(context.job);
  return request;
}

Telemetry measure_model(WorkerClient& worker, const AttemptContext& context, Attempt& attempt) {
  StepFacts facts;
  std::optional<StepSession> session;
  std::vector<double> solo_seconds;
  std::optional<double> flushing_steps;  ///< Only a GPU has them.
  std::optional<double> offloaded;
  std::optional<double> export_seconds;
  std::optional<DeviceModel> reference;
  std::optional<StepRecord> record;
  const auto listener = [&](const Json& event) -> Json {
    if (event.at("event") == "built") {
      facts = facts_of_built(event, TrainingPoint(attempt.trial.parameters));
      attempt.settings.merge(field_or<Properties>(event, "settings"));
      attempt.warnings = warnings_in(event);
      read_field(event, "export_seconds", export_seconds);
      if (!why_not_timed(attempt.trial)) {
        reference =
            reference_device(context.suite.settings, field_or<std::string>(event, "gpu_name"));
      }
      session.emplace(context, facts.samples_per_step, attempt);
      return {{"op", "step"}};
    }
    if (event.at("event") == "step") {
      if (!session) throw Error("a step before the model was built");
      const Step step = read_step(event, facts);
      if (session->add(step)) return {{"op", "step"}};
      Json finish{{"op", "finish"}};
      if (reference && may_be_far_below(*reference, attempt.trial.parameters.get("precision"),
                                        flops_of_device(facts), step.seconds)) {
        finish["record"] = true;
      }
      return finish;
    }
    if (event.at("event") == "memory") {
      facts.peak_bytes = fullest(event, "peak_bytes");
      facts.peak_device_bytes = fullest(event, "peak_device_bytes");
      facts.peak_limited_bytes = fullest(event, "peak_limited_bytes");
      flushing_steps = fullest(event, "flushing_steps");
      offloaded = fullest(event, "offloaded_bytes");
      read_field(event, "solo_seconds", solo_seconds);
      if (const auto work = field_or<Json>(event, "work"); !work.is_null())
        record = read_whole_step(work);
    }
    return {};
  };
  worker.ask(measure_request(context, attempt.trial), listener, attempt);

  Telemetry telemetry = context.placement.telemetry(attempt, context.sampler.finish());
  // The process has also held PyTorch's copy and the export, so its peak is not the runtime's.
  if (export_seconds) telemetry.peak_memory.reset();
  if (session) {
    session->conclude(facts, telemetry);
  } else if (attempt.outcome == Outcome::ok) {
    attempt.fail(ended_too_soon());
  }
  if (attempt.outcome != Outcome::ok) return telemetry;
  if (const auto straggler = straggler_among(solo_seconds)) attempt.warnings.push_back(*straggler);
  if (record && reference) {
    const double seconds = value_of(attempt.metrics, "step_seconds").value_or(0);
    if (const auto slow = far_below_prediction(*record, *reference, seconds))
      attempt.warnings.push_back(*slow);
  }
  if (export_seconds) attempt.metrics.push_back(standard_metric("export_seconds", export_seconds));
  if (offloaded) attempt.metrics.push_back(standard_metric("offloaded_bytes", offloaded));
  if (flushing_steps) {
    add_allocator_metrics(facts, telemetry, context.suite.settings.memory_limit, attempt.metrics);
    const auto warning = flushing_in(*flushing_steps, attempt.steps.size());
    if (warning) attempt.warnings.push_back(*warning);
  }
  return telemetry;
}

}  // namespace trainmark
