#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/metric.h"
#include "extract/patterns/pattern.h"

namespace trainmark {

/// One way in which a framework prints its speed. docs/logs.md lists the pattern's groups.
struct SpeedLine {
  Pattern pattern;
  bool is_rate = true;  ///< Gives `throughput`, and not `step_seconds`.
  std::string unit;
  Scope scope = Scope::global;
  bool running_average = false;
  double uncounted = 0;          ///< Leading steps that are in the counter, but not in the average.
  std::optional<Pattern> pause;  ///< Captures seconds that are in the average, but not training.
  bool whole_run = false;
  std::string warning;
};

/// What one framework's logs look like: an entry of data/presets.json, or of the user's own.
struct Preset {
  /// What reads the log besides the patterns.
  enum class Reader { none, general, bars, mlperf };

  std::vector<std::string> names;  ///< The first is shown.
  std::optional<Pattern> detect;   ///< `auto` takes the speed only from a log with such a line.
  std::optional<Pattern> ignore;   ///< Lines that are not about training.
  std::vector<SpeedLine> speeds;   ///< The first that occurs in the log counts.
  std::vector<Pattern> losses;     ///< Likewise.
  Reader reader = Reader::none;
};

/// The preset with this name, or for "auto" all of them in the order tried. Throws InputError for
/// an unknown name, and for a fault in the user's file.
[[nodiscard]] std::vector<Preset> load_presets(const std::string& name);

}  // namespace trainmark
