#include "predict/predicted_speed.h"

#include "base/text.h"
#include "core/metric_table.h"
#include "training/device_file.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// A step is far below its prediction if it takes this much longer than the range's slow end.
constexpr double kFarBeyondRange = 1.3;
/// A step that reaches this share of the rate of large products cannot be far below its prediction.
constexpr double kHealthyShare = 0.35;
constexpr double kNotableHostWait = 0.2;
constexpr size_t kMostNamedOperations = 3;

Metric predicted(std::string_view name, std::optional<double> factor,
                 std::array<double, 3> values) {
  Metric metric = standard_metric(name, std::nullopt);
  metric.over = Over::prediction;
  if (!factor) return metric;
  metric.low = *factor * values[0];
  metric.value = *factor * values[1];
  metric.high = *factor * values[2];
  return metric;
}

/// Operations on a few indices are counted, but are not worth a word.
bool has_unknown_work(const StepTime& time) { return time.unknown_seconds > 1e-3 * time.seconds; }

std::optional<DeviceModel> target_of(const StepRecord& record, const Settings& settings) {
  if (!settings.gpu.empty()) return target_gpu(settings);
  const DeviceModel* own = find_device_model(record.gpu);
  return own != nullptr ? std::optional(*own) : std::nullopt;
}

void add_caveats(const PredictedStep& step, const DeviceModel& device, const Settings& settings,
                 Notices& warnings) {
  const StepTime& time = step.time;
  if (step.basis == Basis::data_sheet) {
    add_once(warnings, {NoticeCode::only_data_sheet,
                        fmt::format("the range is wider for {}, which has only a data sheet: its "
                                    "speeds are scaled from kernels timed on {}",
                                    device.name, device.curves_of),
                        "`trainmark calibrate` on one narrows it"});
  }
  if (has_unknown_work(time)) {
    std::vector<std::string> names = time.unknown_names;
    names.resize(std::min(names.size(), kMostNamedOperations));
    add_once(warnings, {NoticeCode::unknown_operations,
                        fmt::format("{:.0f} operations of a step are priced only by their bytes, "
                                    "such as {}",
                                    time.unknown_count, printable(join(names, ", ")))});
  }
  const bool knows_network = device.calibrated && device.calibrated->find("network") != nullptr;
  const DeviceModel* kind = find_device_model(device.products.at(0));
  if (time.crosses_nodes && !settings.network && !knows_network && kind != nullptr) {
    add_once(warnings, {NoticeCode::assumed_network,
                        fmt::format("assumed for {}: {} GPUs and {} Gb/s a node", device.name,
                                    devices_per_node(device),
                                    format_number(8 * kind->network_bandwidth / 1e9)),
                        "--network gives yours"});
  }
  if (time.host_wait > kNotableHostWait * time.seconds) {
    add_once(warnings, {NoticeCode::host_bound,
                        "the GPU often waits for Python to launch its kernels, so the time depends "
                        "on the host's CPU"});
  }
}

}  // namespace

Metric PredictedStep::duration(std::string_view name, std::optional<double> factor) const {
  return predicted(name, factor, {fastest, time.seconds, slowest});
}

Metric PredictedStep::rate(std::string_view name, std::optional<double> amount) const {
  return predicted(name, amount, {1 / slowest, 1 / time.seconds, 1 / fastest});
}

std::optional<PredictedStep> predict_step(const StepRecord& record, const Speeds& speeds,
                                          int64_t batch, int64_t accumulate, std::string* missing) {
  PredictedStep step{price_step(record, speeds, batch, accumulate), speeds.basis};
  if (missing != nullptr) *missing = step.time.missing_curve;
  if (!step.time.missing_curve.empty() || step.time.seconds <= 0) return std::nullopt;
  const auto [least, most] = pricing_constants().range(speeds.basis);
  step.fastest = least * step.time.seconds;
  step.slowest = most * step.time.seconds;
  return step;
}

