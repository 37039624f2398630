#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "os/files.h"

namespace trainmark {

/// Where a file that describes the machine lies, such as "sys/class/drm": under /, or else under
/// $TRAINMARK_SYSTEM_ROOT, which names a recorded tree.
[[nodiscard]] Path system_path(std::string_view relative);

/// A small file's content, trimmed; empty if it cannot be read.
[[nodiscard]] std::string read_trimmed(const Path& path);

/// The whole number that a file holds.
[[nodiscard]] std::optional<uint64_t> read_counter(const Path& path);

/// The rest of the first line that reads "NAME value", "NAME: value" or "NAME=value".
[[nodiscard]] std::string text_field(std::string_view text, std::string_view name);

/// The whole number with which that value starts.
[[nodiscard]] std::optional<uint64_t> number_field(std::string_view text, std::string_view name);

}  // namespace trainmark
