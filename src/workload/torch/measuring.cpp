#include "workload/torch/measuring.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "os/clock.h"
#include "stats/stopping_rule.h"
#include "workload/placement.h"
#include "workload/torch/model_metrics.h"

namespace trainmark {
namespace {

/// Loss scaling halves its scale at each skipped update, so after this many nothing is left of it.
constexpr size_t kMostSkippedInARow = 50;
constexpr double kStragglerRatio = 1.25;
constexpr Seconds kStatusPeriod{0.5};

std::optional<double> fullest(const Json& event, const char* key) {
  const auto ranks = field_or<std::vector<std::optional<double>>>(event, key);
  if (ranks.empty() || std::count(ranks.begin(), ranks.end(), std::nullopt) > 0)
    return std::nullopt;
  return *std::max_element(ranks.begin(), ranks.end());
}

Precision precision_for(const Suite& suite, const Proposal& proposal, double samples_per_step) {
  const Settings& settings = suite.settings;
  const Workload& workload = suite.workloads.at(proposal.attempt.trial.workload);
  Precision precision{.tolerance = proposal.tolerance.value_or(settings.tolerance),
                      .budget = proposal.budget ? proposal.budget : settings.trial_budget,
                      .steps = workload.steps ? workload.steps : settings.steps,
                      .warmup = workload.warmup ? workload.warmup : settings.warmup};
  if (proposal.rival) precision.rival = Seconds(samples_per_step / *proposal.rival);
  return precision;
}

/// Follows the events of one `measure` request.
struct Measuring {
  const Suite& suite;
  const Proposal& proposal;
  Sampler& sampler;
  Attempt& attempt;
  ModelReport report;
  std::optional<StoppingRule> rule;
  std::optional<Verdict> verdict;
  std::vector<double> solo_seconds;
  size_t skipped = 0;
  size_t skipped_in_a_row = 0;
  std::string divergence;

  void built(const Json& event) {
    const Properties& parameters = attempt.trial.parameters;
    const bool infers = parameters.get("mode") == "infer";
    const int64_t micro_batches = infers ? 1 : count_of(parameters, "accumulate");
    report.samples_per_step = static_cast<double>(count_of(parameters, "batch") * micro_batches) *
                              event.at("replicas").get<double>();
    read_field(event, "parameter_count", report.parameter_count);
    read_field(event, "trainable_parameter_count", report.trainable_parameter_count);
    read_field(event, "tokens_per_sample", report.tokens_per_sample);
    read_field(event, "decode_tokens_per_sample", report.decode_tokens_per_sample);
    // A step that generates works on the prompt and on every new token, the first one too.
    if (report.tokens_per_sample && report.decode_tokens_per_sample) {
      *report.tokens_per_sample += *report.decode_tokens_per_sample + 1;
    }
    const auto flops = field_or<Json>(event, "flops");
    if (!flops.is_null()) {
      const auto trained = flops.at("trained").get<double>();
      const auto frozen = flops.at("frozen").get<double>();
      const auto attention = flops.at("attention").get<double>();
      report.flops_per_sample =
          infers ? 2 * (trained + frozen + attention) : 6 * trained + 4 * frozen + 6 * attention;
    }
    attempt.settings.merge(field_or<Properties>(event, "settings"));
    read_field(event, "warnings", attempt.warnings);
    rule.emplace(precision_for(suite, proposal, report.samples_per_step));
  }

  /// True while more steps are wanted.
  bool stepped(const Json& event) {
    const size_t number = attempt.steps.size() + skipped + 1;
    report.loss = field_or<std::optional<double>>(event, "loss");
    if (!report.loss && attempt.trial.parameters.get("mode") != "infer") {
      divergence = fmt::format("the loss is NaN or infinite at step {}", number);
      return false;
    }
    // A step without its update is quicker than a real one, so it is no sample.
    if (!field_or(event, "updated", true)) {
      ++skipped;
      if (++skipped_in_a_row < kMostSkippedInARow) return true;
      divergence = fmt::format("the gradients overflowed in {} steps in a row", skipped_in_a_row);
      return false;
    }
    skipped_in_a_row = 0;

    const double slowest = fullest(event, "seconds").value_or(0);
    if (!(slowest > 0) || !rule) throw Error("a step without a time");
    if (const auto first = fullest(event, "first_token_seconds")) {
      report.first_token_seconds.push_back(*first);
    }
    if (attempt.steps.empty()) sampler.begin_steady();  // The first step holds all compiling.
    attempt.steps.push_back(slowest);
    rule->add(Seconds(slowest));
    verdict = rule->verdict();
    if (verdict) sampler.end_steady();
    return !verdict;
  }

