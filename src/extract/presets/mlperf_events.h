#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "extract/speed/speed.h"

namespace trainmark {

/// Follows the standard events of an MLPerf log, whose times and counts give the rate of all
/// devices, whatever else the submitter prints.
class MlperfEvents {
 public:
  [[nodiscard]] static std::vector<std::string> literals();

  /// True if the line ended a block of training.
  bool see(std::string_view line);

  /// The speed that the log prints, unless the events contradict it; else that of the events.
  [[nodiscard]] std::optional<Speed> choose_speed(std::optional<Speed> printed) const;

  /// From run_start to a run_stop with the status "success". Empty if the run has not stopped.
  [[nodiscard]] std::optional<Reading> time_to_target(const MetricPlan& plan) const;

 private:
  struct Event {
    double seconds = 0;  ///< Without the time of evaluation so far.
    std::optional<double> samples;
    std::optional<double> step;
    std::optional<double> epoch;
    std::optional<double> epoch_count;
  };
  struct Span {
    Event start;
    Event stop;
  };
  /// Blocks or epochs.
  struct Spans {
    std::optional<Event> open;
    std::vector<Span> closed;
    std::string line;
  };

  void note_run(std::string_view key, const Json& metadata, double seconds, std::string_view line);
  [[nodiscard]] std::optional<double> samples_of_block(size_t number) const;
  [[nodiscard]] std::optional<double> samples_of_epoch() const;
  [[nodiscard]] std::optional<Speed> speed() const;

  std::string benchmark_;
  std::optional<double> global_batch_;
  std::optional<double> train_samples_;
  std::optional<double> run_start_;
  std::optional<double> run_stop_;
  std::string status_;
  std::string stop_line_;
  std::optional<double> evaluation_start_;
  double evaluation_seconds_ = 0;
  Spans blocks_;
  Spans epochs_;
};

}  // namespace trainmark
