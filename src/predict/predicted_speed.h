#pragma once

#include "core/attempt.h"
#include "core/suite.h"
#include "predict/pricing.h"

namespace trainmark {

/// A trial's predicted step, with its range.
struct PredictedStep {
  StepTime time;
  Basis basis = Basis::measured;
  double fastest = 0;
  double slowest = 0;

  /// The metric whose value is the step's time multiplied by `factor`.
  [[nodiscard]] Metric duration(std::string_view name, std::optional<double> factor = 1) const;
  /// The metric whose value is `amount` divided by the step's time.
  [[nodiscard]] Metric rate(std::string_view name, std::optional<double> amount) const;
};

/// Nothing where the device lacks a curve, which `missing` is then set to.
[[nodiscard]] std::optional<PredictedStep> predict_step(const StepRecord& record,
                                                        const Speeds& speeds, int64_t batch,
                                                        int64_t accumulate,
                                                        std::string* missing = nullptr);

/// Gives the attempt its predicted step time and rates, and their caveats. Where the target's speed
/// is not known at all it adds nothing.
std::optional<PredictedStep> add_predicted_speed(const StepRecord& record, const Settings& settings,
                                                 Attempt& attempt);

/// What a measured step is held against: the file of --calibration, or else the table's row for
/// the GPU of this name.
[[nodiscard]] std::optional<DeviceModel> reference_device(const Settings& settings,
                                                          const std::string& gpu);

/// Whether a step is slow enough for its arithmetic to be worth recording. `flops` is one device's.
[[nodiscard]] bool may_be_far_below(const DeviceModel& device, const std::string& precision,
                                    std::optional<double> flops, double seconds);

/// A warning if the recorded step took far longer than its range on this device allows.
[[nodiscard]] std::optional<Notice> far_below_prediction(const StepRecord& record,
                                                         const DeviceModel& device, double seconds);

}  // namespace trainmark
