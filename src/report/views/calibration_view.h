#pragma once

#include "report/views/view.h"

namespace trainmark {

/// Fills the view with what `calibrate` measured, and whether that is normal.
void describe_calibration(const TrialResult& trial, View& view);

/// The text of the device file; nothing for a calibration that has not ended well.
[[nodiscard]] std::optional<std::string> device_file_of(const Result& result);

}  // namespace trainmark
