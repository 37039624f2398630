#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "extract/general/table_keeper.h"
#include "extract/general/table_speed.h"
#include "extract/lines/stream.h"

namespace trainmark {

/// Reads the log of any training program by its general form: a line or a progress bar that recurs,
/// with a counter, a loss, and a rate, a duration or a timestamp.
///
///     line ─fields→ numbers with their words ─meaning→ LineRecord ─TableKeeper→ StepTable
///     ─speed_of→ Speed
///
/// This class then chooses among the tables.
class GeneralReader {
 public:
  struct Choice {
    TableSpeed found;                  ///< Without a speed, it may say why.
    const StepTable* table = nullptr;  ///< Where there is a speed.
  };

  /// With `keeps_all`, no steps are dropped to bound the memory.
  explicit GeneralReader(bool keeps_all);

  /// True if the line told of a new step of training.
  bool see(Stream stream, std::string_view line) { return streams_[stream].see(line); }
  bool take_restart(Stream stream) { return streams_[stream].take_restart(); }
  /// Call once, after the last line.
  void close();

  /// With `trusts_bars`, the user says that the speed is in a bar, so its label does not matter.
  [[nodiscard]] Choice choose(bool trusts_bars) const;

  /// Those of the table if it has any, and else the longest series of them.
  [[nodiscard]] std::optional<Losses> losses(const StepTable* preferred) const;

  /// The longest table with a line of this kind; null if there is none.
  [[nodiscard]] const StepTable* table_with(
      const std::function<bool(std::string_view)>& is_line) const;

 private:
  PerStream<TableKeeper> streams_;
};

}  // namespace trainmark
