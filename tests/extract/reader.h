#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "extract/extractor.h"

namespace trainmark {

/// What a command printed and how it ended.
struct Transcript {
  std::string out;
  std::string err;
  std::optional<int> exit_code = 0;  ///< Empty for a log that exists already.
  std::string results_file;
  Trial trial;
};

inline Attempt read(const MetricPlan& plan, const Transcript& printed) {
  const Extractor extractor(plan);
  extractor.check_names(printed.trial.parameters);
  Extraction extraction(extractor);
  extraction.feed(Stream::err, printed.err);
  extraction.feed(Stream::out, printed.out);
  Ending ending{.results_file = printed.results_file};
  if (printed.exit_code) ending.exit = Exit{.code = *printed.exit_code};
  Attempt attempt{.trial = printed.trial};
  extraction.finish(ending, attempt);
  return attempt;
}

inline const MetricPlan kAuto{.preset = "auto"};

/// As `trainmark scan` reads it.
inline Attempt scan(const std::string& log, const MetricPlan& plan = kAuto) {
  return read(plan, {.out = log, .exit_code = {}});
}

/// The lines for the numbers from 1 to `count`.
inline std::string lines(int count, const std::function<std::string(int)>& line) {
  std::string log;
  for (int i = 1; i <= count; ++i) log += line(i) + "\n";
  return log;
}

/// Python's traceback of an exception, with `prefix` before each line.
inline std::string traceback(const std::string& exception, const std::string& prefix = "") {
  return fmt::format(
      "{0}Traceback (most recent call last):\n{0}  File \"t.py\", line 3, in f\n{0}    "
      "g()\n{0}{1}\n",
      prefix, exception);
}

/// What `value` gives for a metric that has none.
inline constexpr double kNoValue = -1;

inline double value(const Attempt& attempt, std::string_view name) {
  return value_of(attempt.metrics, name).value_or(kNoValue);
}

}  // namespace trainmark
