#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

namespace trainmark {

/// How a model lies on its devices, as the degree of each kind of parallelism. A degree of 0 means
/// that the layout has no such part.
///
/// A name gives some degrees and leaves one to the device count: "fsdp+tp2" is tensor 2 and shard
/// kRest, which on 8 devices is shard 4. "hsdp4" is shard 4 and replicate kRest. The degrees
/// multiply to the devices.
struct Layout {
  static constexpr int64_t kRest = -1;

  int64_t replicate = 0;   ///< Copies of the model, which average their gradients.
  int64_t shard = 0;       ///< Replicas that each keep a slice of the weights.
  int64_t pipeline = 0;    ///< Stages, each with some of the layers.
  int64_t context = 0;     ///< Devices that each work on a part of every sequence.
  int64_t expert = 0;      ///< Replicas that each keep some of the experts.
  int64_t tensor = 0;      ///< Devices that split every layer, and work on one batch.
  int64_t zero_stage = 0;  ///< What DeepSpeed shards among the replicas, from 1 to 3.

  /// Whether it has a part that takes the remaining devices.
  [[nodiscard]] bool is_data_parallel() const { return replicate != 0 || shard != 0; }
  [[nodiscard]] bool is_deepspeed() const { return zero_stage > 0; }
  /// Whether a device may hold less than the whole model.
  [[nodiscard]] bool shards_weights() const {
    return cuts_matrices() || pipeline > 0 || zero_stage == 3;
  }
  /// Whether the optimizer gets PyTorch's distributed tensors in place of whole matrices.
  [[nodiscard]] bool cuts_matrices() const {
    return shard != 0 || tensor > 0 || context > 0 || expert > 0 ||
           (pipeline > 0 && replicate != 0);
  }

  /// How many devices work on one batch.
  [[nodiscard]] int64_t devices_per_replica() const;

  /// The product of the degrees that the name gives.
  [[nodiscard]] int64_t named_devices() const;

  /// The same layout with kRest worked out.
  [[nodiscard]] Layout on(int64_t devices) const;

  /// Its one spelling as a value of --parallel.
  [[nodiscard]] std::string name() const;
};

constexpr int64_t kLargestDegree = 1024;

/// Throws InputError, with a suggestion, for a wrong name.
[[nodiscard]] Layout parse_layout(std::string_view text);

/// A name for each kind of layout, with a degree of 2 where it takes one.
[[nodiscard]] std::vector<std::string> example_layouts();

/// The degrees, as the worker is told them.
void to_json(Json& json, const Layout& layout);

}  // namespace trainmark
