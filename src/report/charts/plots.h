#pragma once

#include <string>
#include <vector>

#include "analysis/grouping.h"

namespace trainmark {

struct Plot {
  std::string name;  ///< For a file: "throughput", "memory-2". Never a user's text.
  std::string svg;
  bool is_lone_bar = false;  ///< It compares nothing, so a page leaves it out.
};

/// Whichever apply of: the parts of a step or of predicted memory, speed and memory against batch
/// size, bars, loss, scaling and cost.
[[nodiscard]] std::vector<Plot> overview_plots(const Result& result);

/// The step times of each of these trials that has some.
[[nodiscard]] std::vector<Plot> step_plots(const Result& result, const Trials& trials);

/// What --plots writes: the overview and the step times of the best trials, as whole SVG files.
[[nodiscard]] std::vector<Plot> plot_files(const Result& result);

}  // namespace trainmark
