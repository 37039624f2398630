#pragma once

#include "workload/script/script_profile.h"
#include "workload/script/training_record.h"
#include "workload/step_session.h"

namespace trainmark {

/// Measures one training of a script from the observer's events.
class ScriptSession {
 public:
  /// The context and the attempt must outlive it. It forgets the attempt's earlier steps.
  ScriptSession(const AttemptContext& context, Attempt& attempt);

  [[nodiscard]] TrainingRecord& record() { return record_; }

  /// Takes the steps that have become whole. True once there are enough, and the loss is at its
  /// target if it has one.
  bool has_enough();

  /// The step at which all ranks can still halt together.
  [[nodiscard]] int64_t first_safe_halt() const;

  /// For an attempt that has the outcome of its process: corrects that by what the steps showed,
  /// and if it is still `ok`, adds the metrics, warnings and advice.
  void conclude(Telemetry telemetry);

  /// Whether its steps may be far slower than its device should be, which a record would tell.
  [[nodiscard]] bool is_worth_recording() const;

  /// After `conclude`: warns if they are.
  void compare_with_prediction(const StepRecord& recorded);

 private:
  [[nodiscard]] bool awaits_target() const;
  /// False if the attempt has failed, as the loss never got there.
  bool conclude_target();
  void begin_measuring(const JointStep& first);
  void warn_of_limits(const ScriptProfile& profile);
  void add_metrics(const ScriptProfile& profile);

  const AttemptContext& context_;
  Attempt& attempt_;
  TrainingRecord record_;
  std::optional<StepSession> steps_;
  std::vector<JointStep> joint_steps_;  ///< One for each of the attempt's steps.
  std::optional<Seconds> startup_;
  size_t not_finite_in_a_row_ = 0;
  bool has_enough_ = false;
};

}  // namespace trainmark
