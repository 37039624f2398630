#include "analysis/compare/matching.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/grouping.h"
#include "base/text.h"
#include "training/axes.h"

namespace trainmark {
namespace {

/// The parameters whose defaults depend on the model or the machine.
std::vector<std::string> resolved_parameters() {
  std::vector<std::string> names{"device", "task"};
  for (const Axis& axis : axis_table()) {
    if (axis.resolve != nullptr && !axis.is_models_own) names.push_back(axis.name);
  }
  return names;
}

/// The value of `--flag VALUE` or `--flag=VALUE`.
std::optional<std::string> flag_value(const std::vector<std::string>& argv,
                                      const std::string& flag) {
  for (size_t i = 0; i < argv.size(); ++i) {
    if (argv[i] == flag) return i + 1 < argv.size() ? argv[i + 1] : "";
    if (argv[i].starts_with(flag + "=")) return argv[i].substr(flag.size() + 1);
  }
  return std::nullopt;
}

/// A suite that was made up for a bare document has a workload that runs nothing.
bool lacks_suite(const Result& result) {
  const std::vector<Workload>& workloads = result.suite.workloads;
  return workloads.size() == 1 && std::holds_alternative<std::monostate>(workloads[0].what);
}

std::set<std::string> values_of(const Result& result, const std::string& axis) {
  std::set<std::string> values;
  for (const TrialResult& trial : result.trials) {
    if (auto value = trial.trial.parameters.find(axis)) values.insert(std::move(*value));
  }
  return values;
}

/// The axes that one result resolved by itself and that the other does not record.
std::vector<std::string> unrecorded_axes(const Result& one, const Result& other) {
  std::vector<std::string> axes;
  for (const std::string& axis : resolved_parameters()) {
    const bool asked = flag_value(one.run.argv, "--" + axis).has_value();
    // Which device it is shows in the warning on hardware.
    if (asked && axis != "device") continue;
    if (values_of(one, axis).size() == 1 && values_of(other, axis).empty()) axes.push_back(axis);
  }
  return axes;
}

/// One result's trials, by what identifies them.
struct Side {
  struct Entry {
    const TrialResult* trial = nullptr;
    std::string key;
    std::string search;  ///< Equal for the trials of one search.
    std::string cell;    ///< And for the searches of several layouts.
    bool searched = false;
    bool chosen = false;
    bool matched = false;

    [[nodiscard]] bool passed_over() const { return searched && !chosen; }
  };

  Side(const Result& result, const std::vector<std::string>& ignored) {
    entries.reserve(result.trials.size());
    for (const TrialResult& trial : result.trials) add(result, trial, ignored);
    for (Entry& entry : entries) {
      by_key[entry.key].push_back(&entry);
      const auto rank = [](const Entry* e) { return std::pair(e->chosen, e->trial->best); };
      Entry*& representative = representatives.try_emplace(entry.search, &entry).first->second;
      if (rank(&entry) > rank(representative)) representative = &entry;
      if (entry.searched && entry.trial->best) cell_winners.try_emplace(entry.cell, &entry);
    }
  }

  void add(const Result& result, const TrialResult& row, const std::vector<std::string>& ignored) {
    Trial trial{
        .parameters = row.trial.parameters, .kind = row.trial.kind, .implied = row.trial.implied};
    for (const std::string& axis : ignored) trial.parameters.erase(axis);
    const Properties essential = essential_parameters(trial);
    const std::string name = identifying_name(result, row.trial);
    const Trial& planned =
        is_searched(result, row) ? result.suite.trials[row.trial.origin] : row.trial;
    const std::string planned_name = identifying_name(result, planned);
    Properties wider = without_batch(result, essential);
    Entry entry{&row, essential.key() + name, wider.key() + planned_name};
    wider.erase("parallel");
    entry.cell = wider.key() + planned_name;
    entry.searched = came_from_search(result, row);
    entry.chosen = entry.searched && was_chosen(result, row);
    entries.push_back(std::move(entry));
  }

  /// Takes the unmatched trial with this key; among several, the one of this name.
  Entry* take(const Entry& other) {
    std::vector<Entry*>& equal = by_key[other.key];
    if (equal.empty()) return nullptr;
    auto found = std::find_if(equal.begin(), equal.end(), [&](const Entry* entry) {
      return entry->trial->trial.name == other.trial->trial.name;
    });
    if (found == equal.end()) found = equal.begin();
    Entry* entry = *found;
    equal.erase(found);
    entry->matched = true;
    return entry;
  }

  std::vector<Entry> entries;
  std::map<std::string, std::vector<Entry*>> by_key;
  /// What stands for a search: its choice, or without one its first trial.
  std::map<std::string, Entry*> representatives;
  std::map<std::string, Entry*> cell_winners;
};

Side::Entry* entry_at(const std::map<std::string, Side::Entry*>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

}  // namespace

std::string identifying_name(const Result& result, const Trial& trial) {
  const bool is_entry =
      trial.command && (result.suite.traits().has_named_entries ||
                        (result.suite.traits().is_imported && !trial.parameters.has("variation")));
  return is_entry || trial.parameters.empty() ? trial.name : "";
}

Properties without_batch(const Result& result, Properties parameters) {
  parameters.erase("batch");
  if (result.suite.settings.global_batch) parameters.erase("accumulate");
  return parameters;
}

bool came_from_search(const Result& result, const TrialResult& trial) {
  if (!lacks_suite(result)) return is_searched(result, trial);
  const bool by_default = result.suite.traits().probes_memory;
  const std::optional<std::string> asked = flag_value(result.run.argv, "--batch");
  return trial.trial.parameters.has("batch") && (asked ? *asked == "auto" : by_default);
}

bool was_chosen(const Result& result, const TrialResult& trial) {
  const Finding* finding = finding_of(result, trial);
  if (finding == nullptr) return trial.best;
  return finding->batch == count_of(trial.trial.parameters, "batch", 0);
}

std::vector<Match> match_trials(const Result& base, const Result& next) {
  std::vector<std::string> ignored = unrecorded_axes(base, next);
  for (std::string& axis : unrecorded_axes(next, base)) ignored.push_back(std::move(axis));
  Side before(base, ignored);
  Side after(next, ignored);

  std::vector<Match> matches;
  for (Side::Entry& entry : after.entries) {
    if (const Side::Entry* equal = before.take(entry)) {
      matches.push_back({equal->trial, entry.trial, false,
                         (equal->passed_over() || entry.passed_over()) &&
                             equal->trial->outcome == entry.trial->outcome});
      entry.matched = true;
    }
    const auto match_winners = [&](Side::Entry* earlier) {
      if (earlier == nullptr || earlier->key == entry.key) return;
      matches.push_back({earlier->trial, entry.trial, true});
      earlier->matched = entry.matched = true;
    };
    const bool represents = after.representatives.at(entry.search) == &entry;
    Side::Entry* representative = entry_at(before.representatives, entry.search);
    if (represents && representative != nullptr && (entry.searched || representative->searched)) {
      match_winners(representative);
    }
    Side::Entry* winner = entry_at(before.cell_winners, entry.cell);
    if (winner != representative && entry_at(after.cell_winners, entry.cell) == &entry) {
      match_winners(winner);
    }
    if (!entry.matched && (represents || !entry.searched)) matches.push_back({.next = entry.trial});
  }
  for (const Side::Entry& entry : before.entries) {
    const bool represents = before.representatives.at(entry.search) == &entry;
    if (!entry.matched && (represents || !entry.searched)) matches.push_back({.base = entry.trial});
  }
  return matches;
}

}  // namespace trainmark
