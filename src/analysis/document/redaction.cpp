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
  bool identifies_trial = false;
};

template <typename Visit>
void visit_properties(Properties& properties, const Visit& visit, bool identifies_trial = false) {
  for (const auto& [name, value] : properties) {
    std::string text = value;
    visit(text, {.name = name, .identifies_trial = identifies_trial});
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
  visit(trial.name, {.identifies_trial = true});
  visit_properties(trial.parameters, visit, true);
  visit(trial.cell, {.identifies_trial = true});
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
  if (auto& baseline = suite.presentation.baseline) visit(*baseline, {.identifies_trial = true});
}

template <typename Visit>
void visit_request(Result& result, const Visit& visit) {
  visit_arguments(result.run.argv, visit);
  visit_properties(result.run.environment, visit);
  visit_suite(result.suite, visit);
}

/// Where a text identifies a trial, a secret leaves so many `digits` of its digest behind.
auto hider(const Secrets& secrets, size_t digits = 0) {
  return [&secrets, digits](std::string& text, Context context) {
    if (text.empty()) return;
    text =
        secrets.hide(text, context.reliance, context.name, context.identifies_trial ? digits : 0);
  };
}

auto learner(Secrets& secrets) {
  return [&secrets](std::string& text, Context context) {
    secrets.learn(text, context.reliance, context.name);
  };
}

/// The notices and quoted log lines of a TrialResult or an Attempt.
template <typename Holder, typename Visit>
void visit_messages(Holder& holder, const Visit& visit) {
  const auto visit_notice = [&](Notice& notice) {
    visit(notice.cause, {});
    visit(notice.hint, {});
  };
  visit_notice(holder.reason);
  for (Notice& warning : holder.warnings) visit_notice(warning);
  for (Metric& metric : holder.metrics) visit(metric.source, {});
  for (Advice& advice : holder.advice) visit_notice(advice.notice);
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
  const auto hide = hider(secrets, digits_needed(result.trials, secrets));
  visit_request(result, hide);
  for (TrialResult& row : result.trials) {
    visit_trial(row.trial, hide);
    visit_messages(row, hide);
    for (Attempt& attempt : row.attempts) {
      attempt.trial = row.trial;
      visit_messages(attempt, hide);
      visit_properties(attempt.settings, hide);
    }
  }
  for (Finding& finding : result.findings) hide(finding.note, {});
}

void redact_notices(Attempt& attempt) { visit_messages(attempt, hider(own_secrets())); }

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
