#pragma once

#include <array>
#include <optional>

#include "extract/presets/preset.h"
#include "extract/samples.h"

namespace trainmark {

/// The step times behind one kind of speed line in one stream. For a rate, a step is one token or
/// sample.
class SpeedTrack {
 public:
  /// Takes the latest match of the line's pattern. False if it told nothing new: it is a redrawn
  /// bar, or another rank's report of the same step.
  bool add(const SpeedLine& line);

  /// Call once, after the last `add`.
  void close();

  /// What the log printed, as a rate or in seconds: one value a step.
  [[nodiscard]] const Samples& printed() const { return printed_; }
  /// With running averages undone; empty if the log has too few of them for that.
  [[nodiscard]] const Samples& step_seconds() const { return step_seconds_; }
  /// The longest time that a progress bar showed.
  [[nodiscard]] double longest_clock() const { return longest_clock_; }

 private:
  /// How much had been done by when.
  struct Mark {
    double count = 0;
    double seconds = 0;
    double rounding = 0;  ///< How far `seconds` may be off.
  };

  bool is_new_step(std::string_view step);
  void pass(const Mark& mark);

  Samples printed_;
  Samples step_seconds_;
  std::optional<double> latest_printed_;  ///< A redrawing can still replace it.
  std::optional<Mark> start_;             ///< Of the interval that is not yet long enough.
  std::optional<Mark> latest_;
  std::optional<double> longest_rough_;  ///< The step time of the longest one that never was.
  double longest_rough_seconds_ = 0;
  std::array<size_t, 16> recent_steps_{};  ///< Hashes.
  size_t steps_seen_ = 0;
  double longest_clock_ = 0;
};

}  // namespace trainmark
