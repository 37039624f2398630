#include "analysis/document/redaction.h"

#include <algorithm>
#include <map>

#include "base/secrets.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// Where a text stands. Its `name` is that of the variable or flag whose value it is.
struct Context {
  std::string_view name;
  Reliance reliance = Reliance::on_names;
};

template <typename Visit>
void visit_properties(Properties& properties, const Visit& visit) {
  for (const auto& [name, value] : properties) {
    std::string text = value;
    visit(text, {name});
    if (text != value) properties.set(name, std::move(text));
  }
}

template <typename Visit>
void visit_arguments(std::vector<std::string>& argv, const Visit& visit) {
  for (size_t at = 0; at < argv.size(); ++at) {
    const bool follows_flag = at > 0 && argv[at - 1].starts_with('-') &&
                              argv[at - 1].find_first_of(" =") == std::string::npos;
    const bool is_value = follows_flag && !argv[at].starts_with("--");
    visit(argv[at], {is_value ? std::string_view(argv[at - 1]) : ""});
  }
}

template <typename Visit>
void visit_identity(Trial& trial, const Visit& visit) {
  visit(trial.name, {});
  visit_properties(trial.parameters, visit);
  visit(trial.cell, {});
}

template <typename Visit>
void visit_trial(Trial& trial, const Visit& visit) {
  visit_identity(trial, visit);
  if (trial.command) visit(*trial.command, {});
  visit(trial.reason.cause, {});
}

template <typename Visit>
void visit_suite(Suite& suite, const Visit& visit) {
  for (Workload& workload : suite.workloads) {
    visit(workload.name, {});
    visit_properties(workload.variables, visit);
    if (auto* command = std::get_if<CommandWorkload>(&workload.what); command && command->commits) {
      visit(command->commits->build, {});
      visit(command->commits->install, {});
    }
    auto* model = std::get_if<ModelWorkload>(&workload.what);
    if (model == nullptr) continue;
    visit(model->id, {});
    visit(model->config, {.reliance = Reliance::on_shapes});
    visit_properties(model->options, visit);
  }
  for (Trial& trial : suite.trials) visit_trial(trial, visit);
  visit_properties(suite.settings.launcher.options, visit);
  if (suite.presentation.baseline) visit(*suite.presentation.baseline, {});
}

template <typename Visit>
void visit_request(Result& result, const Visit& visit) {
  visit_arguments(result.run.argv, visit);
  visit_properties(result.run.environment, visit);
  visit_suite(result.suite, visit);
}

auto hider(const Secrets& secrets, size_t digits = 0) {
  return [&secrets, digits](std::string& text, Context context) {
    if (!text.empty()) text = secrets.hide(text, context.reliance, context.name, digits);
  };
}

auto learner(Secrets& secrets) {
  return [&secrets](std::string& text, Context context) {
    secrets.learn(text, context.reliance, context.name);
  };
}

template <typename Teller, typename Visit>
void visit_story(Teller& teller, const Visit& visit) {
  const auto visit_notice = [&](Notice& notice) {
    visit(notice.cause, {});
    visit(notice.hint, {});
  };
  visit_notice(teller.reason);
  for (Notice& warning : teller.warnings) visit_notice(warning);
  for (Metric& metric : teller.metrics) visit(metric.source, {});
  for (Advice& advice : teller.advice) visit_notice(advice.notice);
}

/// How many digits of a digest keep apart the trials that differ only in a secret; mostly none.
size_t digits_needed(const std::vector<TrialResult>& rows, const Secrets& secrets) {
  const auto keeps_apart = [&](size_t digits) {
    std::map<std::string, std::string> originals;
    return std::ranges::all_of(rows, [&](const TrialResult& row) {
      Trial hidden{.name = row.trial.name, .parameters = row.trial.parameters};
      visit_identity(hidden, hider(secrets, digits));
      if (hidden.name == row.trial.name && hidden.parameters == row.trial.parameters) return true;
      const std::string own = row.trial.name + row.trial.parameters.key();
      return originals.try_emplace(hidden.name + hidden.parameters.key(), own).first->second == own;
    });
  };
  size_t digits = 0;
  while (digits < 16 && !keeps_apart(digits)) digits += 4;
  return digits;
}

}  // namespace

void redact(Result& result) {
  Secrets secrets;
  visit_request(result, learner(secrets));
  if (const size_t digits = digits_needed(result.trials, secrets); digits > 0) {
    const auto mark = hider(secrets, digits);
    for (Trial& trial : result.suite.trials) visit_identity(trial, mark);
    for (TrialResult& row : result.trials) visit_identity(row.trial, mark);
    if (auto& baseline = result.suite.presentation.baseline) mark(*baseline, {});
  }
  const auto hide = hider(secrets);
  visit_request(result, hide);
  for (TrialResult& row : result.trials) {
    visit_trial(row.trial, hide);
    visit_story(row, hide);
    for (Attempt& attempt : row.attempts) {
      attempt.trial = row.trial;
      visit_story(attempt, hide);
      visit_properties(attempt.settings, hide);
    }
  }
  for (Finding& finding : result.findings) hide(finding.note, {});
}

void redact_notices(Attempt& attempt) { visit_story(attempt, hider(own_secrets())); }

void learn_secrets(Suite suite) { visit_suite(suite, learner(own_secrets())); }

void learn_secrets(std::vector<std::string> argv) { visit_arguments(argv, learner(own_secrets())); }

std::vector<std::string> redacted(std::vector<std::string> argv) {
  Result result{.run = RunInfo{.argv = std::move(argv)}};
  redact(result);
  return result.run.argv;
}

bool holds_redaction(const Suite& suite) {
  bool found = false;
  Suite copy = suite;
  visit_suite(copy,
              [&](std::string& text, Context) { found = found || contains(text, kRedacted); });
  return found;
}

}  // namespace trainmark
