#include "report/charts/plots.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "analysis/compare/commits.h"
#include "analysis/loss_curves.h"
#include "analysis/ranking.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "report/charts/chart.h"
#include "report/charts/fit_charts.h"
#include "report/views/labels.h"
#include "report/views/plan_view.h"
#include "report/views/profile_view.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

constexpr size_t kMostChartsOfAKind = 6;
constexpr size_t kMostStepFiles = 12;
/// A longer series of steps is drawn as the extremes of so many stretches.
constexpr size_t kStretches = 150;

using MetricOf = std::function<const Metric*(const TrialResult&)>;

/// A unit in which values up to `largest` read well.
struct Unit {
  std::string label;
  double size = 1;
};

Unit unit_for(const Metric& metric, double largest) {
  Column column = column_for(metric);
  Unit unit;
  if (metric.unit == "bytes") {
    unit = largest >= gibibytes(1).value() ? Unit{"GiB", gibibytes(1).value()}
                                           : Unit{"MiB", mebibytes(1).value()};
  } else if (metric.unit == "s") {
    unit = largest >= 1 ? Unit{"s", 1} : Unit{"ms", 1e-3};
  }
  if (!unit.label.empty()) column.heading += " in " + unit.label;
  return {full_heading(column), unit.size};
}

std::string kind_of(const Metric& metric) {
  return metric.name + '\0' + full_heading(column_for(metric));
}

double count_at(const TrialResult& trial, std::string_view axis) {
  return static_cast<double>(count_of(trial.trial.parameters, axis, 0));
}

std::vector<Tick> ticks_at(const std::set<double>& values) {
  std::vector<Tick> ticks;
  ticks.reserve(values.size());
  for (const double value : values) ticks.push_back({value, format_number(value)});
  return ticks;
}

/// The commits that a bisection blames.
std::vector<Culprit> culprits_of(const Result& result) {
  const bool has_blame = result.suite.traits().seeks_culprits && !result.findings.empty() &&
                         is_one_run_of_commits(result);
  return has_blame ? blame_of(result).culprits : std::vector<Culprit>();
}

/// Adds a chart for every few lines, and says in their titles if there were more than are drawn.
void add_charts(std::vector<Plot>& plots, const std::string& name, const std::vector<Trials>& lines,
                const std::function<LineChart(std::span<const Trials>)>& chart_of) {
  const size_t drawn = std::min(lines.size(), kMostChartsOfAKind * kMostSeries);
  size_t at = 0;
  for (size_t left = (drawn + kMostSeries - 1) / kMostSeries; left > 0; --left) {
    const size_t count = (drawn - at + left - 1) / left;  // Seven are four and three.
    LineChart chart = chart_of(std::span(lines).subspan(at, count));
    if (lines.size() > count) {
      chart.title += fmt::format(" ({} to {} of {})", at + 1, at + count, lines.size());
    }
    plots.push_back({name, draw(chart)});
    at += count;
  }
}

class Plotter {
 public:
  explicit Plotter(const Result& result) : result_(result), labels_(result) {
    curve_axes_ = searched_axes(result);
    std::erase(curve_axes_, "parallel");
  }

  void against_batch(const std::string& name, const std::string& title, const MetricOf& metric_of) {
    Trials sized = all_trials(result_);
    std::erase_if(sized, [&](const TrialResult* trial) {
      return count_at(*trial, "batch") < 1 ||
             (metric_of(*trial) == nullptr && !is_out_of_memory(trial->outcome));
    });
    std::vector<std::pair<std::string, std::vector<Trials>>> kinds;
    for (Trials& curve : group_by(sized, [&](const auto& t) { return curve_name(t); })) {
      std::stable_sort(curve.begin(), curve.end(), [](const TrialResult* a, const TrialResult* b) {
        return count_at(*a, "batch") < count_at(*b, "batch");
      });
      const Metric* first = metric_of(*curve.front());
      if (curve.size() < 2 || first == nullptr) continue;
      auto kind = std::find_if(kinds.begin(), kinds.end(),
                               [&](const auto& known) { return known.first == kind_of(*first); });
      if (kind == kinds.end()) kind = kinds.insert(kind, {kind_of(*first), {}});
      kind->second.push_back(std::move(curve));
    }
    for (const auto& kind : kinds) {
      add_charts(plots_, name, kind.second, [&](std::span<const Trials> curves) {
        return batch_chart(title, curves, metric_of);
      });
    }
  }

