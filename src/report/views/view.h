#pragma once

#include <string>
#include <vector>

#include "report/charts/chart.h"
#include "report/report.h"
#include "report/views/labels.h"

namespace trainmark {

struct Section {
  std::string title;
  Table table;
  std::vector<std::string> legend;
  /// A pivot table: where it is too wide it goes on below, with its first column again.
  bool folds = false;
  /// If it has bars, the table has a row for each of their parts.
  StackedChart chart;
};

/// A line, and further lines that belong under it.
struct Statement {
  std::string text;
  std::vector<std::string> details;
  std::string logs;  ///< The folder with the logs that it speaks of, if any.
};

/// All that a report for people says, in plain text and in no format yet.
struct View {
  std::string title;
  std::string constants;  ///< The axes that all trials share.
  std::vector<Section> sections;
  std::vector<Statement> plan;  ///< Names with their commands, in a run that has run nothing.
  std::vector<Statement> failures;
  std::vector<Statement> warnings;
  std::vector<Statement> answer;
  std::vector<std::string> command;  ///< The words that repeat the run; none for an import.
  bool is_dry_run = false;           ///< So the command would run it for the first time.
};

/// Where `whole` is false, long lists end in "and 12 more".
[[nodiscard]] View view_of(const Result& result, const PivotAxes& axes, bool whole = false);

/// The parts of a view, each in a file of its own.
[[nodiscard]] std::vector<Section> trial_sections(const Result& result, const Labels& labels,
                                                  const Trials& trials);
[[nodiscard]] Section pivot_section(const Result& result, const Labels& labels, PivotAxes axes);
[[nodiscard]] std::vector<Statement> answer_of(const Result& result, const Labels& labels);

/// The command for a shell, continued over lines of at most `width` where its words allow.
[[nodiscard]] std::string format_command(const std::vector<std::string>& words, size_t width);

}  // namespace trainmark
