#pragma once

#include <string>
#include <string_view>

#include "extract/lines/excerpt.h"
#include "extract/lines/stream.h"
#include "extract/patterns/pattern.h"
#include "extract/reading.h"

namespace trainmark {

/// Collects the samples of one rule's pattern in one attempt.
class PatternReader {
 public:
  PatternReader(const MetricRule& rule, const Pattern& pattern) : rule_(rule), pattern_(pattern) {}

  /// True if the line gave a sample. It holds the pattern's literals at most `occurrences` times.
  bool see(Stream stream, std::string_view line, size_t occurrences);

  [[nodiscard]] Reading read(const PerStream<Excerpt>& excerpts, bool keep_values) const;

 private:
  const MetricRule& rule_;
  const Pattern& pattern_;
  PerStream<Samples> samples_{};
  std::string near_misses_;   ///< The first lines that hold the pattern's literal, but no sample.
  std::string not_a_number_;  ///< The first such capture.
  size_t unread_ = 0;         ///< Those of them that have digits.
  std::string decimal_comma_;
  std::optional<std::string> too_costly_;
};

}  // namespace trainmark
