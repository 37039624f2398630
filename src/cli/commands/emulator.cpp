#include "base/text.h"
#include "cli/command.h"
#include "workload/torch/emulated_gpu.h"

namespace trainmark {
namespace {

int emulator_command(const Arguments& arguments) {
  const int64_t count = read_count("--devices", arguments.value("devices").value_or("1"));
  for (const auto& [name, value] :
       emulated_gpu_variables(target_gpu(arguments.operands.at(0)), count)) {
    fmt::print("{}={}\n", name, value);
  }
  return 0;
}

// Prints the variables that put a process on emulated GPUs. The tests and benchmarks call this.
const Registration kEmulator([] {
  return Command{"emulator",
                 "",
                 {"GPU", "a name that `fit --gpu` takes", 1, 1},
                 {{"devices", Takes::one, "N", "default 1"}},
                 "",
                 emulator_command};
});

}  // namespace
}  // namespace trainmark
