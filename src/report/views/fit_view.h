#pragma once

#include <string>
#include <vector>

#include "analysis/result.h"
#include "report/formats/table.h"
#include "report/views/view.h"

namespace trainmark {

/// The axes that all trials of a `fit` share, and the device, in one line.
[[nodiscard]] std::string fit_heading(const Result& result);

/// A row for each trial: the axes that vary, the batch, and the peak with its parts.
[[nodiscard]] Table fit_table(const Result& result);

/// The lines under the table: how to read it, and what to do about each trial that does not fit.
[[nodiscard]] std::vector<Statement> fit_notes(const Result& result);

/// The predicted step and rate of each trial that fits; nothing if none has them.
[[nodiscard]] std::optional<Section> speed_section(const Result& result);

}  // namespace trainmark
