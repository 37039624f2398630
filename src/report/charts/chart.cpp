#include "report/charts/chart.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/embedded.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wrapping.h"
#include "report/formats/escape.h"
#include "report/formats/table.h"

namespace trainmark {
namespace {

/// Pixels that a character takes, at the most, and that a line of text takes.
constexpr double kCharacter = 7;
constexpr double kLine = 16;
constexpr double kEdge = 14;
constexpr double kBold = 1.15;  // How much wider bold text is.
constexpr double kStackHeight = 18;
/// A shorter whisker hardly shows beyond its marker.
constexpr double kShortestWhisker = 12;
/// A page enlarges a chart by a quarter on a wide screen, and shrinks it by a fifth on a phone.
constexpr double kWidth = 440;
constexpr double kSmallWidth = 360;

double width_of(std::string_view text) {
  return kCharacter * static_cast<double>(display_width(text));
}

/// Maps values to pixels.
struct Scale {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double from = 0;
  double to = 0;
  bool log = false;

  void include(double value) {
    if (!std::isfinite(value) || std::abs(value) > 1e300 || (log && value <= 0)) return;
    least = std::min(least, value);
    most = std::max(most, value);
  }

  /// A very wide interval is cut off, so that it does not flatten the rest.
  void include(const auto& figure, double value) {
    for (const double each : {value, figure.low.value_or(0), figure.high.value_or(0)}) {
      include(std::clamp(each, -2 * std::abs(value), 2 * std::abs(value)));
    }
  }

  [[nodiscard]] bool holds(double value) const { return least <= value && value <= most; }

  double operator()(double value) const {
    if (!(least < most) || std::isnan(value)) return (from + to) / 2;
    const double inside = std::clamp(value, least, most);
    const double part =
        log ? std::log(inside / least) / std::log(most / least) : (inside - least) / (most - least);
    return from + part * (to - from);
  }

  /// About `count` round numbers within the range, at least `finest` apart.
  [[nodiscard]] std::vector<double> ticks(int count, double finest = 0) const {
    const double rough = std::max((most - least) / count, finest);
    if (!std::isnormal(rough) || least > most) return {};
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double lead = rough / power;
    const double step = power * (lead <= 1 ? 1 : lead <= 2 ? 2 : lead <= 5 ? 5 : 10);
    std::vector<double> values;
    for (int at = 0; at <= count; ++at) {
      const double value = (std::ceil(least / step) + at) * step;
      if (value <= most) values.push_back(value == 0 ? 0 : value);
    }
    return values;
  }
};

std::string text(double x, double y, std::string_view css, std::string_view words) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>)", x, y, css,
                     escape_markup(words));
}

std::string line(double x1, double y1, double x2, double y2, std::string_view css) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" class="{}"/>)", x1, y1, x2, y2, css);
}

std::string box(double x, double y, double width, double height, std::string_view css) {
  return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" class="{}"/>)",
                     x, y, width, height, css);
}

std::string with_tip(const std::string& svg, std::string_view tip) {
  return tip.empty() ? svg : "<g><title>" + escape_markup(tip) + "</title>" + svg + "</g>";
}

std::string colour(size_t series) { return fmt::format("s{}", series % kMostSeries); }

std::string marker(double x, double y, size_t series) {
  constexpr const char* kShapes[kMostSeries] = {
      "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
      "m-3.6-3.6h7.2v7.2h-7.2z",
      "m0-5l5 8.5h-10z",
      "m0-5l5 5-5 5-5-5z",
      "m0 5l5-8.5h-10z",
      "m-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z"};
  return fmt::format(R"(<path d="M{:.1f} {:.1f}{}" class="dot {}"/>)", x, y,
                     kShapes[series % kMostSeries], colour(series));
}

/// Draws the title, and moves `y` below it.
std::string heading(std::string_view title, double width, double& y) {
  std::string svg;
  std::vector<std::string> lines = wrap(title, static_cast<size_t>((width - 2 * kEdge) / 7.6));
  lines.resize(std::min<size_t>(lines.size(), 3));
  for (const std::string& words : lines) svg += text(kEdge, y += kLine, "title", words);
  return svg;
}

