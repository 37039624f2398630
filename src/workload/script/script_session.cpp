#include "workload/script/script_session.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/metric_table.h"
#include "predict/predicted_speed.h"
#include "training/device_table.h"
#include "workload/script/advisor.h"

namespace trainmark {
namespace {

/// A batch whose labels are all masked has a loss of NaN, and does no harm.
constexpr size_t kMostNotFinite = 2;
/// A shared file system may show another node's files this late.
constexpr Seconds kPatienceWithRanks{90};
constexpr Seconds kLongestWarmup{30};

StepFacts step_facts(const ScriptProfile& profile, const ScriptFacts& script) {
  const bool counts_samples = profile.samples > 0;
  const double samples = counts_samples ? profile.samples.value_or(1) : 1;
  const auto per_sample = [&](std::optional<double> count) {
    return count ? std::optional(*count / samples) : std::nullopt;
  };
  return {.devices = script.ranks,
          .parameter_count = script.parameters,
          .trainable_parameter_count = script.trainable,
          .samples_per_step = samples,
          .counts_samples = counts_samples,
          .tokens_per_sample = per_sample(profile.tokens),
          .real_tokens_per_sample = per_sample(profile.real_tokens),
          .flops_per_sample = per_sample(profile.flops),
          .loss = profile.loss};
}

Properties settings_of(const ScriptProfile& profile, const ScriptFacts& facts) {
  Properties settings{{"device", facts.device},
                      {"ranks", std::to_string(facts.ranks)},
                      {"torch", facts.torch},
                      {"threads", std::to_string(facts.threads)}};
  if (!facts.precision.empty()) settings.set("precision", facts.precision);
  if (facts.workers) settings.set("num_workers", std::to_string(*facts.workers));
  if (profile.samples) settings.set("samples_per_step", fmt::format("{:.10g}", *profile.samples));
  if (profile.tokens) settings.set("tokens_per_step", fmt::format("{:.10g}", *profile.tokens));
  return settings;
}

}  // namespace

ScriptSession::ScriptSession(const AttemptContext& context, Attempt& attempt)
    : context_(context),
      attempt_(attempt),
      record_(context.workload().command()->observation.value_or(Observation()).until_loss) {
  attempt_.steps.clear();
}

bool ScriptSession::has_enough() {
  if (record_.ranks_seen() == 0) return false;
  if (!startup_) startup_ = context_.watch.elapsed();
  if (record_.lacks_ranks() && context_.watch.elapsed() - *startup_ > kPatienceWithRanks) {
    record_.do_without_missing_ranks();
  }
  while (!has_enough_) {
    std::optional<JointStep> joint = record_.next();
    if (!joint) break;
    if (!steps_) begin_measuring(*joint);
    const bool updated = std::ranges::all_of(*joint, &RankStep::updated);
    const bool is_finite = !updated || std::ranges::all_of(*joint, &RankStep::is_finite);
    not_finite_in_a_row_ = is_finite ? 0 : not_finite_in_a_row_ + 1;
    has_enough_ = steps_ && !steps_->add({seconds_of(*joint),
                                          not_finite_in_a_row_ <= kMostNotFinite, updated});
    if (joint_steps_.size() < attempt_.steps.size()) joint_steps_.push_back(std::move(*joint));
  }
  while (has_enough_ && awaits_target() && record_.next()) {
  }
  return has_enough_ && !awaits_target();
}

bool ScriptSession::awaits_target() const {
  const Learning& learning = record_.learning();
  return learning.target() && !learning.seconds_to_target() &&
         learning.not_finite_in_a_row() <= kMostNotFinite && !(steps_ && steps_->has_diverged());
}

bool ScriptSession::conclude_target() {
  const Learning& learning = record_.learning();
  const std::optional<double>& target = learning.target();
  if (!target) return true;
  if (const std::optional<double>& seconds = learning.seconds_to_target()) {
    attempt_.metrics.insert(attempt_.metrics.begin(),
                            standard_metric("seconds_to_target", seconds));
    return true;
  }
  if (!awaits_target()) {
    attempt_.fail({Outcome::diverged,
                   {NoticeCode::not_finite,
                    fmt::format("the loss is NaN or infinite before it reaches {:g}", *target)}});
    return false;
  }
  const std::optional<double>& lowest = learning.lowest();
  attempt_.fail({Outcome::no_metric,
                 {NoticeCode::target_missed,
                  fmt::format("the script ended after {}, and its loss never reached {:g}{}",
                              plural(record_.newest() + 1, "step"), *target,
                              lowest ? fmt::format("; its lowest was {:.4g}", *lowest) : ""),
                  "let it train longer, or raise --until-loss"}});
  return false;
}

void ScriptSession::begin_measuring(const JointStep& first) {
  const ScriptFacts& facts = record_.facts();
  // Batches that the workers made during the start-up hide that they cannot keep up.
  const double stocked =
      static_cast<double>(facts.prefetched) / std::max(first.front().fetches, 1.0);
  const double warmup = std::min(stocked, kLongestWarmup.count() / seconds_of(first));
  const auto batch = static_cast<double>(count_of(attempt_.trial.parameters, "batch"));
  steps_.emplace(context_, profile_of({&first, 1}, facts).samples.value_or(batch), attempt_,
                 StepOptions{Average::mean, 1 + static_cast<size_t>(warmup),
                             "try a lower learning rate, or bf16 or fp32 in place of fp16"});
}

int64_t ScriptSession::first_safe_halt() const {
  if (joint_steps_.empty()) return 0;
  return step_to_halt_at(record_, seconds_of(joint_steps_.back()));
}

void ScriptSession::conclude(Telemetry telemetry) {
  record_.do_without_missing_ranks();
  if (!has_enough() && steps_) steps_->settle_for_fewer();
  attempt_.losses = record_.learning().curve();
  const std::optional<Verdict> verdict = steps_ ? steps_->verdict() : std::nullopt;
  if (steps_ && steps_->has_diverged()) return steps_->conclude({}, telemetry);
  if (attempt_.outcome != Outcome::ok) return;
  if (!steps_ || !verdict) {
    return attempt_.fail({Outcome::no_metric,
                          {NoticeCode::never_stepped,
                           fmt::format("the script ended after {}, and too few could be measured",
                                       plural(record_.newest() + 1, "step")),
                           "let it train longer: the first steps, and those that compile, evaluate "
                           "or save, do not count"}});
  }
  const ScriptFacts& facts = record_.facts();
  const SteadyState& steady = verdict->state;
  const ScriptProfile profile =
      profile_of(std::span(joint_steps_).subspan(steady.warmup), facts, steady.longest);
  StepFacts counts = step_facts(profile, facts);
  counts.peak_bytes = record_.peak();
  counts.peak_device_bytes = record_.reserved();
  const DeviceModel* gpu = find_device_model(facts.gpu);
  telemetry.peak_flops = gpu != nullptr ? gpu->peak_flops(facts.precision) : std::nullopt;
  steps_->conclude(counts, telemetry);
  attempt_.settings.merge(settings_of(profile, facts));
  add_metrics(profile);
  if (!conclude_target()) return;
  warn_of_limits(profile);
  attempt_.advice =
      advise({profile, facts, record_.interludes(), joint_steps_.back().front().number + 1,
              record_.reserved(), facts.gpu.empty() ? std::nullopt : telemetry.utilization});
}

bool ScriptSession::is_worth_recording() const {
  const ScriptFacts& facts = record_.facts();
  const auto device = reference_device(context_.suite.settings, facts.gpu);
  // A compiled step's kernels cannot be seen.
  if (!device || joint_steps_.empty() || record_.interludes().compiling > 0) return false;
  const RankStep& step = joint_steps_.back().front();
  const StepParts parts = step.parts.value_or(StepParts());
  return may_be_far_below(*device, facts.precision, step.flops, parts.step() - parts.data);
}

void ScriptSession::compare_with_prediction(const StepRecord& recorded) {
  const auto device = reference_device(context_.suite.settings, record_.facts().gpu);
  const auto measured = [&](const char* name) {
    return value_of(attempt_.metrics, name).value_or(0);
  };
  // Only the model's own work is predicted, and the recorded batch may have been a short one.
  double seconds = measured("step_seconds") - measured("data_seconds") - measured("other_seconds");
  const double tokens = measured("tokens_per_second") * measured("step_seconds");
  if (recorded.tokens > 0 && recorded.tokens < tokens)
    seconds *= recorded.tokens.value_or(0) / tokens;
  const auto slow = device ? far_below_prediction(recorded, *device, seconds) : std::nullopt;
  if (slow) attempt_.warnings.push_back(*slow);
}

void ScriptSession::add_metrics(const ScriptProfile& profile) {
  Metrics& metrics = attempt_.metrics;
  // The first is the one compared, and the one that a search ranks by.
  const char* first = profile.samples > 0 ? "samples_per_second"
                      : profile.tokens    ? "tokens_per_second"
                                          : "step_seconds";
  std::stable_partition(metrics.begin(), metrics.end(),
                        [&](const Metric& metric) { return metric.name == first; });
  const auto add = [&](const char* name, std::optional<double> value) {
    metrics.push_back(standard_metric(name, value));
  };
  const StepParts& parts = profile.parts;
  add("data_seconds", profile.has_loader ? std::optional(parts.data) : std::nullopt);
  add("forward_seconds", parts.forward);
  add("backward_seconds", parts.backward);
  add("communication_seconds", parts.communication);
  add("optimizer_seconds", parts.optimizer);
  add("other_seconds", parts.other);
  for (Metric& part : std::span(metrics).last(6)) part.n = part.value ? metrics.front().n : 0;
  add("memory_growth_bytes", profile.growth);
  const Interludes& interludes = record_.interludes();
  add("startup_seconds",
      std::max(startup_.value_or(Seconds()).count() - interludes.first_compiling, 0.0));
  add("compile_seconds", interludes.compiling);
  add("evaluation_seconds", interludes.evaluation);
  add("saving_seconds", interludes.saving);
}

void ScriptSession::warn_of_limits(const ScriptProfile& profile) {
  const ScriptFacts& facts = record_.facts();
  const auto warn = [&](NoticeCode code, std::string cause, std::string hint = {}) {
    attempt_.warnings.push_back({code, std::move(cause), std::move(hint)});
  };
  if (record_.interludes().in_every_step) {
    const StepParts last = joint_steps_.back().front().parts.value_or(StepParts());
    warn(NoticeCode::apart_in_every_step,
         fmt::format("every step also saves, or runs the model without training it, for {} that is "
                     "not counted",
                     format_duration(Seconds(last.apart()))),
         "if that is part of the training, as rollouts are, add it to the step");
  }
  if (profile.forward_is_gap) {
    warn(NoticeCode::forward_is_gap,
         "no call of a module can be seen, as inside a compiled function, so all that precedes the "
         "backward pass counts as forward");
  }
  if (record_.lacks_ranks()) {
    warn(NoticeCode::ranks_unclear,
         fmt::format("only {} of {} ranks were seen to train, so samples and tokens are unknown",
                     record_.ranks_seen(), facts.ranks),
         "every node must share the store, and get $PYTHONPATH and $TRAINMARK_OBSERVER");
  } else if (facts.ranks > 1 && !facts.ranks_per_batch) {
    warn(NoticeCode::ranks_unclear,
         fmt::format("no DDP, FSDP or DeepSpeed was seen, so each of the {} ranks is taken to have "
                     "samples of its own",
                     facts.ranks));
  }
  if (!is_among(facts.device, {"cpu", "cuda"})) {
    warn(NoticeCode::unsynchronised_device,
         fmt::format("on a device of type {} the parts of a step are only the host's",
                     facts.device));
  }
}

}  // namespace trainmark
