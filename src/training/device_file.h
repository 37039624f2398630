#pragma once

#include "training/device_table.h"

namespace trainmark {

// The file that `calibrate` writes and --gpu takes. docs/calibrate.md describes it.

constexpr Bytes kLargestDeviceFile = mebibytes(1);

/// The device gets the name `file`. Throws InputError with the place of what is wrong.
[[nodiscard]] DeviceModel read_device_file(std::string_view text, const std::string& file);

/// For a device that has `calibrated`. It names no host and no user, so it can be shared.
[[nodiscard]] std::string write_device_file(const DeviceModel& device, const Properties& made_with);

}  // namespace trainmark
