#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "os/channel.h"
#include "os/process.h"
#include "workload/watch.h"

namespace trainmark {

/// The Python process that imports once and forks each attempt. It lives between attempts.
class WorkerParent {
 public:
  /// Forks a worker that reads `channel` and writes to the watch. False if that cannot be done,
  /// and a fresh process is to be started. `program` is the worker without its mode; since some
  /// variables are read at import, other words or variables get a new parent.
  [[nodiscard]] bool fork(const Program& program, const Json& request, int channel, Watch& watch);

  /// How the forked worker ended, or nothing while it runs. Throws StartAgain.
  [[nodiscard]] std::optional<Exit> poll();

  /// Readable when `poll` has news.
  [[nodiscard]] int fd() const { return control_.fd(); }

  /// Its process, if it has one, which must outlive the attempt's.
  [[nodiscard]] std::vector<pid_t> pids() const;

  /// Why it will not fork; empty while it does.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  void stop();

 private:
  /// The next message; nothing if the parent dies or the watch says stop.
  std::optional<Json> await(Watch& watch);

  Program program_;
  std::unique_ptr<Process> process_;
  Channel control_;
  std::string refusal_;
  std::optional<Exit> exit_;
  bool forked_ = false;  ///< A worker's end has yet to be read.
};

}  // namespace trainmark
