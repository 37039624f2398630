#pragma once

#include <functional>
#include <string_view>

#include "os/files.h"

namespace trainmark {

/// Writes the file, with its folder, unless it has this content already. Throws Error.
void provide_file(const Path& path, std::string_view content);

/// Has `unpack` fill a folder of the user's cache, and returns what that does. Where it throws
/// Error, it gets a temporary folder, which lasts as long as this process.
[[nodiscard]] Path unpack_in_cache(std::string_view name,
                                   const std::function<Path(const Path&)>& unpack);

}  // namespace trainmark
