#pragma once

// Charts as plain SVG, styled by data/report/chart.css. All text is plain, and is escaped here.
// Curves differ in marker as well as in colour, and the value axis includes zero.
// A chart explains its own rings and whiskers, so that no caption names what is not drawn.

#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace trainmark {

struct Point {
  double x = 0;
  double y = 0;
  std::optional<double> low;  ///< With `high`, drawn as whiskers.
  std::optional<double> high;
  std::string tip;  ///< Shown under the pointer.
  bool ringed = false;
  std::string label;  ///< A few characters beside the marker, unless they would cover others.
};

struct Curve {
  std::string name;  ///< For the legend; empty for none.
  std::vector<Point> points;
  bool is_guide = false;  ///< A grey dashed line without markers, such as the ideal.
};

/// A labelled upright line: a memory wall, or the run where a metric changed.
struct Mark {
  double x = 0;
  std::string label;
  std::optional<size_t> series;  ///< Whose colour and marker it takes.
};

struct Tick {
  double x = 0;
  std::string label;
};

/// There are colours and markers for this many series.
constexpr size_t kMostSeries = 6;

/// A chart of bars draws the first so many, and its title says so.
constexpr size_t kMostBars = 30;

struct LineChart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Curve> series;
  std::vector<Mark> marks;
  std::vector<Tick> ticks;  ///< Along x; empty for round numbers. Those that collide are left out.
  bool log_x = false;
  std::optional<double> shade_until;  ///< Shades the start, as warm-up.
  std::optional<double> ceiling;      ///< Higher values are drawn at the top edge.
  bool small = false;                 ///< One of many; it has no markers.
  std::string caption;
  std::string ring;                        ///< What a ring marks: "the best batch size".
  std::string whiskers = "95% intervals";  ///< What the whiskers are.
};

enum class Emphasis { none, best, fault };

struct Bar {
  std::string label;
  double value = 0;
  std::optional<double> low;
  std::optional<double> high;
  std::string text;  ///< The value as it is written beside the bar.
  Emphasis emphasis = Emphasis::none;
};

struct BarChart {
  std::string title;
  std::string caption;                     ///< What the values are.
  std::vector<Bar> bars;                   ///< From the top. Values may be negative.
  std::string whiskers = "95% intervals";  ///< What the whiskers are.
  double reach = 0;  ///< The scale goes at least so far to both sides, so that little looks little.
};

struct Stack {
  std::string label;
  std::string text;                ///< The total as it is written above the bar's end.
  std::vector<double> values;      ///< One for each of the chart's names; none is negative.
  double reserve = 0;              ///< Drawn in grey after the parts.
  std::optional<double> capacity;  ///< What the parts and the reserve must fit into.
  bool exceeds = false;            ///< They do not, so the text is a warning.

  [[nodiscard]] double total() const { return std::reduce(values.begin(), values.end()); }
};

/// Bars that are made of the same parts, on one scale.
struct StackedChart {
  std::string title;
  std::vector<std::string> names;
  std::vector<Stack> stacks;
  std::string caption;
};

/// An <svg> element for a page of page.h.
[[nodiscard]] std::string draw(const LineChart& chart);
[[nodiscard]] std::string draw(const BarChart& chart);
[[nodiscard]] std::string draw(const StackedChart& chart);

/// A drawn chart as a file of its own, with its styles.
[[nodiscard]] std::string svg_file(std::string svg);

}  // namespace trainmark
