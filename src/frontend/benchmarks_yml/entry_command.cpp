#include "frontend/benchmarks_yml/entry_command.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "core/metric_table.h"
#include "frontend/benchmarks_yml/entry_metrics.h"
#include "frontend/benchmarks_yml/entry_parameters.h"
#include "frontend/command_text.h"
#include "frontend/product.h"
#include "os/process.h"

namespace trainmark {
namespace {

VariableLookup lookup_in(const Workload& workload) {
  return [&workload](const std::string& name) {
    const auto own = workload.variables.find(name);
    return own ? own : variable(name);
  };
}

/// Runs of white space become one space, inside quotes too, as they always did in this format.
std::string collapse_spaces(std::string text) {
  text = replace_all(std::move(text), "\\\n", " ");
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '\n' || c == '\t' || c == '\r'; }, ' ');
  return join(split_list(text, ' '), " ");
}

/// Removing a flag that turns wandb off would turn it on.
bool is_wandb_flag(const std::string& name) {
  const std::string dashed = replace_all(lowercase(name), "_", "-");
  return contains(dashed, "wandb") && !contains(dashed, "-no-wandb") &&
         !contains(dashed, "disable");
}

Words edit_command(const std::string& command, const CommandEdits& edits) {
  Words words = written_words(collapse_spaces(command));
  check_program(words);
  if (!edits.allow_wandb || edits.compile_only) remove_flags(words, is_wandb_flag);
  if (edits.compile_only) {
    remove_flags(words, [](const std::string& name) {
      return name == "--vipu-partition" || name.starts_with("--vipu-server-");
    });
    if (std::find(words.begin(), words.end(), "--compile-only") == words.end()) {
      words.emplace_back("--compile-only");
    }
  }
  return words;
}

/// A batch search and the attempt's folder are filled in later, by those who know them.
Properties placeholder_values(Properties parameters) {
  if (parameters.get("batch") == "auto") parameters.set("batch", "{batch}");
  if (!parameters.has("output_dir")) parameters.set("output_dir", std::string(kOutputDir));
  return parameters;
}

Trial name_variant(const std::string& entry, const Properties& parameters) {
  Properties shown = parameters;
  if (parameters.get("batch") == "auto") shown.set("batch", "{batch}");
  Properties cell = parameters;
  cell.erase("batch");
  return {.name = variant_name(entry, shown),
          .parameters = parameters,
          .cell = variant_name(entry, cell)};
}

void give_command(Trial& trial, const Yaml& cmd, const CommandEdits& edits, Workload& workload,
                  std::set<std::string>& warnings) {
  const Words words =
      edit_command(fill_placeholders(cmd, placeholder_values(trial.parameters)), edits);
  const std::string command = join(words, " ");
  if (searches_batch(trial) && !contains(command, "{batch}")) {
    throw InputError("batch is auto, but the command has no {batch} for the search to fill");
  }
  if (const auto warning = shell_warning(words)) warnings.insert(*warning);
  for (std::string& warning : splitting_warnings(command, lookup_in(workload)))
    warnings.insert(std::move(warning));
  const auto processes = mpirun_processes(expanded_words(command, lookup_in(workload)));
  if (!processes) {
    warnings.insert("mpirun has no --np N, so `throughput` is not multiplied by its processes");
  }
  trial.replicas = processes.value_or(1);
  trial.command = command;
}

bool is_profiled(const BenchmarkEntry& entry) {
  const Yaml profile = entry.fields["profile"];
  return !profile.is_null() && profile.boolean("profile");
}

void read_profiled_workload(const BenchmarkEntry& entry, const CommandEdits& edits,
                            Workload& workload) {
  const Yaml& fields = entry.fields;
  for (const char* key : {"data", "derived", "preset", "expect", "results_file"}) {
    if (fields[key].is_null()) continue;
    throw fields[key].error(
        fmt::format("`{}` is for a command that runs to its end, and `profile` ends it early", key),
        "remove one of the two");
  }
  workload.what = CommandWorkload{entry.directory().string(),
                                  {},
                                  contains(fields["cmd"].text(), kOutputDir),
                                  edits.observation};
  entry.read_steps(workload);
}