  void bars() {
    Trials measured = all_trials(result_);
    std::erase_if(measured, [&](const auto* t) { return compared_metric(result_, *t) == nullptr; });
    const auto winners = std::count_if(measured.begin(), measured.end(),
                                       [](const TrialResult* trial) { return trial->best; });
    const bool only_best = measured.size() > 12 && winners > 1;
    if (only_best) std::erase_if(measured, [](const TrialResult* trial) { return !trial->best; });
    std::vector<Trials> kinds = group_by(
        measured, [&](const TrialResult& t) { return kind_of(*compared_metric(result_, t)); });
    kinds.resize(std::min(kinds.size(), kMostChartsOfAKind));
    const std::vector<Culprit> culprits = culprits_of(result_);
    for (const Trials& alike : kinds) {
      BarChart chart{result_.suite.commits() ? "The measured commits, in order"
                     : only_best             ? "The best of each kind"
                     : kinds.size() > 1      ? "Results with the same metric and unit"
                                             : "All results",
                     full_heading(column_for(*compared_metric(result_, *alike.front())))};
      // The table of culprits has medians instead.
      if (result_.suite.commits()) chart.caption += ", the mean of each commit's attempts";
      // Commits keep their order, which shows where the speed changed.
      for (const TrialResult* trial :
           result_.suite.commits() ? alike : in_order_of_merit(result_, alike, false)) {
        const Metric& metric = *compared_metric(result_, *trial);
        const double value = metric.value.value_or(0);
        Bar& bar = chart.bars.emplace_back(Bar{labels_.of(*trial), value, metric.low, metric.high,
                                               format_value(metric, value, Digits::supported)});
        if (std::ranges::any_of(culprits, [&](const Culprit& culprit) {
              return culprit.commit->name == trial->trial.name;
            })) {
          bar.emphasis = Emphasis::fault;
          bar.text += " culprit";
        } else if (trial->best) {
          bar.emphasis = Emphasis::best;
          if (!only_best) bar.text += " ★";
        }
      }
      plots_.push_back({"bars", draw(chart), chart.bars.size() == 1});
    }
  }

  void predictions() {
    const std::vector<StackedChart> memory = fit_memory_charts(result_);
    for (size_t at = 0; at < std::min(memory.size(), kMostChartsOfAKind); ++at) {
      plots_.push_back({"fit", draw(memory[at])});
    }
    const BarChart speed = fit_speed_chart(result_);
    if (speed.bars.empty()) return;
    plots_.push_back({"bars", draw(speed), speed.bars.size() == 1});
  }

  void parts() {
    const StackedChart chart = step_parts(result_, labels_);
    if (!chart.stacks.empty()) plots_.push_back({"parts", draw(chart)});
  }

  void losses() {
    for (const Trials& cell : cells_of(result_)) {
      const LossCurves curves = loss_curves_of(result_, cell);
      std::vector<Trials> lines;
      for (const LossCurves::Entry& entry : curves.entries) lines.push_back({entry.trial});
      add_charts(plots_, "loss", lines, [&](std::span<const Trials> some) {
        return loss_chart(
            curves, std::span(curves.entries).subspan(some.data() - lines.data(), some.size()));
      });
    }
  }

  void scaling() {
    const auto fewest = [](const Trials& line) { return count_at(*line.front(), "devices"); };
    const std::vector<Trials> all = scaling_series(result_);
    std::set<double> starts;
    for (const Trials& line : all) starts.insert(fewest(line));
    for (const double start : starts) {
      std::vector<Trials> lines = all;
      std::erase_if(lines, [&](const Trials& line) { return fewest(line) != start; });
      add_charts(plots_, "scaling", lines,
                 [&](std::span<const Trials> some) { return scaling_chart(some, start); });
    }
  }

  /// Numbers those of the same name.
  [[nodiscard]] std::vector<Plot> finish() {
    std::string last;
    size_t count = 0;
    for (Plot& plot : plots_) {
      count = plot.name == last ? count + 1 : 1;
      last = plot.name;
      if (count > 1) plot.name += fmt::format("-{}", count);
    }
    return std::move(plots_);
  }

