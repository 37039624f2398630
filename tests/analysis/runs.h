#pragma once

// Builds runs by hand, for the tests of analysis and reports.

#include <string>

#include "analysis/result.h"
#include "base/text.h"
#include "core/metric_table.h"

namespace trainmark {

class RunBuilder {
 public:
  explicit RunBuilder(SuiteKind kind = SuiteKind::model) {
    run.info = {.id = "7", .argv = {"model", "tiny"}};
    run.suite.kind = kind;
    Workload& workload = run.suite.workloads.emplace_back(Workload{.name = "tiny"});
    if (kind == SuiteKind::model || kind == SuiteKind::fit)
      workload.what = ModelWorkload{.id = "tiny"};
  }

  /// Plans a trial of the model. `axes` are laid over the usual ones.
  Trial model(const Properties& axes) {
    Trial trial{.parameters = {{"model", "tiny"},
                               {"method", "full"},
                               {"seq", "128"},
                               {"devices", "1"},
                               {"parallel", "none"},
                               {"batch", "1"}}};
    trial.kind = WorkloadKind::model;
    trial.parameters.merge(axes);
    for (const auto& [name, value] : trial.parameters) {
      trial.name += fmt::format("{}={} ", name, value == "auto" ? "{batch}" : value);
      if (name != "batch" && name != "parallel") trial.cell += value + ' ';
    }
    return plan(trial);
  }

  Trial variation(const std::string& flags, const Properties& axes = {}) {
    Trial trial{.name = flags, .parameters = {{"variation", flags}}, .command = "train " + flags};
    trial.parameters.merge(axes);
    return plan(trial);
  }

  Trial plan(const Trial& trial) {
    run.suite.add(trial);
    return run.suite.trials.back();
  }

  Attempt& ok(const Trial& trial, const Metrics& metrics) {
    return run.attempts.emplace_back(
        Attempt{.trial = trial, .outcome = Outcome::ok, .metrics = metrics, .hardware = "A100"});
  }

  /// Tokens a second for a model, and the unitless `speed` for a command.
  Attempt& ok(const Trial& trial, double rate, double memory = 1 << 30) {
    if (trial.command) return ok(trial, {{.name = "speed", .value = rate, .n = 1}});
    return ok(trial, {standard_metric("tokens_per_second", rate),
                      standard_metric("peak_memory_bytes", memory)});
  }

  Attempt& fail(const Trial& trial, Outcome outcome, const std::string& cause = "it broke") {
    return run.attempts.emplace_back(
        Attempt{.trial = trial, .outcome = outcome, .reason = {.cause = cause}});
  }

  [[nodiscard]] Result result() const { return summarise(run); }

  Run run;
};

/// The places of the trials that are marked best.
inline std::vector<size_t> best_of(const Result& result) {
  std::vector<size_t> best;
  for (size_t at = 0; at < result.trials.size(); ++at) {
    if (result.trials[at].best) best.push_back(at);
  }
  return best;
}

}  // namespace trainmark
