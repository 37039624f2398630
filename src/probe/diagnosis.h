#pragma once

#include <optional>
#include <string>
#include <vector>

#include "probe/gpu.h"
#include "training/inventory.h"

namespace trainmark {

/// One thing that `doctor` looked at.
struct Check {
  std::string section;  ///< "machine", "python", "method", "layout" or "tool".
  std::string name;
  bool available = true;
  std::string detail;
  std::string cure;  ///< For what is not available.
};

/// What could be learned from the user's Python.
struct PythonState {
  std::string program;
  Properties versions;                 ///< Empty if it does not run.
  std::optional<Inventory> inventory;  ///< Empty if the worker does not start in it.
  std::string fault;                   ///< Why it does not.
};

/// `environment` is that of `capture_environment`.
[[nodiscard]] std::vector<Check> diagnose(const Properties& environment, const GpuDriver& driver,
                                          const PythonState& python);

/// All that `doctor` found.
struct Diagnosis {
  Properties environment;
  std::vector<Gpu> gpus;  ///< The visible ones.
  std::vector<Check> checks;
};

}  // namespace trainmark
