#include "predict/recording.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"

namespace trainmark {
namespace {

/// DDP's bucket. Each is averaged as soon as the backward pass has filled it.
constexpr double kBucketBytes = 25 << 20;

/// Adds up the counts of like operations.
class Tally {
 public:
  void add(Operation operation, BatchLine weight) {
    const auto& [a, b, c, d] = operation.sizes;
    std::string key = fmt::format("{} {} {}", operation.kind, operation.variant, operation.format);
    for (const BatchLine& line : {operation.bytes, a, b, c, d}) {
      key += fmt::format(" {:.9g} {:.9g}", line.fixed, line.per_sample);
    }
    const BatchLine count = std::exchange(operation.count, {});
    BatchLine& sum = like_.try_emplace(key, std::move(operation)).first->second.count;
    // Either the weight or the count is constant in the batch, so their product is still a line.
    sum.fixed += weight.fixed * count.fixed;
    sum.per_sample += weight.fixed * count.per_sample + weight.per_sample * count.fixed;
  }

  /// Moves out the collectives that `other` does not have.
  std::vector<Operation> take_collectives_not_in(const Tally& other) {
    std::vector<Operation> taken;
    std::erase_if(like_, [&](const auto& entry) {
      const bool is_extra = entry.second.is_collective() && !other.like_.contains(entry.first);
      if (is_extra) taken.push_back(entry.second);
      return is_extra;
    });
    return taken;
  }

  [[nodiscard]] std::vector<Operation> operations() const {
    std::vector<Operation> all;
    for (const auto& [key, each] : like_) {
      if (std::abs(each.count.fixed) + std::abs(each.count.per_sample) > 1e-9) all.push_back(each);
    }
    return all;
  }

 private:
  std::map<std::string, Operation> like_;
};

/// The stage, how often it runs, and its name.
using PhaseKey = std::tuple<int64_t, Repeat, std::string>;

class RecordBuilder {
 public:
  explicit RecordBuilder(bool is_pipeline) : is_pipeline_(is_pipeline) {}

  /// Two batches of one depth. `weight` is what that depth counts for.
  void add(const Trace& small, const Trace& large, double weight) {
    const auto batch = static_cast<double>(small.batch);
    const double step = std::max(1.0, static_cast<double>(large.batch) - batch);
    const auto line = [&](double at_small, double at_large) {
      const double slope = (at_large - at_small) / step;
      return BatchLine{at_small - slope * batch, slope};
    };
    if (is_pipeline_) {
      micro_batches_ = std::ranges::max(small.work, {}, &WorkSegment::micro_batch).micro_batch;
    }
    const bool are_paired = small.work.size() == large.work.size();
    for (size_t at = 0; at < std::max(small.work.size(), large.work.size()); ++at) {
      if (!are_paired || !are_alike(small.work[at], large.work[at])) {
        // An update does not grow with the batch, and the first also makes the optimizer's state.
        if (at < small.work.size() && small.work[at].phase != "update")
          add(small.work[at], line(weight, 0));
        if (at < large.work.size()) {
          add(large.work[at],
              large.work[at].phase == "update" ? BatchLine{weight} : line(0, weight));
        }
        continue;
      }
      WorkSegment joined = small.work[at];
      for (size_t i = 0; i < joined.operations.size(); ++i) {
        Operation& own = joined.operations[i];
        const Operation& other = large.work[at].operations[i];
        own.bytes = line(own.bytes.fixed, other.bytes.fixed);
        own.count = line(own.count.fixed, other.count.fixed);
        for (size_t size = 0; size < own.sizes.size(); ++size) {
          own.sizes.at(size) = line(own.sizes.at(size).fixed, other.sizes.at(size).fixed);
        }
      }
      add(joined, {weight});
    }
  }

  [[nodiscard]] StepRecord finish() {
    StepRecord record;
    const auto later = tallies_.find({0, Repeat::later_micro_batches, "backward"});
    if (later != tallies_.end()) {
      record.exchange = later->second.take_collectives_not_in(
          tallies_[{0, Repeat::first_micro_batch, "backward"}]);
    }
    for (const auto& [key, tally] : tallies_) {
      const auto& [stage, repeat, name] = key;
      record.phases.push_back({name, repeat, stage, tally.operations()});
    }
    return record;
  }

 private:
  static bool are_alike(const WorkSegment& one, const WorkSegment& other) {
    return one.phase == other.phase && std::ranges::equal(one.operations, other.operations, {},
                                                          &Operation::kind, &Operation::kind);
  }

