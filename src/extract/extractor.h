#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/attempt.h"
#include "core/metric_rule.h"
#include "extract/lines/stream.h"
#include "os/process.h"

namespace trainmark {

/// A metric plan with its patterns, presets and the failure signatures compiled. Made once for all
/// attempts of a workload. With an empty plan it only names failures. It serves one thread.
class Extractor {
 public:
  /// Throws InputError, at the rule's place, for a broken pattern or expression or unknown preset.
  explicit Extractor(const MetricPlan& plan);
  ~Extractor();

  /// Throws InputError if an expression names what is neither a metric nor one of these.
  void check_names(const Properties& parameters) const;

 private:
  friend class Extraction;
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

/// How an attempt's process ended.
struct Ending {
  std::optional<Exit> exit;  ///< Empty for a log that exists already, whose text alone decides.
  std::string results_file;  ///< The plan's, as a path to read; empty for none.
  bool results_file_is_old = false;  ///< It was there before, and the command did not write it.
  bool ran_out_of_time = false;      ///< We stopped it at its time limit.
};

/// Reads one attempt's output: bytes in, samples out, in bounded memory.
class Extraction {
 public:
  /// The extractor must outlive this.
  explicit Extraction(const Extractor& extractor);
  ~Extraction();

  /// Takes the next bytes of a stream, cut anywhere.
  void feed(Stream stream, std::string_view bytes);

  /// Sets the attempt's outcome, cause and hint, and adds its metrics, steps and warnings. Reads
  /// the parameters and replicas of `attempt.trial`.
  void finish(const Ending& ending, Attempt& attempt);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trainmark
