#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/step_record.h"

namespace trainmark {

/// Live bytes at one moment: of weights, gradients, optimizer state, temporaries, logits, and what
/// is saved for the backward pass.
using TracePoint = std::array<double, 6>;

/// The moments of one stretch of a step, in order.
struct TraceSegment {
  std::string phase;
  int64_t micro_batch = 0;
  std::string part;
  std::optional<int64_t> layer;
  std::vector<TracePoint> points;
};

/// The operations of one stretch of a step, in order.
struct WorkSegment {
  std::string phase;
  int64_t micro_batch = 0;
  int64_t stage = 0;
  std::vector<Operation> operations;
};

/// One step of a model that has `layers` layers.
struct Trace {
  int64_t layers = 0;
  int64_t batch = 0;
  std::vector<TraceSegment> segments;
  std::vector<double> sizes;        ///< Of the tensors that it allocates, each once.
  std::optional<double> offloaded;  ///< The most bytes in the host's memory, if it offloads.
  std::vector<WorkSegment> work;
};

/// The lines that are the peak at some batch, for a model of `layers` layers. `traces` are two
/// batches of the whole model, or the same two of a short model and then of a longer one. One
/// batch given twice gives one level line. The first `lead` layers are unlike the rest.
///
/// Memory at any one moment is linear in the batch, in the depth and in the layer's index. The peak
/// is not, since it moves from moment to moment, so each moment is extrapolated by itself.
[[nodiscard]] std::vector<PhaseForecast> extrapolate(const std::vector<Trace>& traces,
                                                     int64_t layers, int64_t lead = 1);

/// What a model of `layers` layers offloads, from the same traces. That does not depend on the
/// batch.
[[nodiscard]] std::optional<Bytes> extrapolate_offloaded(const std::vector<Trace>& traces,
                                                         int64_t layers);

/// The bytes for one sample of the largest tensor that grows with the batch: the largest size that
/// only one of the traces has. In the other it may by chance be as large as a weight.
[[nodiscard]] double largest_block_per_sample(const Trace& smaller, const Trace& larger);

}  // namespace trainmark
