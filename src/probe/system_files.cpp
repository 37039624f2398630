#include "probe/system_files.h"

#include <charconv>

#include "base/text.h"
#include "os/process.h"

namespace trainmark {
namespace {

std::optional<uint64_t> leading_number(std::string_view text) {
  uint64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

}  // namespace

Path system_path(std::string_view relative) {
  const std::string root = variable("TRAINMARK_SYSTEM_ROOT").value_or("");
  return Path(root.empty() ? "/" : root) / relative;
}

std::string read_trimmed(const Path& path) {
  return std::string(trim(try_read_file(path).value_or("")));
}

std::optional<uint64_t> read_counter(const Path& path) {
  return leading_number(read_trimmed(path));
}

std::string text_field(std::string_view text, std::string_view name) {
  constexpr size_t kNone = std::string_view::npos;
  for (size_t at = text.find(name); at != kNone; at = text.find(name, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    std::string_view rest = text.substr(at + name.size());
    rest = rest.substr(0, rest.find('\n'));
    const size_t value = rest.find_first_not_of(" \t:=");
    if (value != 0) return value == kNone ? "" : std::string(trim(rest.substr(value)));
  }
  return {};
}

std::optional<uint64_t> number_field(std::string_view text, std::string_view name) {
  return leading_number(text_field(text, name));
}

}  // namespace trainmark
