#include "base/error.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/secrets.h"
#include "base/text.h"

namespace trainmark {
namespace {

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

/// The source line, cut down to the part around the column, and a caret under it.
std::string excerpt(const Place& place) {
  constexpr size_t kWidth = 120;
  const size_t column = static_cast<size_t>(std::max(place.column, 1)) - 1;
  const size_t start = column > kWidth ? column - kWidth / 2 : 0;
  const std::string line = printable(own_secrets().hide(place.source_line, Reliance::on_names));
  const std::string shown = line.substr(std::min(start, line.size()));
  std::string text = fmt::format("{:>5} | {}\n", place.line, shorten(shown, kWidth + 20));
  if (place.column > 0) text += fmt::format("      | {}^\n", std::string(column - start, ' '));
  return text;
}

}  // namespace

Place place_at(std::string_view text, size_t offset, const std::string& file) {
  const std::string_view before = text.substr(0, offset);
  const size_t start = before.rfind('\n') + 1;
  return {file, static_cast<int>(std::count(before.begin(), before.end(), '\n')) + 1,
          static_cast<int>(before.size() - start) + 1,
          std::string(text.substr(start, text.find('\n', start) - start))};
}

Error::Error(const std::string& cause, std::string hint, Place place)
    : std::runtime_error(cause), hint_(std::move(hint)), place_(std::move(place)) {}

std::string Error::render() const {
  std::string text = "error: ";
  if (!place_.file.empty()) {
    text += printable(place_.file);
    if (place_.line > 0) text += fmt::format(":{}", place_.line);
    if (place_.line > 0 && place_.column > 0) text += fmt::format(":{}", place_.column);
    text += ": ";
  }
  text += printable_lines(what()) + "\n";
  if (!place_.source_line.empty()) text += excerpt(place_);
  if (!hint_.empty()) text += "hint: " + printable_lines(hint_) + "\n";
  return own_secrets().hide(text, Reliance::on_shapes);
}

Error system_failure(const std::string& doing) {
  const int code = errno;
  const bool full = code == ENOSPC || code == EDQUOT;
  return Error(doing + ": " + std::strerror(code),
               full ? "free some space, or write to another disk" : "");
}

}  // namespace trainmark
