#include "cli/show_result.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/idle_flags.h"
#include "cli/output.h"
#include "os/terminal.h"
#include "report/charts/plots.h"
#include "report/report.h"

namespace trainmark {
namespace {

PivotAxes pivot_axes(const Arguments& arguments) {
  return {arguments.list("rows"), arguments.list("columns")};
}

/// The folder is made later, so what counts is the nearest part of its path that exists.
void check_plot_folder(const std::string& folder) {
  std::error_code ignored;
  Path known = std::filesystem::absolute(folder, ignored);
  while (known.has_relative_path() && !std::filesystem::exists(known, ignored)) {
    known = known.parent_path();
  }
  if (!std::filesystem::is_directory(known, ignored) || access(known.c_str(), W_OK) != 0) {
    throw InputError("cannot write --plots " + folder, "name a folder that you can write to");
  }
}

void write_plots(const Path& folder, const Result& result) {
  const std::vector<Plot> plots = plot_files(result);
  if (plots.empty()) return warn("--plots: there is no result to draw");
  make_folder(folder);
  for (const Plot& plot : plots) write_file(folder / (plot.name + ".svg"), plot.svg);
}

}  // namespace

Flag verbose_flag() {
  return {"verbose", Takes::nothing, "",
          "show every trial, setting and column, and the output of running trials", "Output"};
}

Flags report_flags() {
  return output_flags() +
         Flags{
             verbose_flag(),
             {"rows", Takes::each, "AXES", "the axes down a pivot table: method,devices", "Output"},
             {"columns", Takes::each, "AXES", "the axes across it: model,seq", "Output"},
             {"plots", Takes::one, "DIR", "write the charts there, as SVG", "Output"}};
}

void check_report_flags(const Arguments& arguments, const Suite& suite) {
  static_cast<void>(checked_axes(pivot_axes(arguments), suite));
  if (const auto folder = arguments.value("plots")) check_plot_folder(*folder);
  static_cast<void>(read_style(arguments));
}

void check_pivot_size(const Arguments& arguments, const Suite& suite) {
  const PivotAxes axes = pivot_axes(arguments);
  if (axes.rows.empty() && axes.columns.empty()) return;
  const Result planned = summarise({.suite = suite});
  static_cast<void>(pivot_section(planned, Labels(planned), checked_axes(axes, suite)));
}

void show_aside(const Result& result) {
  show_aside(Detail::brief, [&](const Style& style) { return render_report(result, style); });
}

void show_result(const Arguments& arguments, const Result& result) {
  check_report_flags(arguments, result.suite);
  warn_of_idle_output_flags(arguments);
  deliver_report(arguments, read_style(arguments), [&](const Style& style) {
    return render_report(result, style, pivot_axes(arguments));
  });
  if (const auto folder = arguments.value("plots")) write_plots(*folder, result);
}

}  // namespace trainmark
