#pragma once

// Which layouts exist, and which mixes of a trial's parameters cannot work. Parameters are named as
// the flags; one that is absent has its default. Nothing here starts a process.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/properties.h"
#include "training/inventory.h"

namespace trainmark {

/// A value of --parallel in its one spelling, "auto" included. Throws InputError, with a
/// suggestion, for a wrong one.
[[nodiscard]] std::string read_layout(std::string_view text);

/// What `auto` stands for: PyTorch's own layouts that suit the model and the method, from least to
/// most sharded. Never empty: where none can work, the first says why through `why_unsupported`.
[[nodiscard]] std::vector<std::string> valid_layouts(int64_t devices, const ModelFacts& model,
                                                     const Properties& parameters,
                                                     const Inventory& inventory);

/// One line on why the trial cannot work, with the cure; nothing if it can, as far as is known.
[[nodiscard]] std::optional<std::string> why_unsupported(const Properties& parameters,
                                                         const ModelFacts& model,
                                                         const Inventory& inventory);

}  // namespace trainmark
