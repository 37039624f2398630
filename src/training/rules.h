#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/notice.h"
#include "training/inventory.h"
#include "training/point.h"

namespace trainmark {

// Which trials cannot work. `model`, `fit`, `doctor` and every remedy ask here, so that none of
// them offers what another refuses.

/// What is known of a trial's model and of the machine that it is for. What is not known rules
/// nothing out.
struct Target {
  ModelFacts model;
  std::optional<size_t> gpus;
  std::optional<bool> gpu_has_bf16;
  std::optional<Properties> packages;  ///< Those installed, with their versions.
  std::optional<bool> gpu_has_fp8;
};

using Objection = std::optional<Notice>;

[[nodiscard]] inline Objection refuse(std::string cause, std::string hint = {}) {
  return Notice{NoticeCode::unsupported_mix, std::move(cause), std::move(hint)};
}

[[nodiscard]] Target target_of(const ModelFacts& model, const Inventory& machine);

/// Why the trial cannot work, with the fix; nothing if it can, as far as is known.
[[nodiscard]] std::optional<Notice> why_unsupported(TrainingPoint point, const Target& target);

/// What `auto` stands for: the layouts that suit the point, the plainest first.
/// Never empty: where none can work, the first says why through `why_unsupported`.
[[nodiscard]] std::vector<Layout> valid_layouts(TrainingPoint point, const Target& target);

}  // namespace trainmark
