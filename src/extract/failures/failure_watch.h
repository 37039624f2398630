#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "extract/failures/signature.h"
#include "extract/failures/traceback.h"
#include "extract/lines/excerpt.h"
#include "extract/lines/stream.h"
#include "extract/reading.h"
#include "os/process.h"

namespace trainmark {

/// Collects what an attempt's output says of failures, and at the end names the root cause.
class FailureWatch {
 public:
  explicit FailureWatch(const std::vector<Signature>& signatures) : signatures_(signatures) {}

  /// For each watcher, the literals of the lines that `see` must be shown.
  [[nodiscard]] static std::vector<std::vector<std::string>> literals(
      const std::vector<Signature>& signatures);

  /// Watchers of one line come in rising order.
  void see(Stream stream, size_t watcher, std::string_view line);

  /// While this holds, `follow` must be shown every line, after `see`.
  [[nodiscard]] bool is_following(Stream stream) const { return streams_[stream].is_following; }
  void follow(Stream stream, std::string_view line);

  /// A line gave a sample. Training that goes on shows that an error was survived.
  void note_progress(Stream stream) { ++streams_[stream].progress; }

  /// The counter of steps went back.
  void note_restart(Stream stream) { ++streams_[stream].restarts; }

  struct Verdict {
    std::optional<Failure> failure;
    bool was_stopped = false;  ///< From outside, so what it measured until then holds.
    Notices warnings;          ///< Of an error that was no failure.
  };

  /// `exit` is empty for a log whose text alone decides.
  [[nodiscard]] Verdict verdict(const std::optional<Exit>& exit, bool lacks_metric,
                                const PerStream<Excerpt>& excerpts) const;

 private:
  /// A line that matched a signature, or ended a traceback, or both.
  struct Sighting {
    const Signature* signature = nullptr;
    std::string line;
    Stream stream = Stream::out;
    int rank = -1;
    size_t progress = 0;  ///< The stream's, when the line came.
    size_t restarts = 0;  ///< Likewise.
    size_t order = 0;
    bool is_exception = false;
    /// What the log had said by then; `clean_up` also if its own traceback says so.
    Signature::Marks stage = Signature::Marks::failure;
    std::string raised_as;  ///< The last exception that wrapped it.
  };
  struct PerStreamState {
    TracebackReader tracebacks;
    bool is_following = false;
    size_t progress = 0;
    size_t restarts = 0;
    std::optional<size_t> lines_in_root_cause;  ///< Set inside that part of torchrun's summary.
  };

  [[nodiscard]] const Signature* signature_of(std::string_view line) const;
  [[nodiscard]] Sighting sight(Stream stream, const Signature* signature, std::string_view line);
  void read_root_cause(PerStreamState& state, std::string_view line);
  void note_mark(Stream stream, const Signature& signature, std::string_view line);
  void note_exception(Stream stream, std::string_view line, TracebackReader::End end);
  [[nodiscard]] std::vector<const Sighting*> gravest_first() const;
  [[nodiscard]] bool was_survived(const Sighting& sighting) const;
  [[nodiscard]] bool is_after_the_work(const Sighting& sighting) const;
  [[nodiscard]] const Sighting* cause_among(const std::vector<const Sighting*>& all,
                                            const std::optional<Exit>& exit,
                                            bool lacks_metric) const;
  [[nodiscard]] bool ends_the_run(const Sighting& sighting, const std::optional<Exit>& exit,
                                  bool lacks_metric) const;

  const std::vector<Signature>& signatures_;
  PerStream<PerStreamState> streams_{};
  std::map<const Signature*, Sighting> matched_;
  std::map<int, Sighting> exceptions_;  ///< Each rank's last.
  std::optional<Sighting> clean_up_;    ///< The first exception of it.
  std::optional<Sighting> end_;         ///< The line that said that training was over.
  std::optional<int> root_rank_;
  size_t sightings_ = 0;
};

}  // namespace trainmark
