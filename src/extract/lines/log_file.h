#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace trainmark {

/// Throws InputError unless `path` is a file that can be read, or "-".
void check_log(const std::string& path);

/// Hands on a log's bytes a block at a time, unpacking gzip. "-" is standard input. Throws
/// InputError for a log that is damaged or packed in another way.
void read_log(const std::string& path, const std::function<void(std::string_view)>& sink);

}  // namespace trainmark
