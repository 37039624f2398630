#include "os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "base/secrets.h"
#include "base/text.h"
#include "base/wrapping.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "os/signals.h"

namespace trainmark {

std::optional<size_t> terminal_width(int fd) {
  if (isatty(fd) == 0 || variable("TERM") == "dumb") return std::nullopt;
  winsize size{};
  return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

bool wants_colour(int fd) {
  return terminal_width(fd) && variable("NO_COLOR").value_or("").empty();
}

void say(std::string_view line) {
  static_cast<void>(
      write_all(STDERR_FILENO, own_secrets().hide(printable(line), Reliance::on_shapes) + "\n"));
}

void warn(std::string_view line) {
  const std::string text = fmt::format("warning: {}", line);
  const std::optional<size_t> width = terminal_width(STDERR_FILENO);
  if (!width) return say(text);  // One line, for those who search a log.
  std::string indent;
  for (const std::string& part :
       wrap_words(own_secrets().hide(text, Reliance::on_shapes), *width - 2)) {
    say(std::exchange(indent, "  ") + part);
  }
}

std::optional<bool> confirm(std::string_view question) {
  if (isatty(STDIN_FILENO) == 0) return std::nullopt;
  static_cast<void>(write_all(STDERR_FILENO, printable(question) + " [y/N] "));
  while (!wait_readable({STDIN_FILENO}, std::nullopt)[0]) throw_if_interrupted();
  std::array<char, 256> buffer{};
  const std::string answer = lowercase(trim(read_some(STDIN_FILENO, buffer).value_or("")));
  return answer == "y" || answer == "yes";
}

}  // namespace trainmark
