#include "predict/pricing.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"

namespace trainmark {
namespace {

/// A GPU computes a product in tiles, and a narrow one wastes the rest of each.
constexpr double kTile = 64;
constexpr double kTileInFp32 = 32;
/// Against the two products of attention's forward pass, its backward pass has five.
constexpr double kBackwardProducts = 2.5;

/// Seconds of one run of a phase.
struct PhaseTime {
  double kernels = 0;
  double host = 0;
  double awaited = 0;
  double beside = 0;          ///< Collectives that run beside the kernels.
  double longest_beside = 0;  ///< The longest one of them.
};

class Pricer {
 public:
  Pricer(const Speeds& speeds, const PricingConstants& constants, int64_t batch)
      : speeds_(speeds), constants_(constants), batch_(batch) {}

  StepTime price(const StepRecord& record, int64_t accumulate) {
    const auto micro_batches = static_cast<double>(accumulate);
    const bool has_later =
        std::ranges::count(record.phases, Repeat::later_micro_batches, &RecordedPhase::repeat) > 0;
    std::map<int64_t, StepTime> stages;
    PhaseTime last_backward;
    for (const RecordedPhase& phase : record.phases) {
      double runs = 1;
      if (phase.repeat == Repeat::later_micro_batches) runs = micro_batches - 1;
      if (phase.repeat == Repeat::first_micro_batch && !has_later) {
        runs = micro_batches + static_cast<double>(record.stages - 1);
      }
      const PhaseTime time = sum(phase.operations, runs);
      add(time, runs, stages[phase.stage]);
      if (phase.name == "backward" && runs > 0) last_backward = time;
    }
    StepTime step;
    for (const auto& [number, stage] : stages) {
      if (stage.seconds > step.seconds) step = stage;
    }
    // The last backward pass is counted again, now with the exchange beside it.
    add(last_backward, -1, step);
    const PhaseTime exchange = sum(record.exchange, 1);
    last_backward.host += exchange.host;
    last_backward.awaited += exchange.awaited;
    last_backward.beside += exchange.beside;
    last_backward.longest_beside = std::max(last_backward.longest_beside, exchange.longest_beside);
    add(last_backward, 1, step);

    noted_.seconds = step.seconds;
    noted_.communication = step.communication;
    noted_.host_wait = step.host_wait;
    return noted_;
  }

 private:
  void add(const PhaseTime& time, double runs, StepTime& step) const {
    const double alone =
        speeds_.is_gpu ? std::max(time.kernels, time.host) : time.kernels + time.host;
    const double hidden = std::max(std::min(time.beside - time.longest_beside, alone), 0.0);
    const double communication =
        time.awaited + time.beside - (1 - constants_.interference) * hidden;
    step.seconds += runs * (alone + communication);
    step.communication += runs * communication;
    if (speeds_.is_gpu) step.host_wait += runs * (alone - time.kernels);
  }

  PhaseTime sum(const std::vector<Operation>& operations, double runs) {
    PhaseTime time;
    for (const Operation& each : operations) {
      const double count = each.count.at(batch_);
      time.host += count * launches(each) * speeds_.launch_seconds;
      if (each.kind == "host") continue;
      if (each.kind == "unknown") {
        noted_.unknown_count += runs * count;
        noted_.unknown_seconds += runs * count * kernel_seconds(each);
        add_once(noted_.unknown_names, each.variant);
      }
      if (!each.is_collective()) {
        time.kernels += count * kernel_seconds(each);
        continue;
      }
      const double seconds = collective_seconds(each);
      (each.variant == "awaited" ? time.awaited : time.beside) += count * seconds;
      if (each.variant != "awaited") time.longest_beside = std::max(time.longest_beside, seconds);
    }
    return time;
  }

  static bool is_arithmetic(const Operation& work) {
    return work.kind == "product" || work.kind.starts_with("attention");
  }

  /// An operation on a list of tensors takes the host a little for each further one.
  [[nodiscard]] double launches(const Operation& work) const {
    if (work.kind == "host") return constants_.view_share;
    if (is_arithmetic(work) || work.is_collective()) return 1;
    return 1 + constants_.view_share * std::max(work.sizes[0].at(batch_) - 1, 0.0);
  }

  double kernel_seconds(const Operation& work) {
    const double bytes = std::max(work.bytes.at(batch_), 1.0);
    if (work.kind == "transfer") return bytes / constants_.transfer_bytes_per_second;
    const double moving = bytes / memory_curve(work).rate_at(bytes);
    if (!is_arithmetic(work)) return moving;
    const double computing =
        work.kind == "product" ? product_seconds(work) : attention_seconds(work);
    // A CPU's cores pack the operands and touch new pages themselves.
    return speeds_.is_gpu ? std::max(moving, computing) : moving + computing;
  }