/// Draws text over as many lines as it needs, up to six, and moves `y` to the last of them.
std::string text_lines(std::string_view words, std::string_view css, double width, double& y,
                       double x = kEdge) {
  constexpr size_t kMostLines = 6;
  const auto columns = static_cast<size_t>((width - kEdge / 2 - x) / kCharacter);
  std::vector<std::string> lines = wrap(words, columns);
  if (lines.size() > kMostLines) {
    lines[kMostLines - 1] = shorten(lines[kMostLines - 1] + ' ' + lines[kMostLines], columns);
    lines.resize(kMostLines);
  }
  std::string svg;
  for (const std::string& each : lines) {
    if (!each.empty()) svg += text(x, y += kLine, css, each);
  }
  return svg;
}

/// A whisker along `direction`, 'H' or 'V'. An end that is cut off has no cap.
std::string whisker(char direction, double across, const Scale& scale, double low, double high,
                    std::string_view css) {
  const auto point = [&](double along, double aside) {
    return direction == 'H' ? fmt::format("{:.1f} {:.1f}", along, across + aside)
                            : fmt::format("{:.1f} {:.1f}", across + aside, along);
  };
  std::string path = fmt::format("M{}{}{:.1f}", point(scale(low), 0), direction, scale(high));
  for (const double end : {low, high}) {
    if (!scale.holds(end)) continue;
    path += fmt::format("M{}L{}", point(scale(end), -4), point(scale(end), 4));
  }
  return fmt::format(R"(<path d="{}" class="interval {}"/>)", path, css);
}

/// What a caption can say of a chart's whiskers.
struct DrawnWhiskers {
  size_t count = 0;
  bool some_lack = false;
  bool some_are_cut = false;
  double longest = 0;  ///< In pixels.

  void add(const auto& figure, const Scale& scale) {
    if (!figure.low || !figure.high) {
      some_lack = true;
      return;
    }
    ++count;
    some_are_cut = some_are_cut || !scale.holds(*figure.low) || !scale.holds(*figure.high);
    longest = std::max(longest, std::abs(scale(*figure.high) - scale(*figure.low)));
  }

  /// "95% intervals where known. One without a cap goes on beyond the chart."
  [[nodiscard]] std::string described_as(std::string_view meaning) const {
    return fmt::format("{}{}{}", meaning, some_lack ? " where known" : "",
                       some_are_cut ? ". One without a cap goes on beyond the chart" : "");
  }
};

std::string caption_of(const LineChart& chart, const Scale& y) {
  DrawnWhiskers whiskers;
  std::vector<std::string> sentences;
  if (!chart.caption.empty()) sentences.push_back(chart.caption);
  for (const Curve& series : chart.series) {
    for (const Point& point : series.points) {
      if (!series.is_guide) whiskers.add(point, y);
      if (point.ringed) add_once(sentences, fmt::format("A ring marks {}.", chart.ring));
    }
  }
  if (chart.series.size() > 1 &&
      std::ranges::any_of(chart.marks, [](const Mark& mark) { return mark.series.has_value(); })) {
    sentences.emplace_back("A marker above a dashed line only says whose line it is.");
  }
  if (whiskers.longest >= kShortestWhisker) {
    sentences.push_back(fmt::format("Whiskers are {}.", whiskers.described_as(chart.whiskers)));
  } else if (whiskers.count > 0 && !whiskers.some_lack) {
    sentences.push_back(fmt::format("The {} are too small to see.", chart.whiskers));
  }
  return join(sentences, " ");
}

std::string frame(std::string_view title, double width, double height, const std::string& content) {
  return fmt::format(
      R"(<svg class="chart" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" height="{1:.0f}" )"
      R"(role="img" aria-label="{2}">{3}{4}</svg>)"
      "\n",
      width, height, escape_markup(title), box(0, 0, width, height, "paper"), content);
}

