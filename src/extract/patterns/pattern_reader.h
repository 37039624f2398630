#pragma once

#include <string>
#include <string_view>

#include "extract/lines/excerpt.h"
#include "extract/lines/line_finder.h"
#include "extract/lines/stream.h"
#include "extract/patterns/named_number.h"
#include "extract/patterns/pattern.h"
#include "extract/reading.h"

namespace trainmark {

/// Collects the samples of one rule's pattern in one attempt.
class PatternReader {
 public:
  PatternReader(const MetricRule& rule, const Pattern& pattern);

  /// Of the lines that `see` must be shown.
  [[nodiscard]] std::vector<std::string> literals() const;

  /// True if the line gave a sample.
  bool see(Stream stream, std::string_view line, const LineFinder::Hit& hit);

  [[nodiscard]] Reading read(const PerStream<Excerpt>& excerpts, bool keep_values) const;

 private:
  bool search(Stream stream, std::string_view line, size_t occurrences);
  /// Returns the text of the number, which may reach beyond the capture; empty if there is none.
  std::string_view read_capture(Stream stream, std::string_view line, std::string_view capture);

  const MetricRule& rule_;
  const Pattern& pattern_;
  std::optional<NamedNumber> shortcut_;
  PerStream<Samples> samples_{};
  std::string near_misses_;   ///< The first lines that hold the pattern's literal, but no sample.
  std::string not_a_number_;  ///< The first such capture.
  size_t unread_ = 0;         ///< Those of them that have digits.
  std::string decimal_comma_;
  std::string with_suffix_;  ///< The first number whose k, M or B the pattern left out.
  size_t same_suffixes_ = 0;
  std::optional<std::string> too_costly_;
};

}  // namespace trainmark
