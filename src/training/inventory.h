#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "core/properties.h"

namespace trainmark {

/// What the worker read from a model's config. Unknown is empty.
struct ModelFacts {
  std::string id;
  std::string config;  ///< JSON text.
  std::string task;
  bool has_tokens = true;
  std::optional<int64_t> max_context;
  bool is_rotary = false;               ///< Then a longer context runs too.
  std::optional<int64_t> media_tokens;  ///< That one image and one clip take of the context.
  bool has_images = false;
  std::optional<int64_t> image_size;  ///< Empty for an image that is not square.
  std::optional<double> audio_seconds;
  std::string attention;
  std::optional<int64_t> layers;
  std::optional<int64_t> heads;
  std::optional<int64_t> kv_heads;
  std::optional<bool> has_tp_plan;
  std::optional<int64_t> experts;  ///< In a layer, of those that can be split; 0 if none.
  std::optional<bool> splits_context;
};

struct GpuFacts {
  std::string name;
  std::string uuid;
  Bytes memory_bytes;
};

/// What the user's Python says of itself, of the machine and of the models asked about.
struct Inventory {
  /// False where the trials run elsewhere, so that nothing is known of packages and devices.
  bool is_local = true;
  Properties versions;  ///< Installed packages only.
  std::vector<GpuFacts> gpus;
  /// Why this PyTorch cannot use the GPUs that are here, and the cure; else empty.
  std::string gpu_fault;
  std::string gpu_cure;
  bool bf16 = false;
  int64_t threads = 0;
  std::vector<ModelFacts> models;  ///< In the order asked.
};

/// One of the models asked about cannot be had, on this machine or on any other.
class ModelError : public InputError {
 public:
  ModelError(const std::string& cause, std::string hint, std::string id)
      : InputError(cause, std::move(hint)), id_(std::move(id)) {}

  [[nodiscard]] const std::string& id() const { return id_; }

 private:
  std::string id_;
};

}  // namespace trainmark
