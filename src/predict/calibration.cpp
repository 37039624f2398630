#include "predict/calibration.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "predict/pricing.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

/// A card is slow below these shares of the other cards' speed, or of the table's figure for its
/// kind. Healthy cards differ by a few percent, and the table is the less certain of the two.
constexpr double kWellBelowNeighbours = 0.8;
constexpr double kWellBelowKind = 0.7;
/// Below this share of the narrow model's time, a CPU's launches are lost in the kernels' noise.
constexpr double kLeastShareOfLaunches = 0.2;

/// A curve whose top rate is shown, and compared.
struct Gauge {
  const char* metric;
  std::string curve;
  double unit;
};

/// One timing of an all-reduce. Its `ends` are two devices or nodes, or one whole node.
struct LinkTiming {
  std::vector<std::string> ends;
  RateCurve curve;
};

RateCurve curve_from(const Json& points) {
  return {points.get<std::vector<std::array<double, 2>>>()};
}

class Judgement {
 public:
  Judgement(const Json& event, const std::string& cpu, Bytes cpu_memory)
      : ranks_(event.at("ranks")), per_node_(event.at("per_node").get<size_t>()) {
    for (const Json& rank : ranks_) {
      Speeds& own = speeds_.emplace_back(Speeds{.is_gpu = rank.contains("product")});
      for (const auto& each : rank.at("curves").items()) {
        own.curves[each.key()] = curve_from(each.value());
      }
      own.launch_seconds = launch_seconds(rank.at("launching"), own);
    }
    const size_t middle = middle_of(top_rates(gauges().front().curve));
    const Json& rank = ranks_.at(middle);
    result_.device = {.products = {field_or(rank, "product", cpu)},
                      .memory = field_or(rank, "memory_bytes", cpu_memory),
                      .capability = field_or<int64_t>(rank, "capability"),
                      .compute_units = rank.at("compute_units").get<uint64_t>(),
                      .is_cpu = !rank.contains("product")};
    reported_ = speeds_.at(middle);
    reported_.node_devices = static_cast<int64_t>(per_node_);
    if (const DeviceModel* kind = find_device_model(result_.device.products[0])) {
      usual_ = speeds_of(*kind);
      kind_ = kind->name;
    }
  }

  Calibration conclude() {
    for (const Gauge& gauge : gauges()) judge_devices(gauge);
    result_.metrics.push_back(standard_metric("launch_seconds", reported_.launch_seconds));
    const std::vector<LinkTiming> nodes = timings("link");
    keep_middle(nodes, {"link_bandwidth", "link", 1e9});
    judge_links(nodes, "the links within ", "link");
    judge_links(timings("pair"), "the links of ", "");
    const std::vector<LinkTiming> network = timings("network");
    keep_middle(network, {"network_bandwidth", "network", 1e9});
    judge_links(network, "the network of ", "");

    std::vector<std::string> others;
    if (usual_) others.push_back("what is usual for " + kind_);
    if (speeds_.size() > 1) others.emplace_back("each other");
    result_.held_against = join(others, " and ");
    result_.device.calibrated = reported_;
    return result_;
  }

 private:
  /// The host's time for one operation, from the step of a model too narrow to keep the device
  /// busy. A CPU's kernels are subtracted first; a GPU's run while the host goes on.
  static double launch_seconds(const Json& launching, Speeds speeds) {
    const StepRecord record = read_whole_step(launching.at("work"));
    const auto seconds = launching.at("seconds").get<double>();
    const bool is_gpu = std::exchange(speeds.is_gpu, false);
    const double kernels = price_step(record, speeds, 1, 1).seconds;
    speeds.launch_seconds = 1;
    const double launches = price_step(record, speeds, 1, 1).seconds - kernels;
    return std::max(seconds - (is_gpu ? 0 : kernels), kLeastShareOfLaunches * seconds) / launches;
  }

  [[nodiscard]] std::vector<Gauge> gauges() const {
    const Speeds& any = speeds_.at(0);
    const std::string format = !any.is_gpu ? "fp32" : any.find("product bf16") ? "bf16" : "fp16";
    return {{"product_tflops", "product " + format, 1e12},
            {"attention_tflops", "attention " + format + " 128", 1e12},
            {"memory_bandwidth", "streamed fp32", 1e9}};
  }

  /// At the largest size that all have reached.
  [[nodiscard]] std::vector<double> top_rates(const std::string& name) const {
    std::vector<double> rates;
    double size = HUGE_VAL;
    for (const Speeds& each : speeds_) size = std::min(size, each.curves.at(name).points.back()[0]);
    rates.reserve(speeds_.size());
    for (const Speeds& each : speeds_) rates.push_back(each.curves.at(name).rate_at(size));
    return rates;
  }

  /// The place of the median; of two, that of the higher.
  static size_t middle_of(const std::vector<double>& rates) {
    std::vector<double> sorted = rates;
    std::ranges::sort(sorted);
    return std::ranges::find(rates, sorted.at(rates.size() / 2)) - rates.begin();
  }

  [[nodiscard]] std::string node_of(size_t rank) const {
    return "node " + printable(ranks_.at(rank).at("node").get<std::string>());
  }

