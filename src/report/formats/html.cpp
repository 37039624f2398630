#include <algorithm>
#include <span>

#include "base/text.h"
#include "report/charts/plots.h"
#include "report/formats/formats.h"
#include "report/formats/page.h"
#include "report/formats/view_page.h"

namespace trainmark {
namespace {

/// Step charts beyond the first are folded away, and beyond the second left out.
constexpr size_t kOpenStepCharts = 12;
constexpr size_t kMostStepCharts = 2000;
constexpr size_t kOpenCharts = 8;

std::string charts(std::span<const Plot> plots, bool small) {
  std::vector<std::string> drawn;
  for (const Plot& plot : plots) drawn.push_back(plot.svg);
  return html_charts(drawn, small);
}

/// Of very many charts, the first of each kind is in view.
std::string overview(const Result& result) {
  std::vector<Plot> plots = overview_plots(result);
  std::erase_if(plots, [](const Plot& plot) { return plot.is_lone_bar; });
  if (plots.size() <= kOpenCharts) return charts(plots, false);
  const auto rest = std::stable_partition(
      plots.begin(), plots.end(), [](const Plot& plot) { return !contains(plot.name, "-"); });
  return charts({plots.begin(), rest}, false) +
         html_folded(fmt::format("{} more", plots.end() - rest),
                     charts({rest, plots.end()}, false));
}

std::string step_times(const Result& result) {
  Trials trials = all_trials(result);
  std::stable_partition(trials.begin(), trials.end(),
                        [](const auto* trial) { return trial->best; });
  const auto scripts = std::ranges::count_if(trials, &Trial::is_script, &TrialResult::trial);
  std::string note = fmt::format("Any warm-up is shaded, and the dashed line is the {}.",
                                 scripts == 0                    ? "median"
                                 : scripts == std::ssize(trials) ? "mean"
                                                                 : "median, or a script's mean");
  if (trials.size() > 1 && trials.front()->best) note += " The best trials come first.";
  if (trials.size() > kMostStepCharts) {
    trials.resize(kMostStepCharts);
    note += fmt::format(" Only {} trials are drawn.", kMostStepCharts);
  }
  const std::vector<Plot> plots = step_plots(result, trials);
  if (plots.empty()) return "";
  const size_t open = std::min(plots.size(), kOpenStepCharts);
  std::string html = html_paragraph(note, "quiet") + charts(std::span(plots).first(open), true);
  if (open == plots.size()) return html;
  return html + html_folded(fmt::format("{} more", plots.size() - open),
                            charts(std::span(plots).subspan(open), true));
}

/// The page's subtitle leaves out those that are defaults.
Properties shared_settings(const Result& result) {
  const Labels labels(result);
  const bool has_settings = labels.by_axes() && !result.suite.traits().calibrates;
  return has_settings ? labels.axes().constant : Properties();
}

}  // namespace

std::string html_report(const Result& result, const View& view) {
  Properties environment = result.run.environment;
  if (result.run.created > 0) environment.set("started", format_time(result.run.created));
  PageExtras extras{.charts = overview(result)};
  extras.appendix = html_section("Step times", step_times(result)) +
                    html_section("Shared settings", html_properties(shared_settings(result))) +
                    html_section("Environment", html_properties(environment)) +
                    html_section(view.is_dry_run ? "Run it" : "Repeat it",
                                 html_code(format_command(view.command, 110)));
  if (!result.suite.traits().predicts) extras.failures_heading = "Without a result";
  return view_page(view, extras);
}

}  // namespace trainmark
