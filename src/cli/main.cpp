#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <new>

#include "analysis/document/redaction.h"
#include "base/error.h"
#include "cli/parse.h"
#include "os/descriptor.h"
#include "os/signals.h"

namespace {

/// A closed standard descriptor would go to the next file that we open, and our output with it.
void occupy_standard_descriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int fail(const trainmark::Error& error, int status) {
  static_cast<void>(trainmark::write_all(STDERR_FILENO, error.render()));
  return status;
}

/// Unwinding would need memory too. Our children are signalled when we end.
[[noreturn]] void end_for_lack_of_memory() {
  static_cast<void>(trainmark::write_all(
      STDERR_FILENO,
      "error: trainmark itself ran out of memory\n"
      "hint: finished trials are stored; give it more memory, or a smaller input\n"));
  _exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace trainmark;
  occupy_standard_descriptors();
  std::set_new_handler(end_for_lack_of_memory);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    learn_secrets(std::vector<std::string>(argv + 1, argv + argc));
    const auto invocation = parse_command_line({argv + 1, argv + argc});
    return invocation ? invocation->command.run(invocation->arguments) : 0;
  } catch (const Interrupted&) {
    return 128 + interruption();
  } catch (const InputError& error) {
    return fail(error, 2);
  } catch (const Error& error) {
    return fail(error, 1);
  } catch (const std::exception& fault) {
    return fail(Error(fault.what()), 1);
  }
}
