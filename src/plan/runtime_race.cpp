#include "plan/runtime_race.h"

#include <algorithm>

#include "base/text.h"
#include "training/axes.h"
#include "training/point.h"

namespace trainmark {
namespace {

constexpr size_t kAttemptsWithoutMatch = 3;

int64_t batch_of(const Trial& trial) { return count_of(trial.parameters, "batch"); }

}  // namespace

std::set<std::string> cells_of_runtimes(const Suite& suite, const std::vector<size_t>& origins) {
  std::map<std::string, std::string> first;
  std::set<std::string> cells;
  for (const size_t origin : origins) {
    const Trial& trial = suite.trials[origin];
    const auto runtime = trial.parameters.find("runtime");
    if (!trial.is_model() || !runtime || suite.traits().predicts) continue;
    if (first.try_emplace(trial.cell, *runtime).first->second != runtime) cells.insert(trial.cell);
  }
  return cells;
}

bool is_match_of_runtimes(const Attempt& attempt) {
  return attempt.action == Action::match && contains(attempt.trial.parameters.get("runtime"), ",");
}

RuntimeRace::RuntimeRace(const Suite& suite, std::vector<TaskOfTrials> parts)
    : suite_(suite), parts_(std::move(parts)) {}

void RuntimeRace::observe(const Attempt& attempt) {
  const size_t origin = attempt.trial.origin;
  if (is_match_of_runtimes(attempt)) {
    Turns& turns = matches_[{origin, batch_of(attempt.trial), attempt.rivals}];
    for (const RoundOfTurns& round : attempt.rounds) turns.add(round);
    return;
  }
  for (const TaskOfTrials& part : parts_) {
    if (std::ranges::count(part.origins, origin) > 0) part.task->observe(attempt);
  }
  if (attempt.action != Action::measure) return;
  Entrant& entrant = entrants_[{origin, batch_of(attempt.trial)}];
  entrant.trial = attempt.trial;
  entrant.metrics = attempt.metrics;
  entrant.attempts += attempt.cut_short ? 0 : 1;
  entrant.has_failed |= attempt.outcome != Outcome::ok;
}

std::vector<Finding> RuntimeRace::findings_of_parts() const {
  std::vector<Finding> found;
  for (const TaskOfTrials& part : parts_) {
    std::ranges::move(part.task->findings(), std::back_inserter(found));
  }
  return found;
}

std::vector<RuntimeRace::Heat> RuntimeRace::heats() const {
  const std::vector<Finding> searches = findings_of_parts();
  const std::vector<std::string>& runtimes = find_axis("runtime")->choices;
  std::map<std::string, Heat> by_batch;
  for (const auto& [key, entrant] : entrants_) {
    const auto search = std::ranges::find(searches, key.first, &Finding::origin);
    const TrainingPoint point(entrant.trial.parameters);
    if (entrant.has_failed || point.layout.value_or(Layout()).name() != "none" ||
        (search != searches.end() && search->batch != key.second)) {
      continue;
    }
    const Rival place = std::ranges::find(runtimes, point.runtime) - runtimes.begin();
    // The rivals of a match share one environment, which sets their threads. `heat_of` in
    // analysis/runtimes.cpp finds these heats again in a result, and must group alike.
    const Properties& variables = suite_.workloads[entrant.trial.workload].variables;
    by_batch[suite_.trials[key.first].parameters.get("batch") + ' ' + variables.key()][place] =
        &entrant;
  }
  std::vector<Heat> all;
  for (auto& [batch, heat] : by_batch) {
    if (heat.size() > 1) all.push_back(std::move(heat));
  }
  return all;
}

RuntimeRace::HeatKey RuntimeRace::key_of(const Heat& heat) {
  Rivals rivals;
  for (const auto& [rival, entrant] : heat) rivals.push_back(rival);
  const Trial& first = heat.begin()->second->trial;
  return {first.origin, batch_of(first), rivals};
}

std::optional<Proposal> RuntimeRace::next_in(const Heat& heat) const {
  const HeatKey key = key_of(heat);
  const auto played = matches_.find(key);
  if (played != matches_.end() && !played->second.rounds().empty()) return std::nullopt;

  Proposal match =
      proposal_of_turn(Action::match, heat.begin()->second->trial, std::get<Rivals>(key));
  std::vector<std::string> names;
  std::vector<const Metrics*> alone;
  const Entrant* least_tried = heat.begin()->second;
  for (const auto& [rival, entrant] : heat) {
    match.field.push_back(entrant->trial);
    names.push_back(entrant->trial.parameters.get("runtime"));
    alone.push_back(&entrant->metrics);
    if (entrant->attempts < least_tried->attempts) least_tried = entrant;
  }
  match.attempt.trial.parameters.set("runtime", join(names, ","));
  if (played == matches_.end() && fit_side_by_side(alone)) return match;
  if (least_tried->attempts >= kAttemptsWithoutMatch) return std::nullopt;
  return proposal_to(Action::measure, least_tried->trial);
}

std::optional<Task::Turn> RuntimeRace::next() const {
  std::optional<Turn> earliest;
  for (const TaskOfTrials& part : parts_) {
    std::optional<Turn> turn = part.task->next();
    if (turn && (!earliest || turn->round < earliest->round)) earliest = std::move(turn);
  }
  if (earliest) return earliest;
  for (const Heat& heat : heats()) {
    if (auto proposal = next_in(heat)) return Turn{0, std::move(*proposal)};
  }
  return std::nullopt;
}

size_t RuntimeRace::remaining() const {
  size_t attempts = 0;
  for (const TaskOfTrials& part : parts_) attempts += part.task->remaining();
  return attempts;
}

std::vector<Finding> RuntimeRace::findings() const {
  std::vector<Finding> found = findings_of_parts();
  for (const Heat& heat : heats()) {
    const auto played = matches_.find(key_of(heat));
    if (played == matches_.end() || played->second.rounds().empty()) continue;
    for (const auto& [rival, entrant] : heat) {
      auto finding = std::ranges::find(found, entrant->trial.origin, &Finding::origin);
      if (finding == found.end())
        finding = found.insert(finding, {.origin = entrant->trial.origin});
      Contrast& contrast =
          finding->runtime.emplace(contrast_of(played->second, rival, heat.begin()->first));
      if (rival == contrast.against) contrast.low = contrast.high = {};
    }
  }
  return found;
}

}  // namespace trainmark