 private:
  [[nodiscard]] std::string curve_name(const TrialResult& trial) const {
    return labels_.without(trial, curve_axes_);
  }

  [[nodiscard]] LineChart batch_chart(const std::string& title, std::span<const Trials> curves,
                                      const MetricOf& metric_of) const {
    const Metric& kind = *metric_of(*curves.front().front());
    double largest = 0;
    for (const Trials& curve : curves) {
      for (const TrialResult* trial : curve) {
        largest = std::max(largest, value_of(trial->metrics, kind.name).value_or(0));
      }
    }
    const Unit unit = unit_for(kind, largest);
    const auto scaled = [&](std::optional<double> value) {
      return value ? std::optional(*value / unit.size) : std::nullopt;
    };
    LineChart chart{title, "batch size", unit.label};
    chart.log_x = true;
    // A search may choose by its turns, or the smaller of two ties, so not the highest point.
    chart.ring = result_.findings.empty() ? "the best batch size" : "the chosen batch size";
    std::set<double> sizes;
    for (const Trials& curve : curves) {
      Curve series{curve_name(*curve.front())};
      bool walled = false;
      for (const TrialResult* trial : curve) {
        const double batch = count_at(*trial, "batch");
        const Metric* metric = metric_of(*trial);
        if (metric != nullptr && are_alike(*metric, kind)) {
          series.points.push_back(
              {batch, metric->value.value_or(0) / unit.size, scaled(metric->low),
               scaled(metric->high),
               labels_.of(*trial) + ": " + describe_value(*metric, Digits::supported),
               trial->best && !result_.suite.traits().predicts});
          sizes.insert(batch);
        } else if (is_out_of_memory(trial->outcome) && !std::exchange(walled, true)) {
          chart.marks.push_back({batch, std::string(name_of(trial->outcome)), chart.series.size()});
          sizes.insert(batch);
        }
      }
      chart.series.push_back(std::move(series));
    }
    chart.ticks = ticks_at(sizes);
    return chart;
  }

  [[nodiscard]] LineChart loss_chart(const LossCurves& curves,
                                     std::span<const LossCurves::Entry> entries) const {
    LineChart chart{"Training loss, of the first attempt",
                    curves.counts_samples ? "samples"
                    : curves.scales_steps ? "steps times their work"
                                          : "step",
                    "loss"};
    for (const LossCurves::Entry& entry : entries) {
      // A few means show the course, and leave room for the markers that tell the curves apart.
      constexpr size_t kMostLossPoints = 32;
      const LossCurve& curve = entry.attempts.front();
      const size_t stretch = (curve.size() + kMostLossPoints - 1) / kMostLossPoints;
      if (stretch > 1) chart.caption = "A point is the mean of the losses since the one before.";
      Curve& series = chart.series.emplace_back(Curve{labels_.of(*entry.trial)});
      for (size_t at = 0; at < curve.size(); at += stretch) {
        const auto some = std::span(curve).subspan(at, std::min(stretch, curve.size() - at));
        double loss = 0;
        for (const LossPoint& point : some) loss += point.loss / static_cast<double>(some.size());
        series.points.push_back(
            {.x = some.back().samples,
             .y = loss,
             .tip = fmt::format("{}: {:.4g} by step {:.0f}", series.name, loss, some.back().step)});
      }
    }
    return chart;
  }

  [[nodiscard]] LineChart scaling_chart(std::span<const Trials> lines, double start) const {
    LineChart chart{"Scaling", "devices", fmt::format("speed-up against {}", start)};
    std::set<double> counts;
    for (const Trials& line : lines) {
      Curve series{labels_.without(*line.front(), scaled_axes(result_, *line.front()))};
      if (series.name.empty()) series.name = "measured";
      for (const TrialResult* trial : line) {
        const double speedup = value_of(trial->metrics, "speedup").value_or(0);
        series.points.push_back({.x = count_at(*trial, "devices"),
                                 .y = speedup,
                                 .tip = fmt::format("{}: {:.2f}x", labels_.of(*trial), speedup)});
        counts.insert(series.points.back().x);
      }
      chart.series.push_back(std::move(series));
    }
    const double most = *counts.rbegin();
    chart.series.push_back({"ideal", {{start, 1}, {most, most / start}}, true});
    chart.ticks = ticks_at(counts);
    return chart;
  }

