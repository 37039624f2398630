#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "extract/reading.h"

namespace trainmark {

/// The values of some keys in a file that a command wrote: JSON, JSON lines or CSV.
class ResultsFile {
 public:
  /// A file that is absent or broken is no error here: it is why its metrics have no value.
  /// So is one that `is_old`: left from before the attempt.
  ResultsFile(const std::string& path, const MetricPlan& plan, bool is_old);

  /// The rule must be one of those given, with a key as its source.
  [[nodiscard]] Reading read(const MetricRule& rule, bool keep_values) const;

  /// Set if the file holds a training loss that is not finite, whichever keys were asked for.
  [[nodiscard]] std::optional<Failure> divergence() const;

 private:
  void read_json(std::string_view text, int line);
  void read_csv(std::string_view text);
  void warn_of_summaries(const std::string& key, int line);

  std::string name_;
  std::map<std::string, Samples> samples_;  ///< By key.
  std::map<std::string, Notice> warnings_;
  std::vector<std::string> keys_;  ///< Those that hold a number.
  std::optional<Error> fault_;
};

}  // namespace trainmark