std::string legend(const LineChart& chart, double width, double& y) {
  std::string svg;
  double x = width;
  for (size_t at = 0; at < chart.series.size(); ++at) {
    const Curve& series = chart.series[at];
    if (series.name.empty()) continue;
    const double needed = 38 + width_of(printable(series.name));
    if (x + needed > width) {
      x = kEdge;
      y += kLine + 2;
    }
    svg += line(x, y - 4, x + 20, y - 4, series.is_guide ? "guide" : "line " + colour(at));
    if (!series.is_guide && !chart.small) svg += marker(x + 10, y - 4, at);
    svg += with_tip(text_lines(series.name, "", width, y -= kLine, x + 25), series.name);
    x += needed;
  }
  return svg;
}

std::string x_axis(const LineChart& chart, const Scale& x, double y) {
  std::vector<Tick> ticks = chart.ticks;
  if (ticks.empty()) {
    for (const double value : x.ticks(6, 1)) ticks.push_back({value, format_number(value)});
  }
  std::string svg;
  double taken = -HUGE_VAL;
  for (const Tick& tick : ticks) {
    const double half = width_of(tick.label) / 2;
    if (x(tick.x) - half < taken) continue;
    taken = x(tick.x) + half + 8;
    svg += line(x(tick.x), y, x(tick.x), y + 4, "axis") +
           text(x(tick.x), y + 17, "middle quiet", tick.label);
  }
  return svg + text((x.from + x.to) / 2, y + 33, "middle quiet",
                    chart.x_label + (chart.log_x ? ", on a log scale" : ""));
}

/// Marks at one place share a line and a label, and each of several series puts its marker above
/// it.
std::string upright_marks(const LineChart& chart, const Scale& x, double top, double bottom) {
  std::string svg;
  std::vector<double> labelled;
  for (auto mark = chart.marks.begin(); mark != chart.marks.end(); ++mark) {
    const double px = x(mark->x);
    const auto earlier =
        std::count_if(chart.marks.begin(), mark, [&](const Mark& m) { return m.x == mark->x; });
    if (earlier == 0) {
      svg += line(px, top, px, bottom, mark->series ? "wall " + colour(*mark->series) : "guide");
    }
    if (std::none_of(labelled.begin(), labelled.end(),
                     [&](double taken) { return std::abs(taken - px) < kLine; })) {
      labelled.push_back(px);
      svg += fmt::format(R"svg(<g transform="translate({:.1f} {:.1f}) rotate(-90)">{}</g>)svg",
                         px + 16, bottom - 6, text(0, 0, "halo", shorten(mark->label, 28)));
    }
    if (mark->series && chart.series.size() > 1) {
      // Above the plot, where it cannot be taken for a value.
      const double beside = px - 12 * static_cast<double>(earlier);
      svg += with_tip(marker(beside, top - 14, *mark->series), mark->label);
    }
  }
  return svg;
}

std::string plot(const LineChart& chart, size_t index, const Scale& x, const Scale& y) {
  const Curve& series = chart.series[index];
  std::string path;
  std::string marks;
  for (const Point& point : series.points) {
    const double px = x(point.x);
    const double py = y(point.y);
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', px, py);
    if (series.is_guide || (chart.small && series.points.size() > 1)) continue;
    if (point.low && point.high) {
      marks += whisker('V', px, y, *point.low, *point.high, "faint " + colour(index));
    }
    if (point.ringed) {
      marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="9" class="whisker"/>)", px, py);
    }
    marks += with_tip(marker(px, py, index), point.tip);
  }
  if (path.empty()) return "";
  const std::string css =
      series.is_guide ? "guide" : (chart.small ? "thin " : "line ") + colour(index);
  return fmt::format(R"(<path d="{}" class="{}"/>)", path, css) + marks;
}

/// Each label stands to the upper right of its marker, in the colour of its curve.
std::string point_labels(const LineChart& chart, const Scale& x, const Scale& y) {
  std::string svg;
  std::vector<std::pair<double, double>> taken;
  for (size_t at = 0; at < chart.series.size(); ++at) {
    for (const Point& point : chart.series[at].points) {
      const double px = x(point.x) + 7;
      const double py = y(point.y) - 8;
      const auto collides = [&](const auto& other) {
        return std::abs(other.first - px) < width_of(point.label) + 4 &&
               std::abs(other.second - py) < kLine - 4;
      };
      if (point.label.empty() || std::ranges::any_of(taken, collides)) continue;
      taken.emplace_back(px, py);
      svg += text(px, py, "halo strong dot " + colour(at), point.label);
    }
  }
  return svg;
}