  /// The two formats of 16 bits are equally fast on a GPU, and so are bytes of any format.
  [[nodiscard]] const RateCurve& memory_curve(const Operation& work) const {
    const std::string half = work.format == "fp16" ? "bf16" : work.format;
    for (const std::string& name : {work.kind + " " + half, work.kind + " fp32"}) {
      const RateCurve* curve = is_arithmetic(work) ? nullptr : speeds_.find(name);
      if (curve != nullptr) return *curve;
    }
    return speeds_.curves.at("streamed fp32");
  }

  [[nodiscard]] std::array<double, 4> sizes_of(const Operation& work) const {
    std::array<double, 4> sizes{};
    std::ranges::transform(work.sizes, sizes.begin(),
                           [&](const BatchLine& line) { return std::max(line.at(batch_), 1.0); });
    return sizes;
  }

  double seconds_on(const std::string& name, double size) {
    const RateCurve* curve = speeds_.find(name);
    if (curve == nullptr) noted_.missing_curve = name;
    return curve == nullptr ? 0 : size / curve->rate_at(size);
  }

  double product_seconds(const Operation& work) {
    const auto [groups, m, n, k] = sizes_of(work);
    const bool is_tiled = speeds_.is_gpu && work.variant != "convolution";
    const double tile = work.format == "fp32" ? kTileInFp32 : kTile;
    const auto padded = [&](double size) {
      return is_tiled ? tile * std::ceil(size / tile) : size;
    };
    const double flops = 2 * groups * padded(m) * padded(n) * k;
    const bool is_slowed = is_tiled && work.variant == "unaligned" && work.format != "fp32";
    return seconds_on("product " + work.format, flops) /
           (is_slowed ? constants_.unaligned_share : 1);
  }

  /// That of the nearest width of a head; null if there is none of any.
  [[nodiscard]] const RateCurve* attention_curve(const std::string& prefix, double width) const {
    const RateCurve* nearest = nullptr;
    double distance = HUGE_VAL;
    for (const auto& [name, curve] : speeds_.curves) {
      if (!name.starts_with(prefix)) continue;
      const double own =
          std::abs(std::log(parse_number(name.substr(prefix.size())).value_or(1) / width));
      if (own < distance) nearest = &curve;
      distance = std::min(distance, own);
    }
    return nearest;
  }

  double attention_seconds(const Operation& work) {
    const auto [heads, queries, keys, width] = sizes_of(work);
    const bool is_backward = work.kind != "attention";
    const RateCurve* curve = attention_curve(fmt::format("{} {} ", work.kind, work.format), width);
    double share = 1;
    if (curve == nullptr && is_backward) {
      curve = attention_curve(fmt::format("attention {} ", work.format), width);
      share = constants_.attention_backward_share;
    }
    if (curve == nullptr) {
      noted_.missing_curve = "attention " + work.format;
      return 0;
    }
    const bool is_older = (work.variant == "efficient" && work.format != "fp32") ||
                          (work.variant == "flash" && speeds_.outruns_flash2);
    if (is_older && speeds_.is_gpu) share *= constants_.older_attention_share;
    const double flops = 4 * heads * queries * keys * width * (is_backward ? kBackwardProducts : 1);
    return flops / (share * curve->rate_at(keys));
  }

  /// In a ring each device sends all parts but its own, and for an all-reduce it does so twice.
  double collective_seconds(const Operation& work) {
    const auto [group, stride, unused, unused_too] = sizes_of(work);
    if (group < 2) return 0;
    const double bytes = std::max(work.bytes.at(batch_), 1.0);
    const double rounds = work.kind == "all-reduce" ? 2 : 1;
    const double share = work.kind == "send" ? 1 : rounds * (group - 1) / group;
    const auto node = static_cast<double>(speeds_.node_devices);
    const double neighbours = std::clamp(node / stride, 1.0, group);
    const double within = neighbours > 1 ? share * seconds_on("link", bytes) : 0;
    if (neighbours == group) return within;
    // The groups of a node share its network.
    noted_.crosses_nodes = true;
    const double senders = work.kind == "all-to-all" || work.kind == "send" ? 1 : neighbours;
    const double between = share * seconds_on("network", bytes * node / senders);
    return std::max(within, between) + rounds * group * constants_.hop_seconds;
  }

  const Speeds& speeds_;
  const PricingConstants& constants_;
  int64_t batch_;
  StepTime noted_;  ///< Collects the counts, names and flags while the times are added up.
};

}  // namespace

StepTime price_step(const StepRecord& record, const Speeds& speeds, int64_t batch,
                    int64_t accumulate, const PricingConstants& constants) {
  return Pricer(speeds, constants, batch).price(record, accumulate);
}

}  // namespace trainmark
