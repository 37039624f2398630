#pragma once

#include <array>
#include <optional>

#include "base/json_fwd.h"
#include "training/device_table.h"

namespace trainmark {

/// data/pricing.json. They are the same for every device; docs/speed.md says what each rests on.
struct PricingConstants {
  double sustained_share = 0;  ///< Of a burst's rate of arithmetic, at the power limit.
  double launch_seconds = 0;
  double view_share = 0;  ///< Of that time, for an operation that starts no kernel.
  /// Of the rate of streaming, for a kernel that works out the place of each value.
  double strided_share_16 = 0;
  double strided_share_32 = 0;
  double unaligned_share = 0;  ///< Of a product's rate, if its rows are no multiple of 16 bytes.
  double attention_backward_share = 0;
  double older_attention_share = 0;
  double interference = 0;  ///< The share of hidden communication that still slows the kernels.
  double hop_seconds = 0;   ///< For each device of a ring that spans nodes.
  double transfer_bytes_per_second = 0;  ///< Between the host and a GPU.
  /// A real step's time lies between these multiples of the predicted one, for each Basis.
  std::array<double, 2> measured_range{};
  std::array<double, 2> calibrated_range{};
  std::array<double, 2> data_sheet_range{};

  [[nodiscard]] std::array<double, 2> range(Basis basis) const;
};

/// Keys that are absent keep their values.
void from_json(const Json& json, PricingConstants& value);

[[nodiscard]] const PricingConstants& pricing_constants();

/// Its own curves, or those of its kin scaled to its data sheet. Nothing for a GPU that is known
/// only by its size. `network` is in place of the device's own, in bytes a second.
[[nodiscard]] std::optional<Speeds> speeds_of(
    const DeviceModel& device, std::optional<double> network = std::nullopt,
    const PricingConstants& constants = pricing_constants());

}  // namespace trainmark
