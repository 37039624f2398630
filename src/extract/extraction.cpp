#include <algorithm>

#include "base/text.h"
#include "extract/compiled_plan.h"
#include "extract/failures/failure_watch.h"
#include "extract/lines/line_cutter.h"
#include "extract/patterns/expression.h"
#include "extract/patterns/pattern_reader.h"
#include "extract/presets/preset_reader.h"
#include "extract/results/results_file.h"

namespace trainmark {
namespace {

std::vector<Reading>::iterator find_reading(std::vector<Reading>& all, const std::string& name) {
  return std::ranges::find_if(all, [&](const Reading& one) { return one.metric.name == name; });
}

/// Under mpirun each process prints its own throughput.
void count_replicas(Reading& reading, int64_t replicas) {
  Metric& metric = reading.metric;
  if (metric.name != "throughput" || metric.scope != Scope::global || !metric.value) return;
  *metric.value *= static_cast<double>(replicas);
}

/// The first metric is the one compared: the user's first, unless all that the rules do is to add
/// to a preset.
void put_in_order(std::vector<Reading>& readings, const MetricPlan& plan) {
  const auto is_read = [](const MetricRule& rule) {
    return rule.source == Source::pattern || rule.source == Source::result_key;
  };
  if (!plan.preset.empty() && std::ranges::none_of(plan.rules, is_read)) return;
  std::ranges::stable_sort(readings, {}, [&](const Reading& reading) {
    return std::ranges::find_if(plan.rules, [&](const MetricRule& rule) {
      return rule.source != Source::preset && rule.name == reading.metric.name;
    });
  });
}

/// The first failure that counts; that the run diverged explains all the others.
std::optional<Failure> failure_among(const std::vector<Reading>& readings) {
  std::optional<Failure> first;
  for (const Reading& reading : readings) {
    if (!reading.failure) continue;
    const bool diverged = reading.failure->outcome == Outcome::diverged;
    if (diverged && (reading.required || is_loss(reading.metric.name))) return reading.failure;
    if (!first && reading.required) first = reading.failure;
  }
  return first;
}

void record(Reading reading, const MetricPlan& plan, Attempt& attempt) {
  Metric& metric = reading.metric;
  if (const auto way = plan.better.find(metric.name)) {
    metric.better = *way == name_of(Better::lower) ? Better::lower : Better::higher;
  }
  std::ranges::move(reading.warnings, std::back_inserter(attempt.warnings));
  if (!reading.steps.empty()) {
    attempt.steps = std::move(reading.steps);
    attempt.warmup_steps = reading.warmup_steps;
  }
  attempt.metrics.push_back(std::move(metric));
}

/// Some frameworks print no loss, which deserves no warning.
bool is_presets_loss(const Reading& reading, const MetricPlan& plan) {
  return !plan.preset.empty() && reading.metric.name == "loss";
}

Notice made_printable(const Notice& notice) {
  return {notice.code, printable(notice.cause), printable(notice.hint)};
}

void forget_value(Reading& reading) {
  Metric& metric = reading.metric;
  metric.value = metric.low = metric.high = std::nullopt;
  metric.n = 0;
  metric.source.clear();
  reading.warnings.clear();
}

}  // namespace

struct Extraction::State {
  explicit State(const Extractor::Compiled& shared)
      : compiled(shared),
        presets(shared.presets, shared.plan.keep_values),
        failures(shared.signatures) {
    for (const MetricRule& rule : compiled.plan.rules) {
      if (rule.source != Source::pattern) continue;
      patterns.emplace_back(rule, compiled.patterns[patterns.size()]);
    }
  }

  void scan(Stream stream, std::string_view lines);
  std::vector<Reading> read_metrics(const Ending& ending, const Attempt& attempt);