  void weighed(const Json& event) {
    report.peak_bytes = fullest(event, "peak_bytes");
    report.peak_device_bytes = fullest(event, "peak_device_bytes");
    report.peak_limited_bytes = fullest(event, "peak_limited_bytes");
    read_field(event, "solo_seconds", solo_seconds);
  }

  /// Collectives make all ranks' steps equally long, so each times the same work alone.
  void warn_of_straggler() {
    if (solo_seconds.size() < 2) return;
    std::vector<double> others = solo_seconds;
    const auto slowest = std::max_element(others.begin(), others.end());
    const auto rank = slowest - others.begin();
    const double own = *slowest;
    others.erase(slowest);
    if (own > kStragglerRatio * median(others)) {
      attempt.warnings.push_back(fmt::format(
          "rank {} is a straggler: the same work takes it {:.0f}% longer than the others", rank,
          100 * (own / median(others) - 1)));
    }
  }

  void warn_of_noise() {
    const SteadyState& state = verdict->state;
    const Estimate& step = state.median;
    const double half = step.low && step.high ? (*step.high - *step.low) / 2 / step.value : 1;
    if (verdict->stop == Stop::out_of_time && half > suite.settings.tolerance) {
      attempt.warnings.push_back(fmt::format(
          "did not settle to {:.3g}% in {}{}; allow more with --trial-budget, or use --repeat",
          100 * suite.settings.tolerance, plural(step.n, "step"),
          half < 1 ? fmt::format(" (±{:.1f}%)", 100 * half) : ""));
    } else if (state.drifting && verdict->stop != Stop::beaten) {
      attempt.warnings.emplace_back("the step time was still drifting at the end; try --repeat");
    }
    if (state.stalls > 0 && state.stalls * 10 >= step.n) {
      attempt.warnings.push_back(
          fmt::format("{} of {} steps stalled; is the machine busy?", state.stalls, step.n));
    }
  }
};

}  // namespace

Telemetry measure_model(WorkerClient& worker, Sampler& sampler, const Suite& suite,
                        const Proposal& proposal,
                        const std::function<void(const std::string&)>& on_status,
                        Attempt& attempt) {
  Measuring measuring{suite, proposal, sampler, attempt};
  Stopwatch since_status;
  const auto listener = [&](const Json& event) -> Json {
    if (event.at("event") == "built") {
      measuring.built(event);
      on_status("first step");
      return {{"op", "step"}};
    }
    if (event.at("event") == "step") {
      const bool more = measuring.stepped(event);
      if (more && since_status.elapsed() > kStatusPeriod && !attempt.steps.empty()) {
        since_status = Stopwatch();
        on_status(fmt::format("step {}, {}", attempt.steps.size(),
                              format_duration(Seconds(attempt.steps.back()))));
      }
      return {{"op", more ? "step" : "finish"}};
    }
    if (event.at("event") == "memory") measuring.weighed(event);
    return {};
  };
  worker.ask(trial_request("measure", suite, attempt.trial), listener, attempt);
  Telemetry telemetry = placed_telemetry(suite.settings, attempt, sampler.finish());

  if (measuring.skipped > 0) {
    attempt.settings.set("steps_without_update", std::to_string(measuring.skipped));
  }
  if (!measuring.divergence.empty() && attempt.outcome != Outcome::cancelled) {
    attempt.outcome = Outcome::diverged;
    attempt.cause = measuring.divergence;
    attempt.hint = "try --precision bf16, bf16-mixed or fp32";
  } else if (attempt.outcome == Outcome::ok && !measuring.verdict) {
    attempt.outcome = Outcome::failed;
    attempt.cause = "the worker ended before its steps were done";
  }
  if (attempt.outcome != Outcome::ok) return telemetry;

  const SteadyState& steady = measuring.verdict->state;
  attempt.warmup_steps = steady.warmup;
  attempt.cut_short = measuring.verdict->stop == Stop::beaten;
  attempt.metrics = model_metrics(attempt.trial, measuring.report, attempt.steps, steady, telemetry,
                                  suite.settings.memory_limit);
  if (!proposal.tolerance)
    measuring.warn_of_noise();  // A search's quick look is meant to be rough.
  measuring.warn_of_straggler();
  return telemetry;
}

}  // namespace trainmark