std::optional<PredictedStep> add_predicted_speed(const StepRecord& record, const Settings& settings,
                                                 Attempt& attempt) {
  const auto device = target_of(record, settings);
  const auto speeds = device ? speeds_of(*device, settings.network) : std::nullopt;
  if (!device || !speeds) return std::nullopt;
  const auto refuse = [&](const std::string& cause, const std::string& hint) {
    add_once(attempt.warnings,
             {NoticeCode::no_predicted_time, "no time is predicted: " + cause, hint});
    return std::nullopt;
  };
  const Trial& trial = attempt.trial;
  const int64_t devices = count_of(trial.parameters, "devices");
  // Ranks share a CPU's cores, so its curves hold only for as many ranks as were measured.
  if (device->is_cpu && devices % speeds->node_devices != 0) {
    return refuse(fmt::format("{} was measured with {} on the CPU", device->name,
                              plural(speeds->node_devices, "rank")),
                  fmt::format("run `trainmark calibrate --devices {}`", devices));
  }
  std::optional<double> samples = record.samples;
  std::optional<double> tokens = record.tokens;
  int64_t accumulate = 1;
  if (trial.is_model()) {
    const TrainingPoint point(trial.parameters);
    accumulate = point.accumulate;
    samples = point.samples_per_step();
    if (point.seq > 0) tokens = *samples * static_cast<double>(point.seq);
  }
  std::string missing;
  auto step =
      predict_step(record, *speeds, count_of(trial.parameters, "batch"), accumulate, &missing);
  if (!step) {
    return refuse(fmt::format("{} has no figure for \"{}\"", device->name, missing),
                  "`trainmark calibrate` measures it");
  }
  const auto sharers = static_cast<double>(trial.is_model() ? devices : record.ranks);
  attempt.metrics.push_back(step->duration("step_seconds"));
  attempt.metrics.push_back(step->rate("tokens_per_second", tokens));
  attempt.metrics.push_back(step->rate("tokens_per_second_per_device",
                                       tokens ? std::optional(*tokens / sharers) : std::nullopt));
  attempt.metrics.push_back(step->rate("samples_per_second", samples));
  attempt.settings.set("unknown_operations", fmt::format("{:.0f}", step->time.unknown_count));
  add_caveats(*step, *device, settings, attempt.warnings);
  return step;
}

std::optional<DeviceModel> reference_device(const Settings& settings, const std::string& gpu) {
  if (!settings.device_files.empty()) {
    const auto& [file, text] = *settings.device_files.begin();
    DeviceModel device = read_device_file(text, file);
    if (device.is_cpu == gpu.empty()) return device;
  }
  const DeviceModel* row = find_device_model(gpu);
  return row != nullptr ? std::optional(*row) : std::nullopt;
}

bool may_be_far_below(const DeviceModel& device, const std::string& precision,
                      std::optional<double> flops, double seconds) {
  const auto speeds = speeds_of(device);
  const RateCurve* curve =
      speeds ? speeds->find("product " + precision.substr(0, precision.find('-'))) : nullptr;
  return curve != nullptr && flops.value_or(0) < kHealthyShare * curve->top_rate() * seconds;
}

std::optional<Notice> far_below_prediction(const StepRecord& record, const DeviceModel& device,
                                           double seconds) {
  const auto speeds = speeds_of(device);
  const auto step = speeds ? predict_step(record, *speeds, 1, 1) : std::nullopt;
  if (!step || has_unknown_work(step->time) || seconds < kFarBeyondRange * step->slowest) {
    return std::nullopt;
  }
  return Notice{
      NoticeCode::far_below_prediction,
      fmt::format("a step takes {}, far longer than the {} to {} predicted for {}",
                  format_duration(Seconds(seconds)), format_duration(Seconds(step->fastest)),
                  format_duration(Seconds(step->slowest)), device.name),
      "`trainmark calibrate` tells whether the machine is slow"};
}

}  // namespace trainmark