  const Extractor::Compiled& compiled;
  std::vector<PatternReader> patterns;
  PresetReader presets;
  FailureWatch failures;
  PerStream<LineCutter> cutters{};
  PerStream<Excerpt> excerpts{};
  std::vector<LineFinder::Hit> hits;
  std::optional<Failure> divergence;  ///< That the results file shows.
};

void Extraction::State::scan(Stream stream, std::string_view lines) {
  excerpts[stream].add(lines);
  compiled.finder.find(lines, hits);
  size_t followed = 0;
  const auto follow_up_to = [&](size_t end) {
    std::string_view between(lines.data() + followed, end - followed);
    while (!between.empty() && failures.is_following(stream)) {
      failures.follow(stream, take_line(between));
    }
    followed = end;
  };
  size_t counted = std::string_view::npos;
  for (const LineFinder::Hit& hit : hits) {
    follow_up_to(hit.start);
    const std::string_view line(lines.data() + hit.start, hit.size);
    if (hit.watcher >= compiled.first_failure_watcher) {
      failures.see(stream, hit.watcher - compiled.first_failure_watcher, line);
      continue;
    }
    const bool gave_sample = hit.watcher < patterns.size()
                                 ? patterns[hit.watcher].see(stream, line, hit)
                                 : presets.see(stream, hit.watcher - patterns.size(), line);
    if (presets.take_restart(stream)) failures.note_restart(stream);
    if (gave_sample && std::exchange(counted, hit.start) != hit.start) {
      failures.note_progress(stream);
    }
  }
  follow_up_to(lines.size());
}

std::vector<Reading> Extraction::State::read_metrics(const Ending& ending, const Attempt& attempt) {
  const Trial& trial = attempt.trial;
  const MetricPlan& plan = compiled.plan;
  std::vector<Reading> readings = presets.read(plan, excerpts);
  const auto put = [&](Reading reading) {
    const auto same = find_reading(readings, reading.metric.name);
    (same == readings.end() ? readings.emplace_back() : *same) = std::move(reading);
  };
  const ResultsFile results(ending.results_file, plan, ending.results_file_is_old);
  divergence = results.divergence();
  auto pattern = patterns.begin();
  for (const MetricRule& rule : plan.rules) {
    if (rule.source == Source::pattern || rule.source == Source::result_key) {
      Reading reading = rule.source == Source::pattern
                            ? (pattern++)->read(excerpts, plan.keep_values)
                            : results.read(rule, plan.keep_values);
      count_replicas(reading, trial.replicas);
      put(std::move(reading));
    } else if (rule.source == Source::preset &&
               find_reading(readings, rule.name) == readings.end()) {
      put(missing(rule, fmt::format("the preset found no {} in this output", rule.name)));
    }
  }
  for (const MetricRule& rule : plan.rules) {
    if (rule.source == Source::expression) put(derive(rule, trial.parameters, readings));
  }
  for (const MetricRule& rule : plan.rules) check_bounds(rule, *find_reading(readings, rule.name));
  put_in_order(readings, plan);
  return readings;
}

Extraction::Extraction(const Extractor& extractor)
    : state_(std::make_unique<State>(*extractor.compiled_)) {}

Extraction::~Extraction() = default;

void Extraction::feed(Stream stream, std::string_view bytes) {
  state_->cutters[stream].feed(bytes, [&](std::string_view lines) { state_->scan(stream, lines); });
}

void Extraction::finish(const Ending& ending, Attempt& attempt) {
  State& state = *state_;
  for (const Stream stream : {Stream::out, Stream::err}) {
    state.cutters[stream].flush([&](std::string_view lines) { state.scan(stream, lines); });
  }
  std::vector<Reading> readings;
  std::optional<Failure> failure;
  try {
    readings = state.read_metrics(ending, attempt);
    failure = state.divergence ? state.divergence : failure_among(readings);
  } catch (const Error& fault) {
    failure = Failure{Outcome::failed, {NoticeCode::metric_missing, fault.what(), fault.hint()}};
  }
  const bool lacks_metric = failure && failure->outcome == Outcome::no_metric;
  const auto verdict = state.failures.verdict(ending.exit, lacks_metric, state.excerpts);
  const std::optional<Failure>& named = verdict.failure;
  if (named) failure = named;

  attempt.outcome = failure ? failure->outcome : Outcome::ok;
  attempt.reason = failure ? made_printable(failure->reason) : Notice();
  const bool diverged = attempt.outcome == Outcome::diverged;
  const bool broke_off = (named && !diverged) || (ending.exit && ending.exit->code != 0);
  const bool was_stopped = verdict.was_stopped || ending.ran_out_of_time;
  for (Reading& reading : readings) {
    // A steady speed holds however the run was stopped. A user's metric may be one of the end.
    const bool holds = was_stopped && (reading.is_of_preset || !ending.exit);
    // The loss that a diverged run printed last is stale, or a stand-in such as 0.
    if ((broke_off && !holds) || (diverged && is_loss(reading.metric.name))) forget_value(reading);
    if (!failure && reading.failure && !is_presets_loss(reading, state.compiled.plan)) {
      attempt.warnings.push_back(
          made_printable({reading.failure->reason.code, reading.failure->reason.cause}));
    }
    // A scanned log is compared with no other trial's curve, so only a run keeps its losses.
    if (ending.exit && reading.losses.size() > 1) attempt.losses = std::move(reading.losses);
    record(std::move(reading), state.compiled.plan, attempt);
  }
  attempt.warnings.insert(attempt.warnings.end(), verdict.warnings.begin(), verdict.warnings.end());
  if (!readings.empty() && std::ranges::any_of(state.cutters, &LineCutter::cut_a_line)) {
    attempt.warnings.push_back(
        {NoticeCode::line_split,
         fmt::format("a line of more than {} KiB was read in pieces", kLongestLine >> 10U)});
  }
}

}  // namespace trainmark
