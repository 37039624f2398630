#include "cli/idle_flags.h"

#include <algorithm>

#include "base/text.h"
#include "cli/output.h"
#include "cli/slurm_flags.h"
#include "os/terminal.h"
#include "training/axes.h"

namespace trainmark {
namespace {

void warn_if_typed(const Arguments& arguments, const std::vector<std::string>& flags,
                   std::string_view why) {
  for (const std::string& flag : flags) {
    if (arguments.has(flag)) warn(fmt::format("--{} has no effect: {}", flag, why));
  }
}

}  // namespace

std::vector<std::string> flags_idle_in_fit() {
  std::vector<std::string> names{"weights", "repeat", "keep-going", "isolation", "price", "budget"};
  for (const Flag& flag : slurm_flags()) names.push_back(flag.name);
  return names;
}

void warn_of_idle_flags(const Arguments& arguments, const Suite& suite) {
  const SuiteTraits& traits = suite.traits();
  const auto any_has = [&](const std::string& parameter) {
    return std::ranges::any_of(suite.trials,
                               [&](const Trial& each) { return each.parameters.has(parameter); });
  };
  const bool has_models = std::ranges::any_of(suite.trials, &Trial::is_model);
  for (const std::string& axis : axis_names()) {
    if (has_models && !traits.ranks_plans && !any_has(axis)) {
      warn_if_typed(arguments, {axis}, "it applies to none of these trials");
    }
  }
  if (has_models && !any_has("lora-rank")) {
    warn_if_typed(arguments, {"lora-targets"}, "no trial has adapters; add --method lora");
  }
  if (has_models && std::ranges::all_of(suite.trials, [](const Trial& each) {
        return each.parameters.get("mode") == "infer";
      })) {
    warn_if_typed(arguments, {"optimizer"}, "inference has no optimizer");
  }
  if (traits.ranks_plans) {
    if (arguments.has("verify")) return;
    return warn_if_typed(arguments, {"repeat", "trial-budget"}, "it is for --verify");
  }
  if (traits.predicts) {
    warn_if_typed(arguments, flags_idle_in_fit(), "fit only predicts, here on this machine");
  }
  if (traits.measures_commits || std::ranges::any_of(suite.trials, searches_batch)) return;
  constexpr std::string_view kNoSearch = "no batch is searched for; add --batch auto";
  warn_if_typed(arguments, {"max-batch", "max-latency"}, kNoSearch);
  if (!traits.predicts) warn_if_typed(arguments, {"budget"}, kNoSearch);
  if (arguments.has("steps") && !any_has("runtime")) {
    warn_if_typed(arguments, {"tolerance", "trial-budget"}, "--steps says when to stop");
  }
}

void warn_of_idle_price(const Arguments& arguments, const Result& result) {
  const auto has_cost = [](const TrialResult& each) {
    return find_metric(each.metrics, "cost_per_billion_tokens") != nullptr;
  };
  if (result.suite.traits().predicts || std::ranges::any_of(result.trials, has_cost) ||
      std::ranges::count(result.trials, Outcome::ok, &TrialResult::outcome) == 0) {
    return;
  }
  warn_if_typed(arguments, {"price"},
                "it needs tokens/s that are known to be of all devices, and no trial has them");
}

void warn_of_idle_output_flags(const Arguments& arguments) {
  const Format format = read_style(arguments).format;
  if (format == Format::json || format == Format::junit) {
    warn_if_typed(arguments, {"rows", "columns"}, "this format has no pivot table");
  }
  if (format != Format::json) warn_if_typed(arguments, {"values"}, "it is for --format json");
}

}  // namespace trainmark
