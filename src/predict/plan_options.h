#pragma once

#include <map>
#include <set>

#include "predict/predicted_speed.h"

namespace trainmark {

/// One way to run the training, priced from the record of its layout.
struct PlanOption {
  Trial trial;            ///< With its batch and accumulation.
  Attempt trace;          ///< The record and the forecast, resized for this GPU and count.
  double step = 0;        ///< Seconds.
  double ideal_step = 0;  ///< The step without communication, and in one micro-batch.

  [[nodiscard]] int64_t devices() const { return count_of(trial.parameters, "devices"); }
  [[nodiscard]] bool can_gain(double factor) const { return step > factor * ideal_step; }
};

/// The steps of the whole training.
[[nodiscard]] double steps_of(const Suite& suite, const Trial& trial);

/// The fastest way to train on each count of one GPU.
///
/// A layout with one way of checkpointing is traced once, at its largest count, and that serves
/// every GPU, count and batch. Traces that cannot win are not asked for: a layout whose share of
/// the weights alone is too large, any other where a plan has little left to gain, and
/// splits of a layer or a sequence where plain data parallelism has an answer.
class PlanOptions {
 public:
  explicit PlanOptions(const Suite& suite);

  /// Takes a trace that `next_trace` asked for.
  void add_trace(const Attempt& attempt);
  /// Rules out a trial that `fastest` gave, and the same with any larger batch.
  void rule_out(const Trial& trial);

  /// Nothing once `fastest` has all that it needs.
  [[nodiscard]] std::optional<Trial> next_trace() const;

  /// One for each count at which something may fit, the fewest devices first.
  [[nodiscard]] std::vector<PlanOption> fastest(const std::string& gpu) const;

  /// For a GPU on which nothing fits: the option whose memory comes closest, if any was traced.
  [[nodiscard]] std::optional<PlanOption> closest(const std::string& gpu) const;

  /// For a GPU without even that: a trial that cannot work, or a trace that failed.
  [[nodiscard]] Attempt obstacle(const std::string& gpu) const;

  [[nodiscard]] const std::vector<std::string>& gpus() const { return gpus_; }

 private:
  struct GpuCandidates {
    DeviceModel device;
    std::optional<Speeds> speeds;
    std::map<int64_t, std::vector<const Trial*>> candidates;  ///< By their devices.
  };

  [[nodiscard]] const Attempt* trace_of(const Trial& candidate) const;
  [[nodiscard]] Trial trial_to_trace(const Trial& candidate) const;
  [[nodiscard]] bool may_hold_weights(const Trial& candidate) const;
  [[nodiscard]] std::vector<int64_t> batches_of(const Trial& candidate) const;
  [[nodiscard]] std::optional<PlanOption> adapted(const Trial& candidate) const;
  [[nodiscard]] std::optional<PlanOption> fastest_batch(const Trial& candidate) const;
  [[nodiscard]] std::optional<PlanOption> fastest_of(const std::vector<const Trial*>& some) const;
  [[nodiscard]] const Trial* untraced_among(std::vector<const Trial*> some, bool splits) const;

  const Suite* suite_;
  int64_t global_batch_;
  std::vector<std::string> gpus_;
  std::map<std::string, GpuCandidates> targets_;
  std::map<std::string, Attempt> traces_;
  std::map<size_t, int64_t> too_large_;  ///< The smallest batch of a candidate that is ruled out.
};

}  // namespace trainmark