CommandWorkload read_command_workload(const BenchmarkEntry& entry, const CommandEdits& edits) {
  if (const Yaml steps = entry.fields["steps"]; !steps.is_null() && !is_profiled(entry)) {
    throw steps.error("`steps` is for a model, or a command with `profile: true`");
  }
  CommandWorkload command{entry.directory().string(), read_entry_metrics(entry.fields),
                          contains(entry.fields["cmd"].text(), kOutputDir)};
  if (const Yaml file = entry.fields["results_file"]; !file.is_null()) {
    const std::string path = file.text("results_file");
    if (!command.has_output_dir && contains(path, kOutputDir)) {
      throw file.error("this is in {output_dir}, but the command is not told of it",
                       "put {output_dir} where `cmd` names its output");
    }
    command.metrics.results_file = command.has_output_dir ? within_output_dir(path) : path;
  }
  if (edits.compile_only) command.metrics = {};
  return command;
}

/// Only a warning, since published files have such columns.
void check_columns(const Workload& workload, const MetricPlan& plan, const Properties& parameters,
                   std::set<std::string>& warnings) {
  for (const auto& [heading, name] : workload.columns) {
    const bool is_ours = workload.command()->observation && find_definition(name) != nullptr;
    const bool known = is_ours || !plan.preset.empty() || name == "wall_seconds" ||
                       parameters.has(name) ||
                       std::ranges::count(plan.rules, name, &MetricRule::name) > 0;
    if (!known)
      warnings.insert(fmt::format("`output` names {}, which is no metric or parameter", name));
  }
}

}  // namespace

void add_command_entry(Suite& suite, const BenchmarkEntry& entry, const CommandEdits& edits,
                       std::vector<std::string>& warnings) {
  Workload& workload = suite.workloads.emplace_back(entry.workload());
  CommandEdits own_edits = edits;
  const Yaml allow_wandb = entry.fields["allow_wandb"];
  if (!allow_wandb.is_null() && allow_wandb.boolean("allow_wandb")) own_edits.allow_wandb = true;
  const bool is_script = is_profiled(entry) && !edits.compile_only;
  if (is_script) {
    read_profiled_workload(entry, own_edits, workload);
  } else {
    workload.what = read_command_workload(entry, edits);
  }
  if (edits.compile_only) workload.columns = {};

  const Yaml cmd = entry.fields["cmd"];
  if (!cmd.is_null()) static_cast<void>(cmd.text("cmd"));
  const std::vector<Properties> variants = expand_parameters(entry.fields["parameters"], warnings);
  const std::vector<bool> excluded = find_excluded(entry.fields["exclude"], variants);
  std::set<std::string> own_warnings;
  check_columns(workload, workload.command()->metrics, variants.front(), own_warnings);
  TrialQuota quota;
  for (size_t at = 0; at < variants.size(); ++at) {
    if (excluded[at]) continue;
    Trial trial = name_variant(entry.name, variants[at]);
    if (is_script) trial.kind = WorkloadKind::script;
    if (cmd.is_null()) {
      trial.command = "";
      trial.verdict = Outcome::unsupported;
      trial.reason = {NoticeCode::unsupported_config,
                      "`notebook` is not run; write it as `cmd: jupyter execute FILE`"};
    } else {
      cmd.here([&] { give_command(trial, cmd, own_edits, workload, own_warnings); });
    }
    entry.key.here([&] { quota.count(trial); });
    suite.add(std::move(trial));
  }
  for (const std::string& warning : own_warnings) warnings.push_back(entry.name + ": " + warning);
}

std::vector<InputError> find_obstacles(const Suite& suite, size_t first,
                                       const BenchmarkEntry& entry, const CommandEdits& edits) {
  std::vector<InputError> obstacles;
  std::set<std::string> seen;
  for (size_t at = first; at < suite.trials.size(); ++at) {
    const Trial& trial = suite.trials[at];
    const VariableLookup lookup = lookup_in(suite.workloads[trial.workload]);
    for (const std::string& name :
         unset_variables(trial.command.value_or(""), lookup, edits.set_later)) {
      if (!seen.insert(name).second) continue;
      obstacles.emplace_back(fmt::format("${} is not set", name),
                             "export it, or give it under the entry's `env`",
                             entry.fields["cmd"].place("$" + name));
    }
  }
  std::error_code fault;
  if (!std::filesystem::is_directory(entry.directory(), fault)) {
    const Yaml location = entry.fields["location"];
    obstacles.push_back((location.is_null() ? entry.fields["reference_directory"] : location)
                            .error(fmt::format("there is no folder {}", entry.directory().string()),
                                   "`location` starts from the folder of this file"));
  }
  return obstacles;
}

}  // namespace trainmark
