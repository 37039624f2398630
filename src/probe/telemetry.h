#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "core/notice.h"
#include "core/properties.h"

namespace trainmark {

/// The devices that an attempt runs on.
struct DeviceUse {
  enum class Kind { cpu, gpu, unknown };

  Kind kind = Kind::unknown;  ///< Unknown for a command, which may use any visible device.
  int64_t count = 1;          ///< Of a model: the first so many visible GPUs, or ranks on the CPU.
  std::string precision;      ///< Of a model, for the peak FLOPS.
  Properties variables;       ///< Those laid over ours for the attempt, which may hide devices.
};

/// What the devices said during one attempt. Unknown is empty.
struct Telemetry {
  std::string hardware;              ///< The device's name.
  int64_t gpus = 0;                  ///< How many it ran on; 0 on a CPU.
  std::vector<std::string> uuids;    ///< Of those GPUs, where they have one.
  std::optional<Bytes> peak_memory;  ///< Of the fullest device, as the driver or kernel saw it.
  std::optional<Bytes> capacity;     ///< Of one device; on a CPU, one rank's share.
  /// The window that utilisation, power and energy cover, in seconds since 1970.
  double from = 0;
  double to = 0;
  std::optional<double> utilization;  ///< From 0 to 1.
  std::optional<double> watts;        ///< Mean, of all its devices together.
  std::optional<double> joules;
  std::optional<double> peak_flops;  ///< Dense, of one device, in the precision used.
  Notices warnings;
  /// Set when a process that is not ours used one of the devices: one line that names it. It is
  /// not among the warnings.
  std::optional<Notice> intruder;
};

}  // namespace trainmark
