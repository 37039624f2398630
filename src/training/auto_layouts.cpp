// The part of training/rules.h that chooses the layouts of `--parallel auto`.
#include <algorithm>

#include "training/rules.h"
#include "training/speeds.h"

namespace trainmark {
namespace {

/// Under `auto`, a sequence is split only where each device keeps this many of its tokens.
constexpr int64_t kLeastTokensOfPart = 4096;

/// The largest degree up to `most` that can work in `layout`, if there is one.
std::optional<Layout> widest(Layout layout, int64_t Layout::*degree, int64_t most,
                             TrainingPoint point, const Target& target) {
  for (layout.*degree = std::min({most, point.devices, kLargestDegree}); layout.*degree > 1;
       --(layout.*degree)) {
    point.layout = layout;
    if (!why_unsupported(point, target)) return layout;
  }
  return std::nullopt;
}

/// At most one layout each with hsdp, a pipeline, context parallelism and expert parallelism, and
/// only where it is known to suit the point.
std::vector<std::optional<Layout>> special_layouts(const TrainingPoint& point,
                                                   const Target& target) {
  const ModelFacts& model = target.model;
  const Layout sharded{.shard = Layout::kRest};
  // With fewer than two micro-batches for each stage, a pipeline's devices mostly wait.
  const int64_t stages = model.has_tp_plan == true ? point.accumulate / 2 : 0;
  const int64_t parts = model.splits_context == true ? point.seq / kLeastTokensOfPart : 0;
  const std::optional<Layout> pipeline = widest({}, &Layout::pipeline, stages, point, target);
  return {
      widest({.replicate = Layout::kRest}, &Layout::shard, kUsualNodeDevices, point, target),
      pipeline ? pipeline : widest(sharded, &Layout::pipeline, stages, point, target),
      widest(sharded, &Layout::context, std::min(parts, kUsualNodeDevices), point, target),
      widest(sharded, &Layout::expert, std::min(model.experts.value_or(0), kUsualNodeDevices),
             point, target),
  };
}

}  // namespace

std::vector<Layout> valid_layouts(TrainingPoint point, const Target& target) {
  if (point.offload == "optimizer") return {{.replicate = Layout::kRest, .zero_stage = 2}};
  Layout plainest;
  if (point.devices > 1) plainest = {.replicate = Layout::kRest};
  if (point.offload == "all") plainest = {.shard = Layout::kRest};
  if (point.devices <= 1) return {plainest};
  std::vector<Layout> layouts;
  const auto consider = [&](const Layout& layout) {
    point.layout = layout;
    if (!why_unsupported(point, target)) layouts.push_back(layout);
  };
  consider({.replicate = Layout::kRest});
  consider({.shard = Layout::kRest});
  // A plan that is not known to exist is not tried unasked.
  const int64_t most =
      target.model.has_tp_plan == true ? std::min(point.devices, kLargestDegree) : 1;
  for (int64_t tensor = 2; tensor <= most; ++tensor) {
    consider({.replicate = Layout::kRest, .tensor = tensor});
    consider({.shard = Layout::kRest, .tensor = tensor});
    consider({.tensor = tensor});
  }
  for (const std::optional<Layout>& layout : special_layouts(point, target)) {
    if (layout) layouts.push_back(*layout);
  }
  if (layouts.empty()) layouts.push_back(plainest);
  return layouts;
}

}  // namespace trainmark
