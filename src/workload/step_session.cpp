#include "workload/step_session.h"

#include "base/text.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// Loss scaling halves its scale at each skipped update, so after this many nothing is left of it.
constexpr size_t kMostSkippedInARow = 50;
/// A GPU averages its power over a second.
constexpr Seconds kForGpuSensors{1.1};
constexpr Seconds kStatusPeriod{0.5};

/// Of the interval, as a fraction of the step; 1 if there is none.
double half_width(const Estimate& step) {
  return step.low && step.high ? (*step.high - *step.low) / 2 / step.value : 1;
}

Precision precision_for(const AttemptContext& context, double samples_per_step,
                        const StepOptions& options) {
  const Settings& settings = context.suite.settings;
  const Workload& workload = context.workload();
  const Proposal& proposal = context.proposal;
  Precision precision{.tolerance = proposal.tolerance.value_or(settings.tolerance),
                      .budget = proposal.budget ? proposal.budget : settings.trial_budget,
                      .steps = workload.steps ? workload.steps : settings.steps,
                      .warmup = workload.warmup ? workload.warmup : settings.warmup,
                      .average = options.average,
                      .least_warmup = options.least_warmup};
  // A search's quick look needs no power.
  if (!proposal.tolerance && proposal.attempt.trial.is_model() &&
      TrainingPoint(proposal.attempt.trial.parameters).on_gpu()) {
    precision.least_time = kForGpuSensors;
  }
  if (proposal.rival) precision.rival = Seconds(samples_per_step / *proposal.rival);
  return precision;
}

}  // namespace

StepSession::StepSession(const AttemptContext& context, double samples_per_step, Attempt& attempt,
                         StepOptions options)
    : context_(context),
      attempt_(attempt),
      options_(std::move(options)),
      rule_(precision_for(context, samples_per_step, options_)) {
  context_.progress.status("first step");
}

bool StepSession::add(const Step& step) {
  std::vector<double>& steps = attempt_.steps;
  if (!step.is_finite) {
    divergence_ =
        fmt::format("the loss is NaN or infinite at step {}", steps.size() + skipped_ + 1);
    return false;
  }
  // A step without its update is quicker than a real one, so it is no sample.
  if (!step.updated) {
    ++skipped_;
    if (++skipped_in_a_row_ < kMostSkippedInARow) return true;
    divergence_ = fmt::format("the gradients overflowed in {} steps in a row", skipped_in_a_row_);
    return false;
  }
  skipped_in_a_row_ = 0;
  if (!(step.seconds > 0)) throw Error("a step without a time");
  if (steps.empty()) context_.sampler.begin_steady();  // The first step holds all compiling.
  steps.push_back(step.seconds);
  rule_.add(Seconds(step.seconds));
  verdict_ = rule_.verdict();
  if (verdict_) {
    context_.sampler.end_steady();
  } else if (since_status_.elapsed() > kStatusPeriod) {
    since_status_ = Stopwatch();
    context_.progress.status(
        fmt::format("step {}, {}", steps.size(), format_duration(Seconds(step.seconds))));
  }
  return !verdict_;
}

void StepSession::conclude(const StepFacts& facts, const Telemetry& telemetry) {
  if (skipped_ > 0) attempt_.settings.set("steps_without_update", std::to_string(skipped_));
  if (!divergence_.empty() && attempt_.outcome != Outcome::cancelled) {
    return attempt_.fail(
        {Outcome::diverged, {NoticeCode::not_finite, divergence_, options_.divergence_hint}});
  }
  if (attempt_.outcome != Outcome::ok) return;
  if (!verdict_) return attempt_.fail(ended_too_soon());
  attempt_.warmup_steps = verdict_->state.warmup;
  const bool is_rough = context_.proposal.tolerance && verdict_->stop != Stop::counted &&
                        half_width(verdict_->state.usual) > context_.suite.settings.tolerance;
  attempt_.cut_short = verdict_->stop == Stop::beaten || is_rough;
  attempt_.metrics = step_metrics(facts, attempt_.steps, verdict_->state, telemetry,
                                  context_.suite.settings.memory_limit);
  // A search's quick look, which has a tolerance of its own, is meant to be rough.
  if (!context_.proposal.tolerance) warn_of_noise(*verdict_);
}

void StepSession::warn_of_noise(const Verdict& verdict) {
  const double tolerance = context_.suite.settings.tolerance;
  const SteadyState& state = verdict.state;
  const Estimate& step = state.usual;
  const double half = half_width(step);
  Notices& warnings = attempt_.warnings;
  if (verdict.stop == Stop::out_of_steps) {
    warnings.push_back({NoticeCode::script_ended,
                        fmt::format("the script ended by itself after {} could be measured",
                                    plural(step.n, "step")),
                        "let it train longer for a surer figure"});
  } else if (verdict.stop == Stop::out_of_time && half > tolerance) {
    const bool repeats = context_.suite.repeats_of(context_.proposal.attempt.trial) > 1;
    warnings.push_back(
        {NoticeCode::unsettled,
         fmt::format("did not settle to {:.3g}% in {}{}", 100 * tolerance, plural(step.n, "step"),
                     half < 1 ? fmt::format(" (±{:.1f}%)", 100 * half) : ""),
         repeats ? "allow more with --trial-budget"
                 : "allow more with --trial-budget, or use --repeat"});
  } else if (state.drifting && verdict.stop != Stop::beaten) {
    warnings.push_back(
        {NoticeCode::drifting, "the step time was still drifting at the end", "try --repeat"});
  }
  warn_of_stalls(state);
}

void StepSession::warn_of_stalls(const SteadyState& state) {
  const size_t count = state.usual.n;
  if (options_.average == Average::median && state.stalls > 0 && state.stalls * 10 >= count) {
    attempt_.warnings.push_back({NoticeCode::stalled,
                                 fmt::format("{} of {} steps stalled", state.stalls, count),
                                 "is the machine busy?"});
  }
  if (!state.longest) return;
  const double excess =
      mean(std::span(attempt_.steps).subspan(state.warmup)) / state.usual.value - 1;
  if (excess <= context_.suite.settings.tolerance) return;
  attempt_.warnings.push_back(
      {NoticeCode::stalls_left_out,
       fmt::format("{} of {} steps took far longer, and would add {:.0f}% to the mean",
                   state.stalls, count, 100 * excess),
       fmt::format("to see whether that recurs, use --steps {}", 5 * count)});
}

Failure ended_too_soon() {
  return {Outcome::failed,
          {NoticeCode::worker_error, "the worker ended before its steps were done"}};
}

}  // namespace trainmark
