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
  bool is_pivot = false;
  /// If it has bars, the table has a row for each of their parts.
  StackedChart chart;
};

/// A line, and further lines that belong under it.
struct Statement {
  std::string text;
  std::vector<std::string> details;
  std::string logs;                     ///< The folder with the logs that it speaks of, if any.
  std::vector<std::string> background;  ///< Further details, which a brief report leaves out.
};

/// All that a report for people says, in plain text and in no format yet.
struct View {
  std::string title;
  std::string constants;  ///< The axes that all trials share.
  std::vector<Section> sections;
  std::vector<Statement> plan;  ///< Names with their commands, in a run that has run nothing.
  std::vector<Statement> failures;
  std::vector<Statement> warnings;
  std::vector<Statement> answer;     ///< It comes first. Its details are its caveats.
  std::vector<Statement> notes;      ///< How the figures came about. They come last.
  std::string more;                  ///< Where to find what a brief view leaves out.
  std::vector<std::string> command;  ///< The words that repeat the run; none for an import.
  bool is_dry_run = false;           ///< So the command would run it for the first time.
};

[[nodiscard]] View view_of(const Result& result, const PivotAxes& axes, Detail detail);

/// The parts of a view, each in a file of its own.
[[nodiscard]] std::vector<Section> trial_sections(const Result& result, const Labels& labels,
                                                  const Trials& trials, Digits digits);
/// The usual digits of its rates are VectorLM's two decimals.
[[nodiscard]] Section pivot_section(const Result& result, const Labels& labels, PivotAxes axes,
                                    Digits digits = Digits::usual);
[[nodiscard]] std::vector<Statement> answer_of(const Result& result, const Labels& labels);
/// "9 trials: 8 ok, 1 failed."
[[nodiscard]] Statement tally(const Result& result);

/// The command for a shell, continued over lines of at most `width` where its words allow.
[[nodiscard]] std::string format_command(const std::vector<std::string>& words, size_t width);

}  // namespace trainmark
