#include "base/text.h"
#include "cli/profile_flags.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"
#include "frontend/sweep/sweep_suite.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

std::string read_script(const Arguments& arguments) {
  if (arguments.has("cmd") == !arguments.operands.empty()) {
    throw InputError(arguments.has("cmd") ? "profile has a command both in --cmd and after it"
                                          : "profile needs a command",
                     "write: trainmark profile -- python train.py --config small.yaml");
  }
  return arguments.value("cmd").value_or(shell_join(arguments.operands));
}

int profile_command(const Arguments& arguments) {
  std::vector<std::string> warnings;
  Suite suite = make_profile_suite({.base_cmd = read_script(arguments),
                                    .batch = arguments.list("batch"),
                                    .directory = std::filesystem::current_path(),
                                    .set_later = set_in_slurm_jobs(arguments),
                                    .observation = read_observation(arguments)},
                                   warnings);
  Execution execution = prepare_execution(arguments, read_settings(arguments));
  for (const std::string& warning : warnings) warn(warning);
  return conclude(arguments, execution, execution.run(std::move(suite)));
}

const Registration kProfile([] {
  return Command{
      "profile",
      "measure an unchanged script, and say where its step goes",
      {"-- WORD...", "the command; one that starts with a .py file or -m runs under Python", 0,
       kAny},
      Flags{{"cmd", Takes::one, "CMD", "the command as one argument, in place of its words"},
            {"batch", Takes::each, "auto|N,N", "fills {batch} in the command; auto searches"}} +
          profile_flags() + trial_flags(),
      "  trainmark profile -- python train.py --config small.yaml\n"
      "  trainmark profile --trace steps.json -- torchrun --nproc-per-node 2 train.py\n"
      "  trainmark profile --batch auto --cmd 'train.py --batch {batch}'",
      profile_command};
});

}  // namespace
}  // namespace trainmark
