#include "analysis/document/redaction.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "analysis/document/secrets.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// Where a text stands. Its `name` is that of the variable or flag whose value it is.
struct Context {
  std::string_view name;
  bool names_mislead = false;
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
void visit_trial(Trial& trial, const Visit& visit) {
  visit(trial.name, {});
  visit_properties(trial.parameters, visit);
  if (trial.command) visit(*trial.command, {});
  visit(trial.cell, {});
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
    visit(model->config, {.names_mislead = true});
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

class Redactor {
 public:
  Redactor() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view variable = *entry;
      const size_t equals = variable.find('=');
      const std::string_view value = variable.substr(equals + 1);
      if (value.size() >= 8 && !value.starts_with('/')) learn(value, {variable.substr(0, equals)});
    }
  }

  /// Remembers the secrets in a text, so that they are known where nothing else gives them away.
  void learn(std::string_view text, Context context) {
    for (const std::string_view secret : secrets_in(text, context)) {
      // A short one would be found inside innocent words and numbers.
      if (secret.size() >= 6 && known_.size() < kMostKnown && !contains(kRedacted, secret)) {
        known_.emplace(secret);
      }
    }
  }

  void operator()(std::string& text, Context context) const {
    if (text.empty()) return;
    const std::vector<std::string_view> secrets = secrets_in(text, context);
    if (!secrets.empty()) {
      std::string clean;
      const char* copied = text.data();
      for (const std::string_view secret : secrets) {
        clean.append(copied, secret.data()).append(kRedacted);
        copied = secret.data() + secret.size();
      }
      text = clean.append(text, copied - text.data());
    }
    // Backwards, so that a secret goes before another that it begins with.
    // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
    for (auto secret = known_.rbegin(); secret != known_.rend(); ++secret) {
      if (contains(text, *secret)) text = replace_all(std::move(text), *secret, kRedacted);
    }
  }

 private:
  static constexpr size_t kMostKnown = 256;

  static std::vector<std::string_view> secrets_in(std::string_view text, Context context) {
    if (!context.name.empty() && is_secret(context.name, text)) return {text};
    return context.names_mislead ? find_evident_secrets(text) : find_secrets(text);
  }

  std::set<std::string> known_;
};

}  // namespace

void redact(Result& result) {
  Redactor redactor;
  visit_request(result, [&](std::string& text, Context context) { redactor.learn(text, context); });
  visit_request(result, redactor);
  const auto redact_notice = [&](Notice& notice) {
    redactor(notice.cause, {});
    redactor(notice.hint, {});
  };
  const auto redact_story = [&](auto& teller) {
    redact_notice(teller.reason);
    for (Notice& warning : teller.warnings) redact_notice(warning);
    for (Metric& metric : teller.metrics) redactor(metric.source, {});
    for (Advice& advice : teller.advice) redact_notice(advice.notice);
  };
  for (TrialResult& row : result.trials) {
    visit_trial(row.trial, redactor);
    redact_story(row);
    for (Attempt& attempt : row.attempts) {
      attempt.trial = row.trial;
      redact_story(attempt);
      visit_properties(attempt.settings, redactor);
    }
  }
  for (Finding& finding : result.findings) redactor(finding.note, {});
}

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
