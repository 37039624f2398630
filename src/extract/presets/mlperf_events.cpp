#include "extract/presets/mlperf_events.h"

#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "core/metric_table.h"

namespace trainmark {
namespace {

constexpr std::string_view kEventMark = ":::MLLOG ";
constexpr size_t kMostSpans = 100'000;

std::optional<double> number_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_number()) return std::nullopt;
  return found->get<double>();
}

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

bool is_detection(std::string_view benchmark) { return is_among(benchmark, {"ssd", "retinanet"}); }

std::optional<double> rise(const std::optional<double>& from, const std::optional<double>& to) {
  return from && to && *to > *from ? std::optional(*to - *from) : std::nullopt;
}

}  // namespace

std::vector<std::string> MlperfEvents::literals() {
  return {"_start\"", "_stop\"", "\"global_batch_size\"", "\"train_samples\"",
          "\"submission_benchmark\""};
}

bool MlperfEvents::see(std::string_view line) {
  const size_t mark = line.find(kEventMark);
  if (mark == std::string_view::npos) return false;
  const std::string_view text = line.substr(mark + kEventMark.size());
  Json json;
  try {
    json = parse_json(text.substr(0, text.rfind('}') + 1), "");
  } catch (const InputError&) {
    return false;  // Ranks that write at once can tear a line.
  }
  const auto milliseconds = number_at(json, "time_ms");
  if (!milliseconds) return false;
  const double seconds = *milliseconds / 1000;
  const std::string key = text_at(json, "key");
  const Json metadata = json.value("metadata", Json());
  if (key == "submission_benchmark") benchmark_ = text_at(json, "value");
  if (key == "global_batch_size") global_batch_ = number_at(json, "value");
  if (key == "train_samples") train_samples_ = number_at(json, "value");
  note_run(key, metadata, seconds, line);
  if (!key.starts_with("block_") && !key.starts_with("epoch_")) return false;

  // Evaluation that is still open runs beside the training.
  evaluation_start_.reset();
  const auto step = number_at(metadata, "step");
  const Event event{seconds - evaluation_seconds_, number_at(metadata, "samples_count"),
                    step ? step : number_at(metadata, "step_num"), number_at(metadata, "epoch_num"),
                    number_at(metadata, "epoch_count")};
  Spans& spans = key.starts_with("block_") ? blocks_ : epochs_;
  if (key.ends_with("_start")) spans.open = event;
  if (!key.ends_with("_stop") || !spans.open) return false;
  if (spans.closed.size() < kMostSpans) spans.closed.push_back({*spans.open, event});
  spans.open.reset();
  spans.line = line;
  return true;
}

void MlperfEvents::note_run(std::string_view key, const Json& metadata, double seconds,
                            std::string_view line) {
  // Several ranks may log an event. A start after training has begun is that of another run.
  if (key == "run_start" && (!run_start_ || run_stop_ || seconds > *run_start_ + 60)) {
    run_start_ = seconds;
    run_stop_.reset();
  } else if (key == "run_stop" && !run_stop_) {
    run_stop_ = seconds;
    status_ = text_at(metadata, "status");
    stop_line_ = line;
  } else if (key == "eval_start" && !evaluation_start_) {
    evaluation_start_ = seconds;
  } else if (key == "eval_stop" && evaluation_start_) {
    evaluation_seconds_ += seconds - *evaluation_start_;
    evaluation_start_.reset();
  }
}

/// The detection benchmark logs the length of its loader, which counts batches.
std::optional<double> MlperfEvents::samples_of_epoch() const {
  if (!is_detection(benchmark_)) return train_samples_;
  if (!train_samples_ || !global_batch_) return std::nullopt;
  return *train_samples_ * *global_batch_;
}

/// Submitters log the samples so far at both ends of a block, or only at its end, or the block's
/// own length.
std::optional<double> MlperfEvents::samples_of_block(size_t number) const {
  const auto& [start, stop] = blocks_.closed[number];
  if (const auto samples = rise(start.samples, stop.samples)) return samples;
  if (const auto steps = rise(start.step, stop.step); steps && global_batch_) {
    return *steps * *global_batch_;
  }
  if (number > 0) {
    if (const auto samples = rise(blocks_.closed[number - 1].stop.samples, stop.samples)) {
      return samples;
    }
  }
  const auto epoch = samples_of_epoch();
  // BERT's blocks call themselves an epoch each, and are a small part of one.
  if (!epoch || !start.epoch_count || benchmark_ == "bert" || epochs_.closed.size() < 2) {
    return std::nullopt;
  }
  return *epoch * *start.epoch_count;
}

std::optional<Speed> MlperfEvents::speed() const {
  Speed speed{.unit = "samples/s"};
  const auto add = [&](const Span& span, std::optional<double> samples) {
    const double pace = (span.stop.seconds - span.start.seconds) / samples.value_or(0);
    if (!std::isnormal(pace) || !std::isnormal(1 / pace) || pace < 0) return;
    speed.paces.add(pace);
    speed.printed.add(1 / pace);
  };
  for (size_t at = 0; at < blocks_.closed.size(); ++at)
    add(blocks_.closed[at], samples_of_block(at));
  speed.source = source_of("the times and samples of the blocks", blocks_.line);
  if (speed.paces.size() > 0) return speed;
  // The last epoch may end early, and some benchmarks number theirs by samples.
  for (size_t at = 0; at + 1 < epochs_.closed.size(); ++at) {
    if (rise(epochs_.closed[at].start.epoch, epochs_.closed[at + 1].start.epoch) != 1.0) continue;
    add(epochs_.closed[at], samples_of_epoch());
  }
  speed.source = source_of("train_samples and the times of the epochs", epochs_.line);
  return speed.paces.size() > 0 ? std::optional(std::move(speed)) : std::nullopt;
}

std::optional<Speed> MlperfEvents::choose_speed(std::optional<Speed> printed) const {
  std::optional<Speed> own = speed();
  if (!printed) return own;
  if (!printed->is_rate) return printed;
  if (!own) {
    if (is_detection(benchmark_)) printed->scope = Scope::unknown;
    return printed;
  }
  const double ratio = usual_pace(*printed) / usual_pace(*own);
  if (ratio > 0.8 && ratio < 1.25) {
    // The events confirm the unit, which the caveat was about.
    printed->warnings.clear();
    return printed;
  }
  own->warnings.push_back(
      {NoticeCode::clock_disagrees,
       fmt::format(
           "the log prints a throughput of {:.6g}, which is that of one device or in another "
           "unit; its events give the rate of all",
           1 / usual_pace(*printed))});
  return own;
}

std::optional<Reading> MlperfEvents::time_to_target(const MetricPlan& plan) const {
  if (!run_start_ || !run_stop_ || *run_stop_ <= *run_start_) return std::nullopt;
  Reading reading = empty_reading(preset_rule(plan, "seconds_to_target"));
  reading.metric = standard_metric("seconds_to_target", std::nullopt);
  if (status_ != "success") {
    reading.warnings.push_back(
        {NoticeCode::target_missed,
         fmt::format("the run stopped with the status \"{}\", so it has no seconds_to_target",
                     shorten(printable(status_), 40))});
    return reading;
  }
  reading.metric.value = std::round((*run_stop_ - *run_start_) * 1000) / 1000;
  reading.metric.n = 1;
  reading.metric.source = source_of("the time from run_start to run_stop", stop_line_);
  return reading;
}

}  // namespace trainmark
