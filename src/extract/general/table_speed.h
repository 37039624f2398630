#pragma once

#include <optional>
#include <string>
#include <vector>

#include "extract/general/step_table.h"
#include "extract/speed/speed.h"

namespace trainmark {

/// What can be read from a table: a speed, or nothing, or several that are equally good.
struct TableSpeed {
  std::optional<Speed> speed;
  bool is_printed = false;  ///< And not only the difference of two times.
  std::string doubt;        ///< Why there is none, though a field looks like one.
  /// The `--metric` for the field that was read, or for each that is in doubt.
  std::vector<std::string> flags;
};

[[nodiscard]] TableSpeed speed_of(const StepTable& table);

/// A warning if the table's counters and times give another speed than this one.
[[nodiscard]] std::optional<Notice> check_against_clock(const StepTable& table, const Speed& speed);

}  // namespace trainmark
