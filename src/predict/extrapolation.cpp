#include "predict/extrapolation.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace trainmark {
namespace {

/// Indices into a TracePoint.
enum TraceUse : size_t { kWeights, kGradients, kOptimizer, kTemporaries, kLogits, kSaved };

double total(const TracePoint& point) { return std::accumulate(point.begin(), point.end(), 0.0); }

/// `share` is 0 at `from` and 1 at `to`.
TracePoint along(TracePoint from, const TracePoint& to, double share) {
  for (size_t i = 0; i < from.size(); ++i) from.at(i) += share * (to.at(i) - from.at(i));
  return from;
}

/// The segment that is `like` but lies `shift` layers later, or null.
const TraceSegment* counterpart(const Trace& trace, const TraceSegment& like, int64_t shift = 0) {
  const auto layer = like.layer ? std::optional(*like.layer + shift) : std::nullopt;
  for (const TraceSegment& segment : trace.segments) {
    if (segment.layer == layer && segment.micro_batch == like.micro_batch &&
        segment.phase == like.phase && segment.part == like.part && !segment.points.empty()) {
      return &segment;
    }
  }
  return nullptr;
}

/// Each moment's point in every one of the segments. Where they ran different operations, as an
/// update does for different depths, only their peaks are matched.
std::vector<std::vector<TracePoint>> moments(const std::vector<const TraceSegment*>& segments) {
  if (std::find(segments.begin(), segments.end(), nullptr) != segments.end()) return {};
  const size_t count = segments.front()->points.size();
  const bool alike = std::all_of(segments.begin(), segments.end(),
                                 [&](const auto* each) { return each->points.size() == count; });
  std::vector<std::vector<TracePoint>> all(alike ? count : 1);
  for (const TraceSegment* segment : segments) {
    const auto& points = segment->points;
    if (alike) {
      for (size_t i = 0; i < count; ++i) all[i].push_back(points[i]);
    } else {
      all[0].push_back(*std::max_element(
          points.begin(), points.end(),
          [](const TracePoint& a, const TracePoint& b) { return total(a) < total(b); }));
    }
  }
  return all;
}

/// A layer stands for the one as far from the start of the full stack, and for the one as far from
/// its end. The layers between those lie on a line, and so hold no peak.
std::vector<int64_t> shifts(const TraceSegment& segment, int64_t lead, int64_t depth,
                            int64_t period) {
  if (!segment.layer || *segment.layer < lead) return {0};
  if (*segment.layer == depth - 1) return {period};
  return {0, period};
}

/// Drops each line that another is at least as high as, at a batch of 1 and ever after.
std::vector<PhaseForecast> undominated(std::vector<PhaseForecast> lines) {
  std::stable_sort(lines.begin(), lines.end(), [](const PhaseForecast& a, const PhaseForecast& b) {
    return std::pair(a.at(1), a.bytes_per_sample) > std::pair(b.at(1), b.bytes_per_sample);
  });
  std::vector<PhaseForecast> kept;
  for (PhaseForecast& line : lines) {
    if (kept.empty() || line.bytes_per_sample > kept.back().bytes_per_sample) {
      kept.push_back(std::move(line));
    }
  }
  return kept;
}

}  // namespace

std::vector<PhaseForecast> extrapolate(const std::vector<Trace>& traces, int64_t layers,
                                       int64_t lead) {
  if (traces.size() != 2 && traces.size() != 4) throw Error("the worker's traces are incomplete");
  const Trace& first = traces[0];
  const auto batch = static_cast<double>(first.batch);
  const double batch_step = std::max(1.0, static_cast<double>(traces[1].batch) - batch);

  std::vector<PhaseForecast> lines;
  const auto add_line = [&](const std::string& phase, const TracePoint& at_first,
                            const TracePoint& at_second) {
    const double slope = std::max(0.0, (total(at_second) - total(at_first)) / batch_step);
    const auto part = [&](TraceUse use) {
      const double per_sample = (at_second.at(use) - at_first.at(use)) / batch_step;
      return BatchLine{at_first.at(use) - per_sample * batch, per_sample};
    };
    lines.push_back({.name = phase,
                     .fixed_bytes = total(at_first) - slope * batch,
                     .bytes_per_sample = slope,
                     .weight_bytes = at_first[kWeights],
                     .gradient_bytes = at_first[kGradients],
                     .optimizer_bytes = at_first[kOptimizer],
                     .logits = part(kLogits),
                     .saved = part(kSaved)});
  };

  for (const TraceSegment& segment : first.segments) {
    const TraceSegment* same = counterpart(first, segment);
    const TraceSegment* wider = counterpart(traces[1], segment);
    if (traces.size() == 2) {
      for (const auto& at : moments({same, wider})) add_line(segment.phase, at[0], at[1]);
      continue;
    }
    const int64_t period = traces[2].layers - first.layers;
    const double periods = static_cast<double>(layers - first.layers) / static_cast<double>(period);
    for (const int64_t shift : shifts(segment, lead, first.layers, period)) {
      for (const auto& at : moments({same, wider, counterpart(traces[2], segment, shift),
                                     counterpart(traces[3], segment, shift)})) {
        add_line(segment.phase, along(at[0], at[2], periods), along(at[1], at[3], periods));
      }
    }
  }
  return undominated(std::move(lines));
}

std::optional<Bytes> extrapolate_offloaded(const std::vector<Trace>& traces, int64_t layers) {
  const Trace& first = traces.front();
  const Trace& last = traces.back();
  if (!first.offloaded || !last.offloaded) return std::nullopt;
  const auto deeper = static_cast<double>(last.layers - first.layers);
  const double per_layer = deeper > 0 ? (*last.offloaded - *first.offloaded) / deeper : 0;
  return Bytes{static_cast<uint64_t>(*last.offloaded +
                                     per_layer * static_cast<double>(layers - last.layers))};
}

double largest_block_per_sample(const Trace& smaller, const Trace& larger) {
  double largest = 0;
  for (const auto& [own, other] : {std::pair(&smaller, &larger), std::pair(&larger, &smaller)}) {
    for (const double size : own->sizes) {
      if (std::ranges::count(other->sizes, size) > 0) continue;
      largest = std::max(largest, size / static_cast<double>(own->batch));
    }
  }
  return largest;
}

}  // namespace trainmark
