#include "report/views/bare_view.h"

#include "base/text.h"
#include "report/formats/formats.h"
#include "report/formats/page.h"
#include "report/formats/view_page.h"

namespace trainmark {

std::string render_view(const View& view, const Style& style,
                        const std::vector<std::string>& charts) {
  if (style.format == Format::html) return view_page(view, {.charts = html_charts(charts)});
  return style.format == Format::md ? markdown_report({}, view) : terminal_report({}, view, style);
}

std::string format_change(std::optional<double> percent) {
  if (!percent) return "";
  const std::string digits = format_percent(*percent);
  return (*percent > 0 && digits != "0" ? "+" : "") + digits + "%";
}

std::string format_exactly(std::optional<double> value) {
  return value ? fmt::format("{}", *value) : "";
}

}  // namespace trainmark
