#pragma once

#include <sys/types.h>

#include <exception>

namespace trainmark {

/// From now on SIGINT, SIGTERM and SIGHUP are noted and not fatal, and they and a child's end wake
/// `wait_readable`.
void watch_signals();

/// The signal that asked us to stop; 0 if none has.
[[nodiscard]] int interruption();

/// Unwinds to main, which exits with 128 + the signal.
struct Interrupted : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

void throw_if_interrupted();

/// From now on SIGTSTP and SIGCONT are noted too, and wake `wait_readable`. See `obey_suspension`.
void watch_suspension();

/// Whether SIGTSTP has come, and no SIGCONT since.
[[nodiscard]] bool is_told_to_pause();

/// How often SIGCONT has come.
[[nodiscard]] int continuations();

/// A child has a session of its own, so Ctrl-Z reaches it only if it is passed on. SIGCONT follows
/// when we go on.
void pass_on_suspension(pid_t child);
void stop_passing_on_suspension(pid_t child);

/// Readable after a watched signal; -1 before `watch_signals`.
[[nodiscard]] int signal_descriptor();

}  // namespace trainmark
