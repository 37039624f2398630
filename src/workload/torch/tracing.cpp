#include "workload/torch/tracing.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "predict/extrapolation.h"
#include "predict/recording.h"
#include "predict/reserve.h"
#include "predict/verdicts.h"
#include "probe/host.h"
#include "training/device_table.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// Each is a pass through the whole model, in each step at each batch.
constexpr int64_t kMostEmulatedTokens = 32;

/// A point may leave out its last numbers, if they are 0.
std::vector<TracePoint> read_points(const Json& rows) {
  std::vector<TracePoint> points;
  for (const Json& row : rows) {
    TracePoint& point = points.emplace_back();
    for (size_t use = 0; use < row.size(); ++use) row[use].get_to(point.at(use));
  }
  return points;
}

Trace read_trace(const Json& event) {
  Trace trace{.layers = field_or<int64_t>(event, "layers"),
              .batch = event.at("batch").get<int64_t>(),
              .sizes = field_or<std::vector<double>>(event, "sizes"),
              .offloaded = field_or<std::optional<double>>(event, "offloaded")};
  for (const Json& segment : event.at("segments")) {
    trace.segments.push_back({.phase = segment.at("phase").get<std::string>(),
                              .micro_batch = segment.at("micro_batch").get<int64_t>(),
                              .part = segment.at("part").get<std::string>(),
                              .layer = segment.at("layer").get<std::optional<int64_t>>(),
                              .points = read_points(segment.at("points"))});
  }
  for (const Json& given : field_or<Json>(event, "work")) {
    WorkSegment& segment = trace.work.emplace_back();
    read_field(given, "phase", segment.phase);
    read_field(given, "micro_batch", segment.micro_batch);
    read_field(given, "stage", segment.stage);
    for (const Json& row : given.at("operations"))
      segment.operations.push_back(read_operation(row));
  }
  return trace;
}

/// Empty if there is none.
std::string obstacle_to(const Emulation& emulation, const TrainingPoint& point) {
  if (point.new_tokens <= kMostEmulatedTokens) return emulation.obstacle;
  return fmt::format("more than {} new tokens would take too long", kMostEmulatedTokens);
}

}  // namespace

void predict(WorkerClient& worker, const Suite& suite, const std::optional<Emulation>& emulation,
             Attempt& attempt) {
  const TrainingPoint point(attempt.trial.parameters);
  std::string obstacle = emulation ? obstacle_to(*emulation, point) : "";
  const bool is_emulated = emulation && obstacle.empty();
  // DeepSpeed's engine does not run on fake tensors, so the emulator searches without a bracket.
  const bool is_traced = !is_emulated || !point.layout || !point.layout->is_deepspeed();
  Json request = trial_request("trace", suite, attempt.trial);
  // A search tries a batch of 1 whatever is predicted, so only `fit` spends a trace on it.
  request["batches"] = suite.traits().predicts ? Json{1, 2, 3} : Json{2, 3};
  if (suite.traits().ranks_plans && !point.batch) request["batches"] = Json{2, 3};
  if (!is_traced) request["batches"] = Json::array();
  std::optional<DeviceModel> gpu;
  const Settings settings = settings_for(suite, attempt.trial);
  if (!settings.gpu.empty()) {
    gpu = target_gpu(settings);
    request["gpu"] = {{"bf16", gpu->has_bf16}};
  }
  std::optional<Notice> untimed = why_not_timed(attempt.trial);

  Json subject;
  std::vector<Trace> traces;
  std::vector<Trace> singles;
  const auto listen = [&](const Json& event) {
    if (event.at("event") == "subject") subject = event;
    if (event.at("event") != "trace") return Json();
    if (field_or<int64_t>(event, "fold") > 1) {
      if (is_emulated)
        obstacle = "its layers loop over the context in Python, which would take minutes";
      untimed = {NoticeCode::no_predicted_time,
                 "no time is predicted for a model that loops over its context in Python"};
    }
    if (event.at("batch") == 1) {
      singles.insert(singles.end(), 2, read_trace(event));
    } else {
      traces.push_back(read_trace(event));
    }
    return Json();
  };
  worker.ask(request, listen, attempt);
  if (attempt.outcome != Outcome::ok) return;

  const auto layers = field_or<int64_t>(subject, "layers");
  const auto lead = field_or<int64_t>(subject, "lead_layers", 1);
  Forecast forecast{.is_emulated = is_emulated && obstacle.empty()};
  if (is_traced) {
    forecast.phases = extrapolate(traces, layers, lead);
    forecast.block_bytes_per_sample = largest_block_per_sample(traces[0], traces[1]);
    forecast.offloaded = extrapolate_offloaded(traces, layers);
  }
  if (!singles.empty()) forecast.single = extrapolate(singles, layers, lead).at(0);
  read_field(subject, "parameter_count", forecast.parameter_count);
  read_field(subject, "trainable_parameter_count", forecast.trainable_parameter_count);
  const auto ranks = static_cast<uint64_t>(point.devices);
  if (!point.on_gpu()) {
    allow_for_cpu(forecast, gpu ? gpu->memory : usable_memory().value_or(Bytes{UINT64_MAX}),
                  field_or<Bytes>(subject, "process_bytes"), ranks, suite.settings);
  } else {
    const Bytes memory = gpu ? gpu->memory : field_or<Bytes>(subject, "capacity_bytes");
    allow_for_gpu(forecast, memory, ranks, suite.settings);
    allow_for_allocator(forecast, attempt.trial.parameters.get("allocator"));
  }
  attempt.forecast = std::move(forecast);
  attempt.warnings = warnings_in(subject);
  if (const auto inputs = field_or<std::string>(subject, "inputs"); !inputs.empty()) {
    attempt.settings.set("architecture", field_or<std::string>(subject, "architecture"));
    attempt.settings.set("inputs", inputs);
  }
  if (!obstacle.empty()) attempt.warnings.push_back(not_emulated(obstacle));
  if (gpu) attempt.hardware = gpu->name;
  if (!suite.traits().predicts || !(gpu || point.on_gpu())) return;
  if (untimed) {
    attempt.warnings.push_back(*untimed);
  } else if (is_traced && !traces[0].work.empty()) {
    attempt.record = record_of(traces, layers, point, field_or<double>(subject, "gradient_bytes"));
    read_field(subject, "gpu_name", attempt.record->gpu);
  }
}

}  // namespace trainmark