  const Result& result_;
  Labels labels_;
  std::vector<std::string> curve_axes_;
  std::vector<Plot> plots_;
};

const Metric* memory_of(const TrialResult& trial) {
  if (trial.outcome != Outcome::ok) return nullptr;
  for (const char* name : {"peak_memory_bytes", "peak_device_memory_bytes"}) {
    if (value_of(trial.metrics, name)) return find_metric(trial.metrics, name);
  }
  return nullptr;
}

/// Keeps every stall in sight, however long the series.
std::vector<Point> points_of(const std::vector<double>& steps, double unit) {
  std::vector<Point> points;
  const size_t stretch = (steps.size() + kStretches - 1) / kStretches;
  for (size_t at = 0; at < steps.size(); at += stretch) {
    const double* start = steps.data() + at;
    const auto [low, high] =
        std::minmax_element(start, start + std::min(stretch, steps.size() - at));
    for (const double* step : std::set{low, high}) {
      points.push_back({static_cast<double>(step - steps.data() + 1), *step / unit});
    }
  }
  return points;
}

}  // namespace

std::vector<Plot> overview_plots(const Result& result) {
  if (result.suite.traits().calibrates) return {};
  if (result.suite.traits().ranks_plans) {
    const LineChart chart = cost_chart(result);
    return chart.series.empty() ? std::vector<Plot>() : std::vector{Plot{"cost", draw(chart)}};
  }
  Plotter plotter(result);
  if (result.suite.traits().predicts) {
    plotter.predictions();
    plotter.against_batch("memory", "Predicted memory against batch size", memory_of);
    return plotter.finish();
  }
  plotter.parts();
  plotter.against_batch("throughput", "Speed against batch size",
                        [&](const TrialResult& trial) { return compared_metric(result, trial); });
  plotter.against_batch("memory", "Memory against batch size", memory_of);
  plotter.bars();
  plotter.losses();
  plotter.scaling();
  return plotter.finish();
}

std::vector<Plot> step_plots(const Result& result, const Trials& trials) {
  const Labels labels(result);
  std::vector<Plot> plots;
  for (const TrialResult* trial : trials) {
    const std::vector<const Attempt*> counted = counted_attempts(*trial);
    if (counted.empty() || counted.front()->steps.empty()) continue;
    const std::vector<double>& steps = counted.front()->steps;
    const size_t warmup = std::min(counted.front()->warmup_steps, steps.size() - 1);
    const double middle = median(std::span(steps).subspan(warmup));
    const double usual = trial->trial.is_script()
                             ? value_of(counted.front()->metrics, "step_seconds").value_or(middle)
                             : middle;
    const double longest = *std::max_element(steps.begin(), steps.end());
    const Unit unit = unit_for(standard_metric("step_seconds", usual), usual);
    LineChart chart{.title = labels.of(*trial),
                    .x_label = counted.size() > 1 ? "step of the first attempt" : "step",
                    .y_label = unit.label,
                    .shade_until = warmup > 0 ? static_cast<double>(warmup) + 0.5 : 0,
                    .ceiling = 3 * usual / unit.size,
                    .small = true};
    if (longest > 3.2 * usual)
      chart.y_label += "; the longest took " + format_duration(Seconds(longest));
    const auto last = static_cast<double>(steps.size());
    chart.series = {{"", points_of(steps, unit.size)},
                    {"", {{1, usual / unit.size}, {last, usual / unit.size}}, true}};
    plots.push_back({fmt::format("steps-{}", trial - result.trials.data() + 1), draw(chart)});
  }
  return plots;
}

std::vector<Plot> plot_files(const Result& result) {
  Trials best = all_trials(result);
  std::erase_if(best, [](const TrialResult* trial) { return !trial->best; });
  best.resize(std::min(best.size(), kMostStepFiles));
  std::vector<Plot> plots = overview_plots(result);
  for (Plot& plot : step_plots(result, best)) plots.push_back(std::move(plot));
  for (Plot& plot : plots) plot.svg = svg_file(std::move(plot.svg));
  return plots;
}

}  // namespace trainmark
