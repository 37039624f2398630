#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/units.h"

namespace trainmark {

/// How a process ended.
struct Exit {
  int code = 0;    ///< As a shell gives it: 128 + the signal, for one that was killed.
  int signal = 0;  ///< 0 if it exited by itself.

  static Exit from_wait_status(int status);
  /// "exit status 2", "killed by signal 9 (Killed)".
  [[nodiscard]] std::string describe() const;
};

/// What to start. The child has a session of its own, no standard input, and dies with us.
struct Program {
  std::vector<std::string> words;
  std::vector<std::pair<std::string, std::string>> variables;  ///< Laid over ours.
  std::string directory;                                       ///< Empty: ours.
  int out = -1;      ///< Its standard output; -1 discards it.
  int err = -1;      ///< Its standard error; -1 discards it.
  int channel = -1;  ///< Becomes its descriptor 3.
  std::optional<Bytes> data_limit;
  std::vector<int> cores;       ///< Empty: ours.
  bool adopts_orphans = false;  ///< See `adopt_orphans`.
  bool cleans_up = false;       ///< Gets SIGTERM when we die, and not SIGKILL.
  bool pauses_with_us = false;  ///< See `pass_on_suspension`.
};

/// A started process. One that still runs when this goes is killed with its descendants.
class Process {
 public:
  /// Throws Error, naming the program, if it cannot start.
  explicit Process(const Program& program);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// How it ended, or nothing while it runs. Never blocks.
  std::optional<Exit> poll();

  void signal(int number);

  /// Once it has ended, the largest resident size of it or of a descendant that it waited for.
  [[nodiscard]] std::optional<Bytes> peak_resident() const { return peak_resident_; }

 private:
  pid_t pid_ = 0;
  std::optional<Exit> exit_;
  std::optional<Bytes> peak_resident_;
};

struct Output {
  std::optional<Exit> exit;  ///< Empty if it ran out of time and was killed.
  std::string out;
  std::string err;

  [[nodiscard]] bool succeeded() const { return exit && exit->code == 0; }
};

/// Runs a short program to its end. Throws Error if it cannot start.
[[nodiscard]] Output capture(Program program, Seconds timeout);

[[nodiscard]] std::optional<std::string> variable(const std::string& name);

/// The executable that a name means on `search_path` (ours by default); nothing if there is none.
[[nodiscard]] std::optional<std::string> find_program(
    const std::string& name, const std::optional<std::string>& search_path = std::nullopt);

/// The path of this program.
[[nodiscard]] std::string own_program();

}  // namespace trainmark