/// The label on the left, and the total on the right of the same line or of the next.
std::string stack_heading(const Stack& stack, double& y) {
  std::string svg = text_lines(stack.label, "", kWidth, y);
  const double needed = width_of(stack.label) + kBold * width_of(stack.text) + 8;
  if (svg.empty() || needed > kWidth - 2 * kEdge) y += kLine;
  return svg +
         text(kWidth - kEdge, y, stack.exceeds ? "end strong alarm" : "end strong", stack.text);
}

std::string stack_bar(const StackedChart& chart, const Stack& stack, const Scale& x, double y) {
  std::string svg;
  if (stack.capacity) svg += box(x(0), y, x(*stack.capacity) - x(0), kStackHeight, "room");
  double sum = 0;
  for (size_t at = 0; at < stack.values.size() && stack.total() > 0; ++at) {
    const double from = x(sum);
    sum += stack.values[at];
    svg += with_tip(
        box(from, y, x(sum) - from, kStackHeight, "dot " + colour(at)),
        fmt::format("{}: {:.0f}%", chart.names.at(at), 100 * stack.values[at] / stack.total()));
  }
  if (stack.reserve > 0) {
    svg +=
        with_tip(box(x(sum), y, x(sum + stack.reserve) - x(sum), kStackHeight, "bar"), "reserve");
  }
  if (stack.capacity) {
    const double limit = x(*stack.capacity);
    svg += with_tip(line(limit, y - 3, limit, y + kStackHeight + 3, "limit"), "capacity");
  }
  return svg;
}

/// It names only what some bar has.
std::string stack_legend(const StackedChart& chart, double& y) {
  std::string svg;
  double x = kWidth;
  const auto add = [&](std::string_view name, const std::string& css, const auto& has) {
    if (std::ranges::none_of(chart.stacks, has)) return;
    if (x + 16 + width_of(name) > kWidth - kEdge) {
      x = kEdge;
      y += kLine + 2;
    }
    svg += css == "limit" ? line(x + 8, y - 11, x + 8, y + 2, css) : box(x, y - 10, 11, 11, css);
    svg += text(x + 16, y, "", name);
    x += 24 + width_of(name);
  };
  for (size_t at = 0; at < chart.names.size(); ++at) {
    add(chart.names[at], "dot " + colour(at), [&](const Stack& s) { return s.values.at(at) > 0; });
  }
  add("reserve", "bar", [](const Stack& stack) { return stack.reserve > 0; });
  add("capacity", "limit", [](const Stack& stack) { return stack.capacity.has_value(); });
  return svg;
}

}  // namespace

std::string draw(const LineChart& chart) {
  const double width = chart.small ? kSmallWidth : kWidth;
  double top = 6;
  std::string svg = heading(chart.title, width, top);
  svg += legend(chart, width, top);
  svg += text_lines(chart.y_label, "quiet", width, top += 4);
  top += 10;
  const double bottom = top + (chart.small ? 90 : 170);

  Scale x{.log = chart.log_x};
  Scale y{0, 0, bottom, top};
  for (const Curve& series : chart.series) {
    for (const Point& point : series.points) {
      x.include(point.x);
      y.include(point, point.y);
    }
  }
  for (const Mark& mark : chart.marks) x.include(mark.x);
  y.most = std::min(y.most, chart.ceiling.value_or(y.most)) * 1.08;
  const std::vector<double> levels = y.ticks(chart.small ? 4 : 6);
  double left = 20;
  for (const double level : levels) left = std::max(left, width_of(format_number(level)));
  left += kEdge + 6;
  const double right = width - kEdge;
  x.from = left + (chart.small ? 2 : 18);
  x.to = right - (chart.small ? 6 : 18);

  if (chart.shade_until && *chart.shade_until > x.least) {
    svg += box(left, top, x(*chart.shade_until) - left, bottom - top, "shade");
  }
  for (const double level : levels) {
    svg += line(left, y(level), right, y(level), level == 0 ? "axis" : "grid") +
           text(left - 6, y(level) + 4, "end quiet", format_number(level));
  }
  svg += x_axis(chart, x, bottom);
  svg += upright_marks(chart, x, top, bottom);
  for (size_t at = 0; at < chart.series.size(); ++at) svg += plot(chart, at, x, y);
  svg += point_labels(chart, x, y);
  double end = bottom + 33;
  const std::string caption = caption_of(chart, y);
  if (!caption.empty()) svg += text_lines(caption, "quiet", width, end += 2);
  return frame(chart.title, width, end + 10, svg);
}

