#pragma once

#include <optional>
#include <string>

#include "core/trial.h"
#include "training/layout.h"

namespace trainmark {

/// The parameters of a model's trial that C++ itself reasons about, typed. An axis that only the
/// worker acts on needs no field here.
struct TrainingPoint {
  /// An axis that is absent has its default. Throws InputError for a layout that does not exist.
  explicit TrainingPoint(const Properties& parameters);

  std::string device;  ///< "cpu", "cuda", or empty for whichever the machine has.
  bool infers;
  int64_t seq;  ///< 0 for a model without tokens.
  std::string method;
  std::string precision;  ///< Empty, like `attention`, where it is not yet resolved.
  bool checkpointing;
  std::string optimizer;
  bool chunks_loss;
  std::string offload;
  std::string attention;
  int64_t accumulate;
  int64_t new_tokens;  ///< 0 unless it generates.
  std::string runtime;
  bool compiles;
  int64_t devices;
  std::optional<Layout> layout;  ///< Empty for "auto".
  std::optional<int64_t> batch;  ///< Empty for "auto".
  bool real_weights;

  [[nodiscard]] bool on_gpu() const { return device == "cuda"; }
  /// Another runtime than PyTorch runs it, from a file that the model is exported to.
  [[nodiscard]] bool is_exported() const { return runtime != "torch"; }
  [[nodiscard]] bool is_quantised() const { return method == "qlora" || method == "gptq-lora"; }

  /// Mixed precision keeps its weights in fp32. So does a precision that is not yet resolved.
  [[nodiscard]] bool has_fp32_weights() const {
    return precision.ends_with("32") || precision.ends_with("-mixed") || precision.empty();
  }

  /// The data-parallel replicas: devices that work on one batch count once.
  [[nodiscard]] int64_t replicas() const;

  /// Over all replicas and micro-batches, at a batch that is given.
  [[nodiscard]] double samples_per_step() const;
};

/// The samples of a step, for a model's trial whose batch and layout are known.
[[nodiscard]] std::optional<double> global_batch_of(const Trial& trial);

/// The data-parallel replicas of any trial. A command's are its devices, or else its processes.
[[nodiscard]] int64_t replicas_of(const Trial& trial);

}  // namespace trainmark
