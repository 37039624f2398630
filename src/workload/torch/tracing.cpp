#include "workload/torch/tracing.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "predict/extrapolation.h"
#include "probe/host.h"

namespace trainmark {
namespace {

// The reserve. docs/fit.md says what each figure rests on.
constexpr Bytes kGpuContext = mebibytes(768);
constexpr Bytes kGpuWorkspaces = mebibytes(256);
constexpr Bytes kGpuCommunication = mebibytes(1024);
constexpr double kGpuFragmentation = 0.05;
constexpr Bytes kCpuBuffers = mebibytes(64);
constexpr double kCpuFragmentation = 0.25;

Trace read_trace(const Json& event) {
  Trace trace{.layers = field_or<int64_t>(event, "layers"),
              .batch = event.at("batch").get<int64_t>()};
  for (const Json& segment : event.at("segments")) {
    trace.segments.push_back({.phase = segment.at("phase").get<std::string>(),
                              .micro_batch = segment.at("micro_batch").get<int64_t>(),
                              .part = segment.at("part").get<std::string>(),
                              .layer = segment.at("layer").get<std::optional<int64_t>>(),
                              .points = segment.at("points").get<std::vector<TracePoint>>()});
  }
  return trace;
}

void allow_for_cpu(Forecast& forecast, Bytes process, uint64_t ranks, const Settings& settings) {
  const Bytes share{usable_memory().value_or(Bytes{UINT64_MAX}).count / ranks};
  forecast.capacity = std::min(share, settings.memory_limit.value_or(share));
  forecast.fixed_reserve = {process.count + kCpuBuffers.count};
  forecast.reserve_share = kCpuFragmentation;
}

void allow_for_gpu(Forecast& forecast, Bytes memory, uint64_t ranks, const Settings& settings) {
  const uint64_t outside = kGpuContext.count + (ranks > 1 ? kGpuCommunication.count : 0);
  // A limit binds PyTorch's allocator, and the context lies outside that.
  const bool limited =
      settings.memory_limit && settings.memory_limit->count + outside < memory.count;
  forecast.capacity = limited ? *settings.memory_limit : memory;
  forecast.fixed_reserve = {kGpuWorkspaces.count + (limited ? 0 : outside)};
  forecast.reserve_share = kGpuFragmentation;
}

}  // namespace

DeviceModel target_gpu(std::string_view name) {
  const std::string text = lowercase(trim(name));
  const size_t unit = text.find_first_not_of("0123456789. ");
  const bool is_size = unit != 0 && unit != std::string::npos &&
                       (text.substr(unit) == "gib" || text.substr(unit) == "gb");
  if (is_size) {
    return {.name = std::string(trim(name)), .memory = read_size("--gpu", name), .has_bf16 = true};
  }
  try {
    return choose_device_model(name);
  } catch (const InputError& error) {
    throw InputError(error.what(), error.hint() + " (or give its memory: --gpu 48GiB)");
  }
}

void predict(WorkerClient& worker, const Suite& suite, Attempt& attempt) {
  Json request = trial_request("trace", suite, attempt.trial);
  // A search tries a batch of 1 whatever is predicted, so only `fit` spends a trace on it.
  request["batches"] = suite.kind == SuiteKind::fit ? Json{1, 2, 3} : Json{2, 3};
  std::optional<DeviceModel> gpu;
  if (!suite.settings.gpu.empty()) {
    gpu = target_gpu(suite.settings.gpu);
    request["gpu"] = {{"bf16", gpu->has_bf16}};
  }

  Json subject;
  std::vector<Trace> traces;
  std::vector<Trace> singles;
  const auto listen = [&](const Json& event) {
    if (event.at("event") == "subject") subject = event;
    if (event.at("event") != "trace") return Json();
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
  Forecast forecast{.phases = extrapolate(traces, layers)};
  if (!singles.empty()) forecast.single = extrapolate(singles, layers).at(0);
  read_field(subject, "parameter_count", forecast.parameter_count);
  read_field(subject, "trainable_parameter_count", forecast.trainable_parameter_count);
  const auto ranks = static_cast<uint64_t>(count_of(attempt.trial.parameters, "devices"));
  if (request.at("device") == "cpu") {
    allow_for_cpu(forecast, field_or<Bytes>(subject, "process_bytes"), ranks, suite.settings);
  } else {
    const Bytes memory = gpu ? gpu->memory : field_or<Bytes>(subject, "capacity_bytes");
    allow_for_gpu(forecast, memory, ranks, suite.settings);
  }
  attempt.forecast = std::move(forecast);
  read_field(subject, "warnings", attempt.warnings);
  if (gpu) attempt.hardware = gpu->name;
}

}  // namespace trainmark
