#include "analysis/compare/history.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/ranking.h"
#include "base/text.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

/// Whether the word is the program or a file of the trial's command, with or without its folder
/// and its ending.
bool names_file(const Trial& trial, const std::string& word) {
  return std::ranges::any_of(
      split_list(trial.command.value_or(""), ' '), [&](const std::string& own) {
        const std::string name = own.substr(own.rfind('/') + 1);
        return own == word || name == word || name == word + ".py" || name == word + ".sh";
      });
}

/// Unlike units are never compared, so each has a timeline of its own. Failures go with the newest.
std::vector<Timeline> split_by_metric(Timeline whole) {
  std::vector<Timeline> parts;
  std::vector<HistoryPoint> points = std::exchange(whole.points, {});
  for (const HistoryPoint& point : points) {
    if (!point.measurement) continue;
    const Metric& metric = point.measurement->metric;
    const auto is_its = [&](const Timeline& part) { return are_alike(part.metric, metric); };
    if (std::none_of(parts.begin(), parts.end(), is_its)) parts.emplace_back(whole).metric = metric;
  }
  if (parts.empty()) return parts;
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
  for (auto point = points.rbegin(); point != points.rend(); ++point) {
    const auto part = std::find_if(parts.begin(), parts.end(), [&](const Timeline& timeline) {
      return !point->measurement || are_alike(timeline.metric, point->measurement->metric);
    });
    part->points.push_back(std::move(*point));
  }
  return parts;
}

void mark_changes(Timeline& timeline, const std::vector<RunInfo>& runs, double threshold) {
  std::vector<HistoryPoint*> measured;
  std::vector<Spread> spreads;
  for (HistoryPoint& point : timeline.points) {
    if (!point.measurement) continue;
    measured.push_back(&point);
    spreads.push_back(point.measurement->spread);
  }
  for (const size_t i : change_points(spreads, threshold)) {
    measured[i]->changed = true;
    measured[i]->environment =
        environment_differences(runs[measured[i - 1]->run], runs[measured[i]->run]);
  }
  std::vector<double> level;
  for (size_t i = 0; i < measured.size(); ++i) {
    const double before = level.empty() ? 0 : median(level);
    if (before != 0)
      measured[i]->change_percent = 100 * (spreads[i].mean - before) / std::abs(before);
    if (measured[i]->changed) level.clear();
    level.push_back(spreads[i].mean);
  }
}

}  // namespace

bool HistoryBuilder::fits(const TrialResult& trial) const {
  return std::all_of(query_.words.begin(), query_.words.end(), [&](const std::string& word) {
    const size_t equals = word.find('=');
    const auto value = trial.trial.parameters.find(word.substr(0, equals));
    if (equals != std::string::npos && value) {
      if (*value == word.substr(equals + 1)) return true;
      if (!contains(word, " ")) return false;
    }
    return contains(lowercase(trial.trial.name), lowercase(word)) || names_file(trial.trial, word);
  });
}

bool HistoryBuilder::add(const Result& result) {
  if (result.suite.traits().measures_commits) return false;  // It measures older code.
  // A timeline follows the batch that a search chose, or its first trial if it chose none.
  std::map<size_t, const TrialResult*> searches;
  std::vector<const TrialResult*> trials;
  for (const TrialResult& trial : result.trials) {
    if (!is_searched(result, trial)) {
      trials.push_back(&trial);
    } else if (!searches.try_emplace(trial.trial.origin, &trial).second &&
               was_chosen(result, trial)) {
      searches[trial.trial.origin] = &trial;
    }
  }
  for (const auto& [origin, trial] : searches) {
    if (trial->outcome != Outcome::ok || was_chosen(result, *trial)) trials.push_back(trial);
  }
  std::erase_if(trials, [&](const TrialResult* trial) {
    return trial->outcome == Outcome::planned || !fits(*trial);
  });
  if (trials.empty()) return false;

  history_.runs.push_back(result.run);
  add_metric_names(result, metric_names_);
  for (const TrialResult* trial : trials) add(result, *trial);
  return true;
}

void HistoryBuilder::add(const Result& result, const TrialResult& trial) {
  const bool searched = is_searched(result, trial);
  const Trial& planned = searched ? result.suite.trials[trial.trial.origin] : trial.trial;
  HistoryPoint point{.run = history_.runs.size() - 1, .outcome = trial.outcome};
  const Metric* first = compared_metric(result, trial);
  const bool by_first = query_.metric.empty() && first != nullptr;
  point.measurement = measurement_of(trial, by_first ? first->name : query_.metric);
  if (trial.outcome == Outcome::ok && !point.measurement) return;
  if (searched && point.measurement) {
    point.batch = trial.trial.parameters.get("batch");
    if (by_first) point.measurement = across_batches(*point.measurement, trial);
  }

  const std::string hardware = hardware_of(result, trial);
  // Another program is another timeline, and a prediction is no measurement.
  const std::string program = result.suite.traits().runs_any_command ? planned.command.value_or("")
                              : result.suite.traits().predicts       ? "fit"
                                                                     : "";
  const std::string key = essential_parameters(planned).key() + identifying_name(result, planned) +
                          '\0' + hardware + '\0' + program;
  const auto [place, is_new] = places_.try_emplace(key, history_.timelines.size());
  if (is_new)
    history_.timelines.push_back({shown_name(planned), planned.parameters, hardware, program});
  history_.timelines[place->second].points.push_back(std::move(point));
}

History HistoryBuilder::finish() && {
  if (history_.runs.empty() && !query_.words.empty()) {
    throw InputError(
        fmt::format("no stored trial fits \"{}\"", join(query_.words, " ")),
        "give a part of a trial's name, its script, or parameters such as method=lora; "
        "`trainmark history` alone shows all trials");
  }
  if (!history_.runs.empty() && !query_.metric.empty() && !metric_names_.contains(query_.metric)) {
    throw InputError(fmt::format("these trials have no metric \"{}\"", query_.metric),
                     suggest(query_.metric, {metric_names_.begin(), metric_names_.end()}));
  }
  for (Timeline& whole : std::exchange(history_.timelines, {})) {
    for (Timeline& timeline : split_by_metric(std::move(whole))) {
      mark_changes(timeline, history_.runs, query_.threshold);
      history_.timelines.push_back(std::move(timeline));
    }
  }
  return std::move(history_);
}

}  // namespace trainmark
