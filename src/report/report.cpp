#include "report/report.h"

#include "analysis/document/document.h"
#include "report/formats/formats.h"

namespace trainmark {

std::string render_report(const Result& result, const Style& style, const PivotAxes& axes) {
  const PivotAxes checked = checked_axes(axes, result.suite);
  switch (style.format) {
    case Format::json:
      return write_document(result);
    case Format::junit:
      return junit_report(result);
    case Format::csv:
      if (checked.rows.empty() && checked.columns.empty()) return csv_report(result);
      return render_table(pivot_section(result, Labels(result), checked).table, style);
    case Format::html:
      return html_report(result, view_of(result, checked, Detail::whole));
    case Format::md:
      return markdown_report(result, view_of(result, checked, Detail::verbose));
    case Format::table:
      break;
  }
  return terminal_report(result, view_of(result, checked, style.detail), style);
}

}  // namespace trainmark
