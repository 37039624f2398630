#include "frontend/sweep/sweep_suite.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "core/metric_table.h"
#include "frontend/command_text.h"
#include "frontend/product.h"
#include "os/files.h"
#include "os/process.h"
#include "training/axes.h"

namespace trainmark {
namespace {

std::string tidy(std::string_view words) { return join(written_words(words), " "); }

bool mentions(const Sweep& sweep, std::string_view placeholder) {
  return contains(sweep.base_cmd, placeholder) ||
         contains(join(sweep.variations, " "), placeholder);
}

/// Puts the target first. A key that names no --metric is read from the results file.
MetricPlan plan_metrics(const Sweep& sweep) {
  MetricPlan plan = sweep.metrics;
  bool reads_keys = false;
  const auto rule_for = [&](const std::string& key, bool required) {
    const auto found = std::find_if(plan.rules.begin(), plan.rules.end(),
                                    [&](const MetricRule& rule) { return rule.name == key; });
    if (found != plan.rules.end()) return found;
    reads_keys = true;
    return plan.rules.insert(
        found, {.name = key, .source = Source::result_key, .text = key, .required = required});
  };
  if (!sweep.target_metric_key.empty()) {
    const auto target = rule_for(sweep.target_metric_key, true);
    std::rotate(plan.rules.begin(), target, target + 1);
  }
  // Without a results file, the reported keys name a preset's metrics or our own. A rule for them
  // would make the command count as a Trainer script.
  if (reads_keys || !sweep.results_file.empty()) {
    for (const std::string& key : sweep.report_metric_keys) rule_for(key, false);
  }

  if (reads_keys) {
    plan.results_file = sweep.results_file.empty() ? "all_results.json" : sweep.results_file;
    if (sweep.results_file.empty() || mentions(sweep, kOutputDir)) {
      plan.results_file = within_output_dir(plan.results_file);
    } else if (contains(plan.results_file, kOutputDir)) {
      throw InputError("--results-file is in {output_dir}, but the command is not told of it",
                       "put {output_dir} where the command names its output");
    }
  } else if (!sweep.results_file.empty()) {
    throw InputError("--results-file needs the key to read from it", "add --target-metric-key KEY");
  }
  return plan;
}

/// A script is ended early, so its logs and results files say little. The keys are our own.
void check_profiled(const Sweep& sweep) {
  if (!sweep.metrics.rules.empty() || !sweep.metrics.preset.empty() ||
      !sweep.results_file.empty()) {
    throw InputError("--profile measures the steps itself, and ends the command early",
                     "leave out --metric, --preset and --results-file, or else --profile");
  }
  std::vector<std::string> ours;
  for (const MetricDefinition& metric : metric_table()) {
    if (metric.always_in_profile) ours.emplace_back(metric.name);
  }
  if (sweep.observation && sweep.observation->until_loss) ours.emplace_back("seconds_to_target");
  std::vector<std::string> keys = sweep.report_metric_keys;
  if (!sweep.target_metric_key.empty()) keys.push_back(sweep.target_metric_key);
  for (const std::string& key : keys) {
    if (std::ranges::count(ours, key) > 0) continue;
    throw InputError(fmt::format("--profile gives no metric \"{}\"", key), suggest(key, ours));
  }
}

/// The first Python file or module of the command, or else its program.
std::string script_of(const std::string& command) {
  const std::vector<std::string> words = split_words(command);
  for (size_t at = 0; at < words.size(); ++at) {
    if (words[at].ends_with(".py")) return Path(words[at]).filename();
    if (words[at] == "-m" && at + 1 < words.size() && !words[at + 1].starts_with("torch.")) {
      return words[at + 1];
    }
  }
  return Path(words.front()).filename();
}

std::vector<std::string> read_batches(const Sweep& sweep) {
  if (sweep.batch.empty() == mentions(sweep, "{batch}")) {
    throw sweep.batch.empty() ? InputError("the command has {batch}, and nothing fills it",
                                           "add --batch auto, or sizes such as --batch 8,16")
                              : InputError("--batch has nothing to fill",
                                           "put {batch} in the command, where the size goes");
  }
  if (sweep.batch.empty()) return {""};
  std::vector<std::string> batches;
  for (const std::string& typed : sweep.batch) {
    const std::string batch =
        lowercase(typed) == "auto" ? "auto" : std::to_string(read_count("--batch", typed));
    add_once(batches, batch);
  }
  return batches;
}

/// The placeholder that `name` is most likely a typo of.
std::optional<std::string> meant_placeholder(const std::string& name) {
  const std::string word = replace_all(lowercase(trim(name)), "-", "_");
  if (is_among(word, {"bs", "batch_size", "batchsize"})) return "batch";
  if (is_among(word, {"outdir", "out_dir"})) return "output_dir";
  const auto near = closest(word, {"batch", "output_dir"});
  return near && near->front() == word.front() ? near : std::nullopt;
}

/// Braces are also awk's, Python's and those of a script's own templates. So only a name near one
/// of ours is refused, and only in a word without quotes.
void check_placeholders(const Words& words, std::vector<std::string>& warnings) {
  for (const std::string& word : words) {
    const bool is_quoted = word.find_first_of("\"'") != std::string::npos;
    for (size_t at = 0; (at = word.find('{', at)) != std::string::npos; ++at) {
      const size_t end = word.find_first_of("{}", at + 1);
      if (end == std::string::npos || word[end] != '}' ||
          (at > 0 && contains("${", {&word[at - 1], 1})))
        continue;
      const std::string name = word.substr(at + 1, end - at - 1);
      if (trim(name).empty() || is_among(name, {"batch", "output_dir"}) ||
          name.find_first_of(",:.\"'$") != std::string::npos)
        continue;
      const auto meant = meant_placeholder(name);
      if (meant && !is_quoted) {
        throw InputError(
            fmt::format("the command has {{{}}}, which nothing fills", name),
            fmt::format("did you mean {{{}}}? If it is meant as text, put quotes round it",
                        *meant));
      }
      if (!meant && is_quoted) continue;
      add_once(
          warnings,
          fmt::format(
              "the command gets {{{}}} as written; only {{batch}} and {{output_dir}} are filled in",
              name));
    }
  }
}

/// The Trainer writes all_results.json into its --output_dir, which must be ours, and fresh.
void redirect_output(Words& words) {
  const bool had_flag = remove_flags(words, [](const std::string& name) {
    return name == "--output_dir" || name == "--output-dir";
  });
  if (had_flag || !contains(join(words, " "), kOutputDir)) {
    words.insert(words.end(), {"--output_dir", std::string(kOutputDir)});
  }
}

Trial make_trial(const std::string& variation, const Words& words, const std::string& batch) {
  Trial trial{.name = variation,
              .parameters = {{"variation", variation}},
              .command = join(words, " "),
              .cell = "sweep"};
  if (batch.empty()) return trial;
  trial.parameters.set("batch", "auto");
  trial.name += variation.empty() ? "batch={batch}" : " batch={batch}";
  return batch == "auto" ? trial : with_batch(trial, read_count("--batch", batch));
}

std::string find_baseline(const std::string& typed, const std::map<std::string, size_t>& made) {
  std::string baseline = tidy(typed);
  if (made.contains(baseline)) return baseline;
  std::vector<std::string> names;
  for (const auto& [name, times] : made) {
    if (names.size() < 1000) names.push_back(name);
  }
  throw InputError(fmt::format("--base-variation \"{}\" is not one of the variations", typed),
                   suggest(baseline, names));
}

}  // namespace

Suite make_sweep_suite(const Sweep& sweep, std::vector<std::string>& warnings) {
  std::vector<std::vector<std::string>> axes;
  check_placeholders(written_words(sweep.base_cmd), warnings);
  for (const std::string& dimension : sweep.variations) {
    axes.push_back(split_unquoted(dimension, '|'));
    check_placeholders(written_words(join(axes.back(), " ")), warnings);
  }
  const std::vector<std::string> batches = read_batches(sweep);
  axes.push_back(batches);
  const Product<std::string> product(axes);

  if (sweep.observation) check_profiled(sweep);
  const MetricPlan plan = sweep.observation ? MetricPlan() : plan_metrics(sweep);
  const bool is_trainer = !plan.results_file.empty() && sweep.results_file.empty();
  Suite suite{.kind = SuiteKind::sweep};
  suite.workloads.push_back(
      {.name = "sweep",
       .what = CommandWorkload{sweep.directory, plan, is_trainer || mentions(sweep, kOutputDir),
                               sweep.observation}});

  const Words base = written_words(sweep.base_cmd);
  std::map<std::string, size_t> made;
  TrialQuota quota;
  for (size_t index = 0; index < product.size(); index += batches.size()) {
    std::vector<std::string> parts = product[index];
    parts.pop_back();
    const Words added = written_words(join(parts, " "));
    Words words = base;
    words.insert(words.end(), added.begin(), added.end());
    check_program(words);
    if (is_trainer) redirect_output(words);
    // The same variation twice shows the noise, so both are run, under names of their own.
    std::string variation = join(added, " ");
    if (const size_t times = ++made[variation]; times > 1) {
      variation = trim(fmt::format("{} ({})", variation, times));
    }
    for (const std::string& batch : batches) {
      suite.add(make_trial(variation, words, batch));
      if (sweep.observation) suite.trials.back().kind = WorkloadKind::script;
      quota.count(suite.trials.back());
    }
  }

  if (const auto warning = shell_warning(base)) warnings.push_back(*warning);
  std::string all_text = sweep.base_cmd;
  for (const std::vector<std::string>& axis : axes) all_text += " " + join(axis, " ");
  std::ranges::move(splitting_warnings(all_text, variable), std::back_inserter(warnings));
  for (const std::string& name : unset_variables(all_text, variable, sweep.set_later)) {
    warnings.push_back(fmt::format("${} is not set, so the command gets it as written", name));
  }
  suite.presentation.loss_tolerance = sweep.loss_tolerance;
  if (sweep.observation) suite.presentation.metric = sweep.target_metric_key;
  if (!plan.rules.empty()) suite.presentation.metric = plan.rules.front().name;
  for (size_t rule = 1; rule < plan.rules.size(); ++rule) {
    suite.presentation.reported.push_back(plan.rules[rule].name);
  }
  for (const std::string& key : sweep.report_metric_keys) {
    if (std::ranges::count(plan.rules, key, &MetricRule::name) == 0) {
      suite.presentation.reported.push_back(key);
    }
  }
  if (sweep.base_variation)
    suite.presentation.baseline = find_baseline(*sweep.base_variation, made);
  return suite;
}

Suite make_profile_suite(const Sweep& sweep, std::vector<std::string>& warnings) {
  Suite suite = make_sweep_suite(sweep, warnings);
  suite.kind = SuiteKind::profile;
  const std::string script = suite.workloads.front().name = script_of(sweep.base_cmd);
  for (Trial& trial : suite.trials) {
    trial.parameters.erase("variation");
    trial.name = trim(script + ' ' + trial.name);
  }
  return suite;
}

Suite make_script_fit_suite(Sweep sweep,
                            const std::map<std::string, std::vector<std::string>>& axes,
                            std::vector<std::string>& warnings) {
  if (sweep.batch.empty() && mentions(sweep, "{batch}")) sweep.batch = {"auto"};
  Suite suite = make_profile_suite(sweep, warnings);
  suite.kind = SuiteKind::fit;
  for (const auto& [axis, typed] : axes) {
    std::vector<std::string> values;
    for (const std::string& each : typed) add_once(values, find_axis(axis)->read(each));
    if (values.empty()) throw InputError(fmt::format("--{} has no value", axis));
    for (const Trial& earlier : std::exchange(suite.trials, {})) {
      for (const std::string& value : values) {
        Trial trial = earlier;
        trial.parameters.set(axis, value);
        trial.name += fmt::format(" {}={}", axis, value);
        trial.cell += fmt::format(" {}={}", axis, value);
        suite.add(std::move(trial));
      }
    }
  }
  return suite;
}

}  // namespace trainmark
