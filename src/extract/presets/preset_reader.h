#pragma once

#include <map>
#include <string>
#include <vector>

#include "extract/general/general_reader.h"
#include "extract/lines/excerpt.h"
#include "extract/lines/stream.h"
#include "extract/presets/mlperf_events.h"
#include "extract/presets/preset.h"
#include "extract/presets/speed_track.h"
#include "extract/reading.h"

namespace trainmark {

/// Reads one attempt's speed and loss with the first of the presets that knows its lines.
class PresetReader {
 public:
  explicit PresetReader(const std::vector<Preset>& presets, bool keep_values = false);

  /// For each watcher, the literals of the lines that `see` must be shown.
  [[nodiscard]] std::vector<std::vector<std::string>> literals() const;

  /// True if the line told of a new step.
  bool see(Stream stream, size_t number, std::string_view line);
  /// Whether the counter of steps has gone back since the last call.
  bool take_restart(Stream stream) { return general_.take_restart(stream); }

  /// The speed, the loss and what else the preset gives; nothing without presets. Call once.
  [[nodiscard]] std::vector<Reading> read(const MetricPlan& plan,
                                          const PerStream<Excerpt>& excerpts);

 private:
  struct LossTrack {
    Losses losses;
    MatchedLine matched;
  };
  /// One pattern of a preset, and what it has found; or one of the readers that need none.
  struct Watcher {
    enum class Task { detect, speed, pause, loss, mlperf, general };

    Task task;
    const Preset* preset = nullptr;
    const Pattern* pattern = nullptr;
    const SpeedLine* speed = nullptr;
    bool has_matched = false;
    PerStream<std::map<std::string, SpeedTrack, std::less<>>> tracks{};  ///< By progress bar.
    PerStream<LossTrack> losses{};

    bool add_speed(Stream stream, std::string_view line);
    bool add_loss(Stream stream, std::string_view line);
    /// Of the stream and the bar that ran longest; null if there is no sample.
    [[nodiscard]] SpeedTrack* main_track();
    [[nodiscard]] LossTrack& main_losses();
  };
  struct Found {
    std::optional<Speed> speed;
    const Preset* preset = nullptr;
    const StepTable* table = nullptr;  ///< Where the general reader found it.
    TableSpeed doubt;
  };

  [[nodiscard]] bool is_detected(const Preset* preset) const;
  [[nodiscard]] std::optional<Speed> speed_by_patterns(const Preset& preset);
  [[nodiscard]] Found find_speed();
  [[nodiscard]] std::optional<Losses> losses_by_patterns(const Preset* preset);
  [[nodiscard]] Reading find_loss(const MetricPlan& plan, const Found& found);

  const std::vector<Preset>& presets_;
  std::vector<Watcher> watchers_;
  MlperfEvents mlperf_;
  GeneralReader general_;
};

}  // namespace trainmark