  /// A pipeline's schedule mixes its micro-batches, so their mean stands for each.
  void add(const WorkSegment& segment, BatchLine weight) {
    Repeat repeat = Repeat::once;
    if (segment.phase != "update") {
      const bool is_first = is_pipeline_ || segment.micro_batch <= 1;
      repeat = is_first ? Repeat::first_micro_batch : Repeat::later_micro_batches;
      const auto count = static_cast<double>(micro_batches_);
      weight = {weight.fixed / count, weight.per_sample / count};
    }
    Tally& tally = tallies_[{segment.stage, repeat, segment.phase}];
    for (const Operation& operation : segment.operations) tally.add(operation, weight);
  }

  bool is_pipeline_;
  int64_t micro_batches_ = 1;
  std::map<PhaseKey, Tally> tallies_;
};

/// Fake tensors run DDP as one device. It copies each gradient into a bucket and back.
void add_averaging(StepRecord& record, double gradient_bytes, int64_t devices) {
  const double buckets = std::ceil(gradient_bytes / kBucketBytes);
  const BatchLine size{gradient_bytes / buckets};
  Operation exchange{.kind = "all-reduce", .bytes = size, .count = {buckets}};
  exchange.sizes = {BatchLine{static_cast<double>(devices)}, BatchLine{1}};
  record.exchange.push_back(std::move(exchange));
  RecordedPhase& copies = record.phases.emplace_back();
  copies.name = "buckets";
  copies.operations.push_back(
      {.kind = "streamed", .format = "fp32", .bytes = size, .count = {4 * buckets}});
}

/// Fake tensors know neither tf32 nor which of PyTorch's kernels for attention is chosen.
void name_gpu_kernels(Operation& operation, const TrainingPoint& point) {
  if (operation.kind == "product" && operation.format == "fp32" && point.precision == "tf32") {
    operation.format = "tf32";
  }
  if (operation.variant == "flash" && point.attention != "flash_attention_2")
    operation.variant = "";
}

/// How much more of the weights a device holds when the layout has `to` devices, and not `from`.
double growth_of_shards(const Layout& layout, int64_t from, int64_t to) {
  return layout.shard == Layout::kRest ? static_cast<double>(from) / static_cast<double>(to) : 1;
}

}  // namespace

std::optional<Notice> why_not_timed(const Trial& trial) {
  const TrainingPoint point(trial.parameters);
  const auto because = [](const std::string& cause) {
    return Notice{NoticeCode::no_predicted_time, "no time is predicted for " + cause};
  };
  if (point.compiles) return because("a compiled model");
  if (point.is_exported()) return because(point.runtime);
  if (point.offload != "off") return because("--offload, whose speed is the host's");
  if (point.new_tokens > 0) return because("generating");
  return std::nullopt;
}

StepRecord record_of(const std::vector<Trace>& traces, int64_t layers, const TrainingPoint& point,
                     double gradient_bytes) {
  const Layout layout = point.layout.value_or(Layout());
  RecordBuilder builder(layout.pipeline > 0);
  double periods = 0;
  if (traces.size() > 2) {
    periods = static_cast<double>(layers - traces[0].layers) /
              static_cast<double>(traces[2].layers - traces[0].layers);
    builder.add(traces[2], traces.at(3), periods);
  }
  builder.add(traces.at(0), traces.at(1), 1 - periods);
  StepRecord record = builder.finish();
  record.stages = std::max<int64_t>(layout.pipeline, 1);
  for (RecordedPhase& phase : record.phases) {
    for (Operation& operation : phase.operations) name_gpu_kernels(operation, point);
  }
  if (layout.name() == "ddp" && !point.infers && gradient_bytes > 0) {
    add_averaging(record, gradient_bytes, point.devices);
  }
  return record;
}

StepRecord resized(StepRecord record, const Layout& layout, int64_t from, int64_t to) {
  const double growth = growth_of_shards(layout, from, to);
  const auto resize = [&](Operation& each, bool is_of_shards) {
    double& group = each.sizes[0].fixed;
    if (!each.is_collective()) {
      if (is_of_shards) each.bytes.fixed *= growth;
    } else if (group * each.sizes[1].fixed == static_cast<double>(from)) {
      group *= static_cast<double>(to) / static_cast<double>(from);
    }
  };
  for (RecordedPhase& phase : record.phases) {
    for (Operation& each : phase.operations) resize(each, phase.name == "update");
  }
  for (Operation& each : record.exchange) resize(each, false);
  return record;
}

Forecast resized(Forecast forecast, const Layout& layout, int64_t from, int64_t to) {
  const double growth = growth_of_shards(layout, from, to);
  const auto resize = [&](PhaseForecast& phase) {
    for (double* part : {&phase.weight_bytes, &phase.gradient_bytes, &phase.optimizer_bytes}) {
      phase.fixed_bytes += *part * (growth - 1);
      *part *= growth;
    }
  };
  std::ranges::for_each(forecast.phases, resize);
  if (forecast.single) resize(*forecast.single);
  return forecast;
}

}  // namespace trainmark
