#include "predict/device_speeds.h"

#include <cmath>

#include "base/embedded.h"
#include "base/json.h"
#include "base/text.h"

namespace trainmark {

// clang-format off
TRAINMARK_JSON_FIELDS(PricingConstants,
  FIELD(sustained_share) FIELD(launch_seconds) FIELD(view_share) FIELD(strided_share_16)
  FIELD(strided_share_32) FIELD(unaligned_share) FIELD(attention_backward_share)
  FIELD(older_attention_share) FIELD(interference) FIELD(hop_seconds)
  FIELD(transfer_bytes_per_second) FIELD(measured_range) FIELD(calibrated_range)
  FIELD(data_sheet_range))
// clang-format on

namespace {

constexpr int64_t kFirstToOutrunFlash2 = 90;
/// The GPU whose links stand for those that have no curve.
constexpr const char* kUsualLinks = "a100-80gb";

const Json& published_curves() {
  static const Json curves = parse_json(embedded_file("data/curves.json"), "data/curves.json");
  return curves;
}

RateCurve scaled(RateCurve curve, double sizes, double rates) {
  for (auto& [size, rate] : curve.points) {
    size *= sizes;
    rate *= rates;
  }
  return curve;
}

std::optional<RateCurve> published(const std::string& gpu, const std::string& name) {
  const Json& curves = published_curves().at("gpus").at(gpu);
  if (!curves.contains(name)) return std::nullopt;
  RateCurve curve;
  curves.at(name).get_to(curve.points);
  return curve;
}

std::optional<double> peak_of(const DeviceModel& device, const std::string& format) {
  if (format != "fp8") return device.peak_flops(format);
  const auto half = device.has_fp8 ? device.peak_flops("bf16") : std::nullopt;
  return half ? std::optional(2 * *half) : std::nullopt;
}

/// A device that is twice as fast needs twice the work to reach the same share of its peak.
void add_arithmetic(Speeds& speeds, const DeviceModel& device, double sustained) {
  const DeviceModel& kin = choose_device_model(device.curves_of);
  for (const std::string format : {"bf16", "fp16", "fp8", "tf32", "fp32"}) {
    const auto peak = peak_of(device, format);
    if (!peak) continue;
    const auto gain = [&](const std::string& over) {
      return device.efficiency * *peak / kin.peak_flops(over).value_or(*peak);
    };
    const std::string like = published(kin.name, "product " + format) ? format : "bf16";
    if (const auto curve = published(kin.name, "product " + like)) {
      speeds.curves["product " + format] = scaled(*curve, gain(like), gain(like) * sustained);
    }
    for (const int width : {64, 128}) {
      if (const auto curve = published(kin.name, fmt::format("attention bf16 {}", width))) {
        speeds.curves[fmt::format("attention {} {}", format, width)] =
            scaled(*curve, 1, gain("bf16") * sustained);
      }
    }
  }
}

/// A kernel takes the shortest time that any does, and then moves its bytes at a steady rate.
RateCurve memory_curve(double rate) {
  const auto shortest = published_curves().at("shortest_kernel_seconds").get<double>();
  RateCurve curve;
  for (int doublings = 12; doublings <= 32; ++doublings) {
    const double size = std::ldexp(1, doublings);
    curve.points.push_back({size, size / (shortest + size / rate)});
  }
  return curve;
}

void add_memory(Speeds& speeds, const DeviceModel& device, const PricingConstants& constants) {
  const Json& shares = published_curves().at("memory_shares");
  for (const auto& each : shares.items()) {
    speeds.curves[each.key() + " fp32"] =
        memory_curve(each.value().get<double>() * device.memory_bandwidth);
  }
  const double streamed = shares.at("streamed").get<double>() * device.memory_bandwidth;
  speeds.curves["strided bf16"] = memory_curve(streamed * constants.strided_share_16);
  speeds.curves["strided fp32"] = memory_curve(streamed * constants.strided_share_32);
}

RateCurve link_curve(const std::string& like, double bandwidth) {
  const std::string gpu = published(like, "link") ? like : kUsualLinks;
  const double gain = bandwidth / choose_device_model(gpu).link_bandwidth;
  return scaled(published(gpu, "link").value_or(RateCurve()), gain, gain);
}

Speeds speeds_by_table(const DeviceModel& device, const PricingConstants& constants) {
  // Cards that differ from their kin only in their memory or links run the same kernels. One that
  // lacks its kin's NVLink is another board, with another power limit.
  const DeviceModel& kin = choose_device_model(device.curves_of);
  const bool is_measured = device.capability == kin.capability && device.tflops == kin.tflops &&
                           4 * device.link_bandwidth > kin.link_bandwidth;
  Speeds speeds{.basis = is_measured ? Basis::measured : Basis::data_sheet,
                .launch_seconds = constants.launch_seconds};
  add_arithmetic(speeds, device, constants.sustained_share);
  add_memory(speeds, device, constants);
  speeds.curves["link"] = link_curve(kin.name, device.link_bandwidth);
  speeds.curves["network"] = link_curve(kin.name, device.network_bandwidth);
  return speeds;
}

}  // namespace

std::array<double, 2> PricingConstants::range(Basis basis) const {
  if (basis == Basis::data_sheet) return data_sheet_range;
  return basis == Basis::measured ? measured_range : calibrated_range;
}

const PricingConstants& pricing_constants() {
  static const auto constants =
      parse_json(embedded_file("data/pricing.json"), "data/pricing.json").get<PricingConstants>();
  return constants;
}

std::optional<Speeds> speeds_of(const DeviceModel& device, std::optional<double> network,
                                const PricingConstants& constants) {
  if (!device.has_known_speed()) return std::nullopt;
  Speeds speeds = device.calibrated ? *device.calibrated : speeds_by_table(device, constants);
  speeds.outruns_flash2 = device.capability >= kFirstToOutrunFlash2;
  speeds.node_devices = devices_per_node(device);
  // Links that were not there to be measured are taken to be those of the card's kind.
  const DeviceModel* kind = find_device_model(device.products.at(0));
  if (kind != nullptr && speeds.find("network") == nullptr) {
    speeds.curves.try_emplace("link", link_curve(kind->curves_of, kind->link_bandwidth));
    speeds.curves["network"] = link_curve(kind->curves_of, kind->network_bandwidth);
  }
  if (network) {
    speeds.curves["network"] =
        link_curve(kind != nullptr ? kind->curves_of : kUsualLinks, *network);
  }
  return speeds;
}

}  // namespace trainmark
