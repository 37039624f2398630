#pragma once

#include <string>

#include "report/views/view.h"

namespace trainmark {

/// What a page has beside its view. `charts` and `appendix` are HTML, from page.h.
struct PageExtras {
  std::string charts;
  std::string appendix;
  std::string failures_heading = "Causes";
};

/// The layout of every page: the answer, the warnings, the charts, the tables, and then the rest.
[[nodiscard]] std::string view_page(const View& view, const PageExtras& extras);

}  // namespace trainmark
