#include "os/signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "base/error.h"

namespace trainmark {
namespace {

volatile std::sig_atomic_t stop_signal = 0;
volatile std::sig_atomic_t told_to_pause = 0;
volatile std::sig_atomic_t continued = 0;
std::array<int, 2> wakeup{-1, -1};
std::vector<pid_t> followers;  ///< Changed only while SIGTSTP is blocked.

void note(int signal) {
  const int saved = errno;
  if (signal == SIGTSTP || signal == SIGCONT) {
    told_to_pause = signal == SIGTSTP ? 1 : 0;
    if (signal == SIGCONT) continued = continued + 1;
  } else if (signal != SIGCHLD && stop_signal == 0) {
    stop_signal = signal;
  }
  [[maybe_unused]] const ssize_t written = write(wakeup[1], "", 1);
  errno = saved;
}

void handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | flags;
  sigaction(signal, &action, nullptr);
}

bool is_ignored(int signal) {
  struct sigaction before {};
  sigaction(signal, nullptr, &before);
  return before.sa_handler == SIG_IGN;
}

void suspend_all(int /*signal*/) {
  const int saved = errno;
  for (const pid_t child : followers) kill(child, SIGTSTP);
  handle(SIGTSTP, SIG_DFL);
  raise(SIGTSTP);
  handle(SIGTSTP, suspend_all, SA_NODEFER);
  for (const pid_t child : followers) kill(child, SIGCONT);
  errno = saved;
}

template <typename Change>
void change_followers(const Change& change) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTSTP);
  sigprocmask(SIG_BLOCK, &blocked, &before);
  change();
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void watch_signals() {
  if (wakeup[0] >= 0) return;
  if (pipe2(wakeup.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw system_failure("cannot make a pipe");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {
    const bool under_nohup = signal == SIGHUP && is_ignored(signal);
    if (!under_nohup) handle(signal, note, SA_NOCLDSTOP);
  }
}

void watch_suspension() {
  watch_signals();
  for (const int signal : {SIGTSTP, SIGCONT}) handle(signal, note);
}

bool is_told_to_pause() { return told_to_pause != 0; }

int continuations() { return continued; }

void pass_on_suspension(pid_t child) {
  change_followers([&] { followers.push_back(child); });
  if (!is_ignored(SIGTSTP)) handle(SIGTSTP, suspend_all, SA_NODEFER);
}

void stop_passing_on_suspension(pid_t child) {
  change_followers([&] { std::erase(followers, child); });
}

int interruption() { return stop_signal; }

void throw_if_interrupted() {
  if (stop_signal != 0) throw Interrupted();
}

int signal_descriptor() { return wakeup[0]; }

}  // namespace trainmark
