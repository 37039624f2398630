#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/compare/circumstances.h"
#include "analysis/compare/measurement.h"

namespace trainmark {

struct HistoryQuery {
  /// All must fit a trial: a parameter as "method=lora", a part of its name, or its script.
  std::vector<std::string> words;
  std::string metric;  ///< Empty: each trial's first.
  double threshold = 0.05;
};

/// One run's result for a trial.
struct HistoryPoint {
  size_t run = 0;  ///< A place in History::runs.
  Outcome outcome = Outcome::ok;
  std::string batch;  ///< What a search chose; empty without a search.
  std::optional<Measurement> measurement;
  /// Against the median of the runs since the change before.
  std::optional<double> change_percent;
  bool changed = false;
  /// Where it changed: what differs from the run before.
  std::vector<SettingDifference> environment;
};

/// One trial on one kind of hardware, oldest first.
struct Timeline {
  std::string name;
  Properties parameters;
  std::string hardware;
  std::string program;  ///< The command, where the name and parameters do not tell it; or "fit".
  Metric metric;        ///< Its name, unit, scope and direction.
  std::vector<HistoryPoint> points;
};

struct History {
  std::vector<RunInfo> runs;
  std::vector<Timeline> timelines;  ///< Those of the newest run first.
  size_t unread_runs = 0;           ///< Older ones, beyond --last.
};

/// Gathers timelines one run at a time, so that no two whole results are in memory at once.
class HistoryBuilder {
 public:
  explicit HistoryBuilder(HistoryQuery query) : query_(std::move(query)) {}

  /// Runs come newest first. Returns whether any trial of this one fits the query.
  bool add(const Result& result);

  /// Marks the changes. Throws InputError if the query names a trial or metric that no run has.
  [[nodiscard]] History finish() &&;

 private:
  [[nodiscard]] bool fits(const TrialResult& trial) const;
  void add(const Result& result, const TrialResult& trial);

  HistoryQuery query_;
  History history_;
  std::map<std::string, size_t> places_;
  std::set<std::string> metric_names_;
};

}  // namespace trainmark
