#pragma once

#include <map>
#include <string>

#include "agent/event.h"
#include "os/clock.h"

namespace trainmark {

/// Shows a run's progress on standard error: a line for each finished attempt and, on a terminal,
/// a live line with the time left. $TRAINMARK_LIVE=1 asks for that in a pipe, as a notebook does.
class Progress {
 public:
  /// Without `live` there are plain lines only, as when trials write to the same terminal.
  explicit Progress(bool live);

  /// A first guess at a job's number of attempts.
  void expect(size_t job, size_t attempts);
  void observe(const Event& event);
  void draw();
  /// Takes the live line away.
  void clear();

 private:
  void print(const std::string& line);
  void print(const Attempt& attempt);

  bool live_;
  bool drawn_ = false;
  std::map<size_t, size_t> remaining_by_job_;
  size_t remaining_ = 0;
  size_t finished_ = 0;
  size_t measured_ = 0;
  std::string current_;
  std::string status_;
  Stopwatch clock_;
  Stopwatch since_finished_;
  Stopwatch since_drawn_;
};

}  // namespace trainmark
