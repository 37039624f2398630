#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "base/units.h"

namespace trainmark {

/// A quantity that is linear in the batch size.
struct BatchLine {
  double fixed = 0;
  double per_sample = 0;

  [[nodiscard]] double at(int64_t batch) const {
    return fixed + per_sample * static_cast<double>(batch);
  }
};

/// Live tensors on the fullest device at one moment of a step, as a line in the batch.
struct PhaseForecast {
  std::string name;  ///< "forward", "backward" or "update".
  double fixed_bytes = 0;
  double bytes_per_sample = 0;
  /// Parts of `fixed_bytes`. All the rest counts as activations.
  double weight_bytes = 0;
  double gradient_bytes = 0;
  double optimizer_bytes = 0;
  /// Two parts of the activations; older runs lack them.
  std::optional<BatchLine> logits;
  std::optional<BatchLine> saved;

  [[nodiscard]] double at(int64_t batch) const {
    return fixed_bytes + bytes_per_sample * static_cast<double>(batch);
  }
};

/// How one batch fared on the emulated GPU.
struct BatchVerdict {
  int64_t batch = 0;
  bool fits = false;
  /// The allocator's peaks; or what it held when it ran out.
  Bytes allocated;
  Bytes reserved;
  int64_t steps = 0;           ///< Begun, until the allocator settled or ran out.
  int64_t flushes = 0;         ///< Of the allocator's cache, in the last step.
  int64_t invented_reads = 0;  ///< The most in one step.
  bool convolves = false;
  std::optional<Bytes> offloaded;  ///< Tensors in the host's memory, if the trial offloads.
  // Only of a script.
  Bytes held;                ///< Allocated between two steps.
  double largest_input = 0;  ///< The values in its loader's largest batch; 0 without a loader.
  bool is_uniform = false;   ///< All batches that it read had one shape.
  std::string where;         ///< It ran out: "in an evaluation, at train.py:40".
};

/// Predicted memory of a trial at any batch size.
struct Forecast {
  /// The moments that are the peak at some batch size. None for a trial that only the emulator
  /// runs.
  std::vector<PhaseForecast> phases;
  Bytes capacity;            ///< Of one device, or the limit.
  Bytes fixed_reserve;       ///< For a GPU's context and workspaces, or a process's libraries.
  double reserve_share = 0;  ///< Of the peak, for fragmentation.
  int64_t parameter_count = 0;
  int64_t trainable_parameter_count = 0;
  /// The peak of a batch of 1, where that was traced. It can lie a few percent off the lines, since
  /// one sample is reshaped without a copy.
  std::optional<PhaseForecast> single;
  /// The largest tensor that grows with the batch, for one sample.
  double block_bytes_per_sample = 0;
  double block_share = 0;  ///< Of that tensor, for a GPU's fragmentation.
  Bytes outside;           ///< The part of `fixed_reserve` that PyTorch's allocator cannot have.
  /// The emulator decides what fits, through `verdicts`. The functions below then only suggest
  /// which batches to emulate.
  bool is_emulated = false;
  std::vector<BatchVerdict> verdicts;
  std::optional<Bytes> offloaded;  ///< By the trace: a GPU's tensors that lie in the host's memory.

  /// The moment with the most live tensors.
  [[nodiscard]] PhaseForecast fullest(int64_t batch) const;
  /// Live tensors at the peak: the most over all phases.
  [[nodiscard]] Bytes peak(int64_t batch) const;
  [[nodiscard]] Bytes reserve(int64_t batch) const;
  /// The peak and the reserve for context and fragmentation: what is held against `capacity`.
  [[nodiscard]] Bytes needed(int64_t batch) const;
  [[nodiscard]] bool fits(int64_t batch) const { return needed(batch) <= capacity; }
  /// The largest batch whose `needed` is within the capacity; 0 if none.
  [[nodiscard]] int64_t largest_batch() const;
};

void to_json(Json& json, const BatchVerdict& value);
void from_json(const Json& json, BatchVerdict& value);
void to_json(Json& json, const Forecast& value);
void from_json(const Json& json, Forecast& value);

}  // namespace trainmark
