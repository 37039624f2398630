#pragma once

#include <gmock/gmock.h>

#include "base/text.h"
#include "os/files.h"
#include "scoped_variables.h"

namespace trainmark {

/// Gives each test an empty tree that stands for /, and no variable that hides a device.
class RecordedMachine : public testing::Test, protected ScopedVariables {
 protected:
  RecordedMachine() {
    set("TRAINMARK_SYSTEM_ROOT", root().string());
    set("STAND_IN_GPUS", (root() / "nvml").string());
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES",
                             "ROCR_VISIBLE_DEVICES", "OMP_NUM_THREADS", "MKL_NUM_THREADS"}) {
      set(name, std::nullopt);
    }
  }

  [[nodiscard]] const Path& root() const { return folder_.path(); }

  template <typename Value>
  void put(const std::string& file, const Value& value) const {
    make_folder((root() / file).parent_path());
    write_file(root() / file, fmt::format("{}\n", value));
  }

 private:
  TemporaryFolder folder_;
};

}  // namespace trainmark