std::string draw(const BarChart& chart) {
  constexpr double kLongestLabelBeside = 140;
  const auto bars = std::span(chart.bars).first(std::min(chart.bars.size(), kMostBars));
  std::string title = chart.title;
  if (bars.size() < chart.bars.size()) {
    title += fmt::format(" (1 to {} of {})", bars.size(), chart.bars.size());
  }
  double y = 6;
  std::string svg = heading(title, kWidth, y);
  y += 6;
  Scale x{-chart.reach, chart.reach};
  double labels = 0;
  double values = 0;
  for (const Bar& bar : bars) {
    x.include(bar, bar.value);
    labels = std::max(labels, width_of(bar.label));
    values = std::max(values, std::min(kBold * width_of(bar.text), 180.0));
  }
  if (x.least == x.most) x.most = 1;
  const bool labels_above = labels > kLongestLabelBeside;
  x.from = kEdge + (labels_above ? 0 : labels + 8);
  x.to = kWidth - kEdge - values - 20;
  DrawnWhiskers whiskers;
  for (const Bar& bar : bars) {
    std::string row = labels_above ? text_lines(bar.label, "", kWidth, y)
                                   : text(x.from - 8, y + 15, "end", bar.label);
    if (labels_above) y += 2;
    const double middle = y + 11;
    const double start = std::min(x(0), x(bar.value));
    const double end = std::max(x(0), x(bar.value));
    const bool is_best = bar.emphasis == Emphasis::best;
    const bool is_fault = bar.emphasis == Emphasis::fault;
    // The values stand in a column, since one at the end of a whisker would be read as that end.
    row += line(end, middle, x.to + 14, middle, "grid");
    row += box(start, middle - 7, end - start, 14, is_best ? "dot s0" : is_fault ? "fault" : "bar");
    row += line(x(0), y + (labels_above ? 2 : 0), x(0), y + (labels_above ? 20 : 22), "axis");
    if (bar.low && bar.high) row += whisker('H', middle, x, *bar.low, *bar.high, "whisker");
    whiskers.add(bar, x);
    row += text(x.to + 18, middle + 4,
                is_best    ? "strong"
                : is_fault ? "strong alarm"
                           : "",
                bar.text);
    svg += with_tip(row, bar.label + ": " + bar.text);
    y += labels_above ? 18 : 22;
  }
  std::string caption = chart.caption;
  if (whiskers.count > 0) caption += ", with " + whiskers.described_as(chart.whiskers);
  if (whiskers.some_are_cut) caption += '.';
  svg += text_lines(caption, "quiet", kWidth, y += 4);
  return frame(title, kWidth, y + 10, svg);
}

std::string draw(const StackedChart& chart) {
  double y = 6;
  std::string svg = heading(chart.title, kWidth, y);
  svg += stack_legend(chart, y);
  Scale x{0, 0, kEdge, kWidth - kEdge};
  for (const Stack& stack : chart.stacks) {
    x.include(std::max(stack.total() + stack.reserve, stack.capacity.value_or(0)));
  }
  for (const Stack& stack : chart.stacks) {
    svg += stack_heading(stack, y += 6);
    svg += stack_bar(chart, stack, x, y += 6);
    y += kStackHeight;
  }
  svg += text_lines(chart.caption, "quiet", kWidth, y += 4);
  return frame(chart.title, kWidth, y + 10, svg);
}

std::string svg_file(std::string svg) {
  svg.insert(svg.find('>') + 1,
             fmt::format("\n<style>\n{}</style>\n", embedded_file("data/report/chart.css")));
  return svg.insert(svg.find(' '), R"( xmlns="http://www.w3.org/2000/svg")");
}

}  // namespace trainmark