  [[nodiscard]] std::string device_of(size_t rank) const {
    std::string own = fmt::format("{} {}", speeds_[0].is_gpu ? "GPU" : "rank", rank % per_node_);
    if (ranks_.size() == per_node_) return own;
    return per_node_ == 1 ? node_of(rank) : own + " of " + node_of(rank);
  }

  /// Warns, and returns true, if `rate` is below that share of `usual`.
  bool warn_if_below(const std::string& what, double rate, double share, double usual,
                     const std::string& whose) {
    if (rate >= share * usual) return false;
    result_.warnings.push_back(
        {NoticeCode::slow_hardware,
         fmt::format("{}: only {:.0f}% of {}", what, 100 * rate / usual, whose)});
    return true;
  }

  bool warn_if_below_others(const std::string& what, double rate,
                            const std::vector<double>& others) {
    return !others.empty() &&
           warn_if_below(what, rate, kWellBelowNeighbours, median(others), "the others' speed");
  }

  void warn_if_below_kind(const std::string& what, const RateCurve& own, const std::string& name) {
    const RateCurve* usual = usual_ ? usual_->find(name) : nullptr;
    if (usual == nullptr) return;
    warn_if_below(what, own.top_rate(), kWellBelowKind, usual->rate_at(own.points.back()[0]),
                  "the usual speed of " + kind_);
  }

  void judge_devices(const Gauge& gauge) {
    result_.metrics.push_back(
        standard_metric(gauge.metric, reported_.curves.at(gauge.curve).top_rate() / gauge.unit));
    const std::vector<double> rates = top_rates(gauge.curve);
    // The table's attention is that of the fastest kernel, which PyTorch may not choose.
    const std::string in_table = gauge.curve.starts_with("attention") ? "" : gauge.curve;
    for (size_t rank = 0; rank < rates.size(); ++rank) {
      std::vector<double> others = rates;
      others.erase(others.begin() + static_cast<ptrdiff_t>(rank));
      const std::string what =
          fmt::format("{} is slow in {}", device_of(rank), find_definition(gauge.metric)->heading);
      if (warn_if_below_others(what, rates[rank], others)) continue;
      warn_if_below_kind(what, speeds_[rank].curves.at(gauge.curve), in_table);
    }
  }

  [[nodiscard]] std::vector<LinkTiming> timings(const std::string& kind) const {
    std::vector<LinkTiming> all;
    for (const Json& rank : ranks_) {
      for (const Json& link : rank.at("links")) {
        if (link.at("kind") != kind) continue;
        LinkTiming& timing = all.emplace_back(LinkTiming{.curve = curve_from(link.at("curve"))});
        for (const size_t member : link.at("ranks").get<std::vector<size_t>>()) {
          const std::string end = kind == "pair" ? device_of(member) : node_of(member);
          if (kind == "pair" || member % per_node_ == 0) timing.ends.push_back(end);
        }
      }
    }
    return all;
  }

  void keep_middle(const std::vector<LinkTiming>& all, const Gauge& gauge) {
    if (all.empty()) return;
    std::vector<double> rates;
    rates.reserve(all.size());
    for (const LinkTiming& each : all) rates.push_back(each.curve.top_rate());
    // One slow node spoils two pairs, which may be most of them.
    const size_t chosen =
        all.size() > 4 ? middle_of(rates) : std::ranges::max_element(rates) - rates.begin();
    reported_.curves[gauge.curve] = all[chosen].curve;
    result_.metrics.push_back(standard_metric(gauge.metric, rates[chosen] / gauge.unit));
  }

  /// An end is slow if even its best timing is. A timing that is slow between two ends that are
  /// not is the fault of that one link.
  void judge_links(const std::vector<LinkTiming>& all, const std::string& of,
                   const std::string& in_table) {
    std::map<std::string, double> best;
    for (const LinkTiming& each : all) {
      for (const std::string& end : each.ends)
        best[end] = std::max(best[end], each.curve.top_rate());
    }
    std::vector<std::string> slow;
    std::vector<double> healthy;
    for (const auto& [end, rate] : best) {
      std::vector<double> others;
      for (const auto& [other, its] : best) {
        if (other != end) others.push_back(its);
      }
      if (warn_if_below_others(of + end, rate, others)) {
        slow.push_back(end);
      } else {
        healthy.push_back(rate);
      }
    }
    for (const LinkTiming& each : all) {
      if (std::ranges::find_first_of(each.ends, slow) != each.ends.end()) continue;
      if (each.ends.size() == 1) {
        warn_if_below_kind(of + each.ends[0], each.curve, in_table);
      } else {
        warn_if_below_others("the link between " + join(each.ends, " and "), each.curve.top_rate(),
                             healthy);
      }
    }
  }

  const Json& ranks_;
  size_t per_node_;
  std::vector<Speeds> speeds_;  ///< Of each rank.
  Speeds reported_;             ///< For the device file.
  std::optional<Speeds> usual_;
  std::string kind_;
  Calibration result_;
};

}  // namespace

Calibration judge_calibration(const Json& event, const std::string& cpu, Bytes cpu_memory) {
  return Judgement(event, cpu, cpu_memory).conclude();
}

}  // namespace trainmark
