#include "training/point.h"

#include <algorithm>

#include "base/units.h"
#include "training/axes.h"

namespace trainmark {
namespace {

/// For an axis whose default is the same everywhere.
std::string value_or_default(const Properties& parameters, std::string_view axis) {
  return parameters.get(axis, find_axis(axis)->fallback);
}

std::optional<Layout> layout_in(const Properties& parameters) {
  const std::string name = value_or_default(parameters, "parallel");
  return name == "auto" ? std::nullopt : std::optional(parse_layout(name));
}

}  // namespace

TrainingPoint::TrainingPoint(const Properties& parameters)
    : device(parameters.get("device")),
      infers(value_or_default(parameters, "mode") == "infer"),
      seq(count_of(parameters, "seq", 0)),
      method(value_or_default(parameters, "method")),
      precision(parameters.get("precision")),
      checkpointing(value_or_default(parameters, "checkpointing") != "off"),
      optimizer(value_or_default(parameters, "optimizer")),
      chunks_loss(value_or_default(parameters, "loss") == "chunked"),
      offload(value_or_default(parameters, "offload")),
      attention(parameters.get("attention")),
      accumulate(count_of(parameters, "accumulate")),
      new_tokens(count_of(parameters, "new-tokens", 0)),
      runtime(value_or_default(parameters, "runtime")),
      compiles(value_or_default(parameters, "compile") != "off"),
      devices(count_of(parameters, "devices")),
      layout(layout_in(parameters)),
      batch(parse_integer(parameters.get("batch"))),
      real_weights(parameters.get("weights") == "real") {}

int64_t TrainingPoint::replicas() const {
  return std::max<int64_t>(1, devices / layout.value_or(Layout()).devices_per_replica());
}

double TrainingPoint::samples_per_step() const {
  return static_cast<double>(batch.value_or(1)) * static_cast<double>(accumulate) *
         static_cast<double>(replicas());
}

std::optional<double> global_batch_of(const Trial& trial) {
  if (!trial.is_model()) return std::nullopt;
  const TrainingPoint point(trial.parameters);
  return point.batch && point.layout ? std::optional(point.samples_per_step()) : std::nullopt;
}

int64_t replicas_of(const Trial& trial) {
  if (trial.is_model()) return TrainingPoint(trial.parameters).replicas();
  return std::max<int64_t>(1, count_of(trial.parameters, "devices", trial.replicas));
}

}  // namespace trainmark
