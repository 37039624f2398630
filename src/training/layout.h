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
/// kRest, which on 8 devices is shard 4.
struct Layout {
  static constexpr int64_t kRest = -1;

  int64_t replicate = 0;   ///< Copies of the model, which average their gradients.
  int64_t shard = 0;       ///< Replicas that each keep a slice of the weights.
  int64_t tensor = 0;      ///< Devices that split every layer, and work on one batch.
  int64_t zero_stage = 0;  ///< What DeepSpeed shards among the replicas, from 1 to 3.

  [[nodiscard]] bool is_data_parallel() const { return replicate != 0 || shard != 0; }
  [[nodiscard]] bool is_deepspeed() const { return zero_stage > 0; }
  [[nodiscard]] bool shards_weights() const { return tensor > 0 || shard != 0 || zero_stage == 3; }

  /// How many devices work on one batch.
  [[nodiscard]] int64_t devices_per_replica() const;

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
