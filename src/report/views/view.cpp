#include "report/views/view.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "base/wrapping.h"
#include "report/views/calibration_view.h"
#include "report/views/fit_view.h"
#include "report/views/plan_view.h"
#include "report/views/profile_view.h"

namespace trainmark {
namespace {

constexpr size_t kMostStatements = 20;
/// Under a pivot table, more trials than this are cut down to the best ones.
constexpr size_t kMostDetails = 40;
constexpr size_t kBriefCause = 200;

bool is_plan(const Result& result) {
  return std::all_of(result.trials.begin(), result.trials.end(), [](const TrialResult& trial) {
    return trial.attempts.empty() &&
           (trial.outcome == Outcome::planned || was_not_run(trial.outcome));
  });
}

bool suits_a_pivot(const Result& result, const Labels& labels) {
  const auto any = [&](const auto& holds) {
    return std::any_of(result.trials.begin(), result.trials.end(), holds);
  };
  return !any([](const TrialResult& trial) { return !is_model_trial(trial); }) &&
         any([](const TrialResult& trial) { return trial.best; }) &&
         (result.suite.traits().is_imported || !labels.places().empty() ||
          any([&](const TrialResult& trial) { return is_searched(result, trial); }));
}

std::string title_of(const Result& result) {
  const RunInfo& run = result.run;
  if (!run.id.empty()) return "Run " + run.id + (run.name ? " (" + *run.name + ")" : "");
  if (run.name) return *run.name;
  if (const SuiteTraits& traits = result.suite.traits();
      !traits.is_runnable && !traits.is_imported) {
    return "Scan of " + plural(result.trials.size(), traits.noun);
  }
  return is_plan(result) ? "Plan" : "";
}

std::string constants_of(const Result& result, const Labels& labels, Detail detail) {
  const Properties constant = shown_constants(labels.axes().constant, detail);
  std::vector<std::string> words;
  for (const auto& [name, value] : constant) {
    if (!labels.by_axes() && (!result.suite.traits().compares_variations || name != "batch"))
      continue;
    if (name != "hardware" && name != "model") words.push_back(fmt::format("{}={}", name, value));
  }
  std::string subject = labels.by_axes() ? constant.get("model") : "";
  if (const auto hardware = constant.find("hardware")) subject += " on " + *hardware;
  if (!subject.empty() && !words.empty()) subject += ", ";
  return std::string(trim(subject + join(words, " ")));
}

void cut(std::vector<Statement>& statements, size_t most) {
  if (statements.size() <= most + 1) return;
  const size_t more = statements.size() - most;
  statements.resize(most);
  statements.push_back({fmt::format("and {} more, which --format html and json list", more)});
}

/// Without the sizes that a search tried on its way to a choice, unless they failed.
Trials without_scouting(const Result& result) {
  Trials trials = all_trials(result);
  std::erase_if(trials, [&](const TrialResult* each) {
    const Finding* finding = finding_of(result, *each);
    return finding != nullptr && finding->batch && !each->best &&
           finding->batch != count_of(each->trial.parameters, "batch") &&
           !is_failure(result.suite, each->trial, each->outcome);
  });
  return trials;
}

std::vector<Statement> failures_of(const Result& result, const Labels& labels, Trials failed,
                                   Detail detail) {
  std::erase_if(failed, [](const TrialResult* trial) {
    return trial->outcome == Outcome::ok || trial->outcome == Outcome::planned;
  });
  // Faults first, so that a long list of sizes that did not fit cannot bury one.
  std::stable_partition(failed.begin(), failed.end(), [&](const TrialResult* t) {
    return is_failure(result.suite, t->trial, t->outcome);
  });
  std::vector<Statement> failures;
  for (const Trials& alike : group_by(failed, ending_of)) {
    const TrialResult& first = *alike.front();
    std::vector<std::string> ending{ending_of(first)};
    if (detail <= Detail::brief) ending = wrap_words(ending.front(), kBriefCause);
    Statement& failure = failures.emplace_back(Statement{
        fmt::format("{}: {}{}", labels.of(alike), ending.front(), ending.size() > 1 ? " …" : "")});
    std::vector<std::string> found;
    for (const Metric& metric : first.metrics) {
      if (metric.value && alike.size() == 1) found.push_back(describe_value(metric));
    }
    if (!found.empty()) failure.details.push_back("it did give " + join(found, ", "));
    if (!first.reason.hint.empty()) failure.details.push_back("hint: " + first.reason.hint);
    const bool has_logs = !first.attempts.empty() && !first.attempts.front().folder.empty() &&
                          first.attempts.front().action == Action::measure;
    if (has_logs && result.run.fingerprint.empty() &&
        is_failure(result.suite, first.trial, first.outcome)) {
      failure.logs = first.attempts.front().folder;
    }
  }
  return failures;
}

/// Warnings that say the same, with the trials that have them.
struct Warned {
  std::string first;
  Trials trials;
  bool figures_differ = false;
};

std::vector<Statement> warnings_of(const Result& result, const Labels& labels, bool whole) {
  std::vector<Warned> all;
  std::unordered_map<std::string, size_t> places;
  for (const TrialResult& trial : result.trials) {
    for (const Notice& warning : trial.warnings) {
      const std::string line = warning.line();
      const std::string key = !whole && repeats_in_other_figures(warning.code)
                                  ? std::string(name_of(warning.code))
                                  : line;
      const auto [place, is_new] = places.try_emplace(key, all.size());
      Warned& warned = is_new ? all.emplace_back(Warned{line}) : all[place->second];
      if (!is_new && warned.trials.back() == &trial) continue;
      warned.trials.push_back(&trial);
      warned.figures_differ = warned.figures_differ || line != warned.first;
    }
  }
  std::vector<Statement> warnings;
  if (const int64_t jobs = result.suite.settings.jobs; jobs > 1 && !is_plan(result)) {
    warnings.push_back({fmt::format(
        "up to {} trials ran side by side (--jobs), on devices or cores of their own; they shared "
        "the rest of the machine",
        jobs)});
  }
  for (const auto& [warning, trials, figures_differ] : all) {
    const std::string who = figures_differ ? labels.of(*trials.front()) : labels.of(trials);
    warnings.push_back({fmt::format("{}: {}", who, warning)});
    if (figures_differ) {
      warnings.back().details = {"likewise " + labels.of(Trials(trials.begin() + 1, trials.end()))};
    }
  }
  return warnings;
}

/// Where presets found the figures. The trials of one command all print the same kind of line.
std::vector<Statement> sources_of(const Result& result, const Labels& labels) {
  std::vector<Statement> sources;
  for (const TrialResult& trial : result.trials) {
    Statement source{"What was read in " + labels.of(trial) + ":"};
    for (const Metric& metric : trial.metrics) {
      if (!metric.value || metric.source.empty()) continue;
      source.details.push_back(metric.name + ": " + printable(metric.source));
    }
    if (source.details.empty()) continue;
    sources.push_back(std::move(source));
    if (result.suite.traits().compares_variations) break;
  }
  return sources;
}

/// Without the flags that only say where and how this one report was shown.
std::vector<std::string> command_of(const Result& result) {
  const std::vector<std::string>& argv = result.run.argv;

  if (argv.empty() || argv[0] == "report" || result.suite.traits().is_imported) return {};
  std::vector<std::string> words{"trainmark"};
  for (size_t at = 0; at < argv.size(); ++at) {
    if (argv[at] == "--") {
      words.insert(words.end(), argv.begin() + static_cast<ptrdiff_t>(at), argv.end());
      break;
    }
    const std::string flag = argv[at].substr(0, argv[at].find('='));
    if (flag == "--format" || flag == "--output" || flag == "--plots") {
      at += flag == argv[at] ? 1 : 0;
    } else if (flag != "--dry-run" && flag != "--dry_run") {
      words.push_back(argv[at]);
    }
  }
  return words;
}

std::vector<Statement> plan_of(const Result& result, const Labels& labels) {
  std::vector<Statement> plan;
  for (const TrialResult& trial : result.trials) {
    Statement& entry = plan.emplace_back(Statement{labels.of(trial)});
    if (trial.trial.command) entry.details.push_back(*trial.trial.command);
  }
  return plan;
}

/// What was built and fed, for tasks whose name and axes do not tell it.
std::vector<Statement> inputs_of(const Result& result) {
  std::vector<std::string> lines;
  for (const TrialResult& trial : result.trials) {
    if (trial.trial.parameters.get("task") == "image-classification") continue;
    for (const Attempt& attempt : trial.attempts) {
      const auto inputs = attempt.settings.find("inputs");
      if (!inputs) continue;
      add_once(lines, fmt::format("{} was built, and each sample has {}.",
                                  attempt.settings.get("architecture"), *inputs));
    }
  }
  std::vector<Statement> statements;
  statements.reserve(lines.size());
  for (std::string& line : lines) statements.push_back({std::move(line)});
  return statements;
}

void append(std::vector<Statement>& to, const std::vector<Statement>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

/// The tally is part of the answer where something failed, or where there is no other.
void add_answer(const Result& result, const Labels& labels, Detail detail, View& view) {
  view.answer = answer_of(result, labels);
  append(view.answer, profile_answer(result, labels));
  if (view.answer.empty() || exit_status(result) != 0 || is_plan(result)) {
    view.answer.push_back(tally(result));
  } else if (detail > Detail::brief) {
    view.notes.push_back(tally(result));
  }
}

/// A brief view has a pivot table only where it says more than the table of trials.
void add_tables(const Result& result, const Labels& labels, const PivotAxes& axes, Detail detail,
                Trials shown, View& view) {
  const bool is_brief = detail <= Detail::brief;
  const bool is_imported = result.suite.traits().is_imported;
  const bool asked = !axes.rows.empty() || !axes.columns.empty();
  std::string title;
  if (!is_plan(result) && (asked || suits_a_pivot(result, labels))) {
    const Digits digits = detail == Detail::whole ? Digits::supported
                          : is_imported           ? Digits::usual
                                                  : digits_for(detail);
    Section pivot = pivot_section(result, labels, axes, digits);
    if (!is_brief || asked || is_imported || pivot.table.columns.size() > 2) {
      view.sections.push_back(std::move(pivot));
      title = shown.size() == result.trials.size() ? "Every trial" : "The best trials";
      if (detail != Detail::whole && shown.size() > kMostDetails) {
        std::erase_if(shown, [](const TrialResult* trial) { return !trial->best; });
        title = fmt::format("The best of {}; --format html, csv and json have them all",
                            plural(result.trials.size(), "trial"));
      }
    }
  }
  for (Section& section : trial_sections(result, labels, shown, digits_for(detail))) {
    if (section.title.empty()) section.title = title;
    view.sections.push_back(std::move(section));
  }
  if (auto parts = parts_section(result, labels)) view.sections.push_back(std::move(*parts));
}

void describe_trials(const Result& result, const Labels& labels, const PivotAxes& axes,
                     Detail detail, View& view) {
  const Trials shown = detail <= Detail::brief ? without_scouting(result) : all_trials(result);
  view.constants = constants_of(result, labels, detail);
  view.failures = failures_of(result, labels, shown, detail);
  view.warnings = warnings_of(result, labels, detail == Detail::whole);
  add_answer(result, labels, detail, view);
  append(view.notes, inputs_of(result));
  std::vector<Statement> sources = sources_of(result, labels);
  if (detail != Detail::whole) {
    for (auto* list : {&sources, &view.failures, &view.warnings}) cut(*list, kMostStatements);
  }
  append(view.notes, sources);
  if (shown.size() < result.trials.size()) {
    view.more = fmt::format("`trainmark report RUN --verbose` shows all {}.",
                            plural(result.trials.size(), "trial"));
  }
  if (is_plan(result) && !labels.by_axes()) {
    view.plan = plan_of(result, labels);
  } else {
    add_tables(result, labels, axes, detail, shown, view);
  }
}

/// A word that cannot be printed as it is, such as one with a tab, takes the form $'…'.
std::string quote_visibly(const std::string& word) {
  const std::string one_line = replace_all(word, "\n", "");
  if (printable(one_line) == one_line) return shell_quote(word);
  std::string quoted = "$'";
  for (const unsigned char c : word) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '\'' && c != '\\';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return quoted + "'";
}

}  // namespace

View view_of(const Result& result, const PivotAxes& axes, Detail detail) {
  const Labels labels(result);
  const SuiteTraits& traits = result.suite.traits();
  View view{.title = title_of(result),
            .command = command_of(result),
            .is_dry_run = result.run.id.empty() && !result.run.name && is_plan(result)};
  // A dry run is there to show what would be run.
  if (view.is_dry_run) detail = std::max(detail, Detail::verbose);
  if (traits.ranks_plans && !view.is_dry_run) {
    describe_plans(result, view);
  } else if (traits.calibrates && result.trials.size() == 1 && device_file_of(result)) {
    describe_calibration(result.trials.front(), view);
  } else if (traits.predicts && !is_plan(result)) {
    if (!axes.rows.empty() || !axes.columns.empty()) {
      view.sections.push_back(pivot_section(
          result, labels, axes, detail == Detail::whole ? Digits::supported : Digits::usual));
    }
    describe_fit(result, detail, view);
    append(view.notes, inputs_of(result));
  } else {
    describe_trials(result, labels, axes, detail, view);
  }
  return view;
}

std::string format_command(const std::vector<std::string>& words, size_t width) {
  std::vector<std::string> pieces;
  for (size_t at = 0; at < words.size(); ++at) {
    std::string& piece = pieces.emplace_back(quote_visibly(words[at]));
    if (piece.starts_with("--") && at + 1 < words.size() && !words[at + 1].starts_with("--")) {
      piece += ' ' + quote_visibly(words[++at]);
    }
  }
  std::vector<std::string> lines = split(continued_command(pieces, width, 2), '\n');
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

}  // namespace trainmark
