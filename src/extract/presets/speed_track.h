#pragma once

#include <array>
#include <optional>

#include "extract/presets/preset.h"
#include "extract/speed/intervals.h"
#include "extract/speed/speed.h"

namespace trainmark {

/// The latest line that a pattern matched, to show where a metric comes from.
class MatchedLine {
 public:
  /// `number` is the part of the line that was read.
  void keep(std::string_view line, std::string_view number);
  [[nodiscard]] std::string source() const;

 private:
  std::string line_;
  size_t start_ = 0;
  size_t end_ = 0;
};

/// The step times behind one kind of speed line in one stream. For a rate, a step is one token or
/// sample.
class SpeedTrack {
 public:
  /// Takes the latest match of the line's pattern, in `text`. False if it told nothing new: it is a
  /// redrawn bar, or another rank's report of the same step.
  bool add(const SpeedLine& line, std::string_view text);
  /// The clock of a running average went on for so long without training.
  void pause(double seconds) { paused_ += seconds; }

  /// Call once, after the last `add`.
  [[nodiscard]] Speed close(const SpeedLine& line);

  [[nodiscard]] size_t size() const { return printed_.size() + (latest_printed_ ? 1 : 0); }
  /// The longest time that a progress bar showed.
  [[nodiscard]] double longest_clock() const { return longest_clock_; }
  /// The rate of steps that was printed beside the rate, over the rate: the steps for a sample.
  [[nodiscard]] std::optional<double> steps_per_unit() const { return steps_per_unit_; }

 private:
  bool is_new_step(std::string_view step);

  Samples printed_;
  Samples step_seconds_;
  std::optional<double> latest_printed_;  ///< A redrawing can still replace it.
  Intervals intervals_;
  double paused_ = 0;
  std::array<size_t, 16> recent_steps_{};  ///< Hashes.
  size_t steps_seen_ = 0;
  double longest_clock_ = 0;
  std::optional<double> steps_per_unit_;
  MatchedLine matched_;
};

}  // namespace trainmark
