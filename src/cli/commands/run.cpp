#include <algorithm>

#include "cli/model_flags.h"
#include "cli/run_benchmarks.h"
#include "cli/run_optimum.h"
#include "cli/trial_flags.h"
#include "interop/optimum/optimum_suite.h"

namespace trainmark {
namespace {

void refuse_flags(const Arguments& arguments, const Flags& flags, const Path& file,
                  std::string_view kind) {
  for (const Flag& flag : flags) {
    if (flag.name == "spec" || !arguments.has(flag.name)) continue;
    throw InputError(
        fmt::format("--{} is not for {}, which is {}", flag.name, file.string(), kind));
  }
}

int run_command(const Arguments& arguments) {
  std::vector<Path> files;
  std::vector<std::string> overrides;
  std::vector<std::string> words = arguments.values("spec");
  words.insert(words.begin(), arguments.operands.begin(), arguments.operands.end());
  for (const std::string& word : words) {
    std::error_code fault;
    // A config's name may hold "=" too.
    if (is_override(word) && !std::filesystem::exists(word, fault)) {
      overrides.push_back(word);
    } else {
      files.emplace_back(word);
    }
  }
  const auto named = named_config(arguments);
  if (named) files.push_back(*named);
  if (files.empty()) files.emplace_back("benchmarks.yml");

  const auto config = named ? files.end() - 1 : std::ranges::find_if(files, is_optimum_config);
  if (config != files.end()) {
    if (files.size() > 1) throw InputError("an optimum-benchmark config is run on its own");
    refuse_flags(arguments, benchmark_flags(), *config, "an optimum-benchmark config");
    return run_optimum(arguments, *config, overrides);
  }
  refuse_flags(arguments, optimum_flags(), files[0], "a benchmarks.yml");
  if (!overrides.empty()) {
    throw InputError(fmt::format("there is no file {}", overrides[0]),
                     "KEY=VALUE overrides are for optimum-benchmark configs");
  }
  return run_benchmarks(arguments, files);
}

const Registration kRun([] {
  return Command{
      "run",
      "run a benchmarks.yml or an optimum-benchmark config",
      {"FILE... [KEY=VALUE...]",
       "benchmarks.yml files (default ./benchmarks.yml), or one optimum-benchmark config "
       "and its overrides",
       0, kAny},
      Flags{{"log-dir", Takes::one, "DIR", "also write the results there, in that tool's shapes"},
            {"stop-on-error", Takes::nothing, "", "skip the rest after a failure"}} +
          benchmark_flags() + optimum_flags() + measuring_flags() + trial_flags(),
      "  trainmark run benchmarks.yml --dry-run\n"
      "  trainmark run benchmarks.yml --benchmark bert_pretrain --log-dir logs\n"
      "  trainmark run --config-dir configs --config-name fp16+peft --multirun model=gpt2",
      run_command};
});

}  // namespace
}  // namespace trainmark
