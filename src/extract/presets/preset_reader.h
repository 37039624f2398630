#pragma once

#include <map>
#include <string>
#include <vector>

#include "extract/lines/excerpt.h"
#include "extract/lines/stream.h"
#include "extract/presets/preset.h"
#include "extract/presets/speed_track.h"
#include "extract/reading.h"

namespace trainmark {

/// Reads one attempt's speed and loss with whichever of the presets knows its lines.
class PresetReader {
 public:
  explicit PresetReader(const std::vector<Preset>& presets);

  /// For each watcher, the literals of the lines that `see` must be shown.
  [[nodiscard]] std::vector<std::vector<std::string>> literals() const;

  /// True if the line told of a new step.
  bool see(Stream stream, size_t number, std::string_view line);

  /// The speed and the loss; nothing without presets. Call once.
  [[nodiscard]] std::vector<Reading> read(const MetricPlan& plan,
                                          const PerStream<Excerpt>& excerpts);

 private:
  struct Losses {
    Samples values;
    size_t not_finite = 0;
    double latest = 0;
  };
  /// One pattern of a preset, and what it has found.
  struct Watcher {
    const Preset* preset = nullptr;
    const Pattern* pattern = nullptr;
    const SpeedLine* speed = nullptr;
    bool has_matched = false;
    PerStream<std::map<std::string, SpeedTrack, std::less<>>> tracks{};  ///< By progress bar.
    PerStream<Losses> losses{};

    [[nodiscard]] bool detects() const { return preset->detect && pattern == &*preset->detect; }
    /// Of the stream and the bar that ran longest; null if there is no sample.
    [[nodiscard]] const SpeedTrack* main_track() const;
    [[nodiscard]] const Losses& main_losses() const;
  };

  [[nodiscard]] bool is_detected(const Preset* preset) const;
  [[nodiscard]] Reading read_loss(const MetricPlan& plan, const Preset* preferred) const;

  std::vector<Watcher> watchers_;
};

}  // namespace trainmark
