#include "extract/general/suggested_flags.h"

#include "base/text.h"

namespace trainmark {

std::string pattern_for(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (c == ' ' && pattern.ends_with(" *")) continue;
    if (contains("\\.^$*+?()[]{}|", {&c, 1})) pattern += '\\';
    pattern += c == ' ' ? " *" : c == '\'' ? "." : std::string(1, c);
  }
  return pattern;
}

std::string distinguishing_start(std::string_view line, std::string_view other) {
  for (const std::string& word : split_list(line, ' ')) {
    if (!contains(other, word) && word.find_first_of("0123456789") == std::string::npos) {
      return pattern_for(word) + ".*?";
    }
  }
  return "";
}

std::string metric_flag(const StepTable::Column& column, std::string_view metric,
                        std::string_view start) {
  const FieldKind& kind = *column.kind;
  const std::string before = kind.before.empty() ? "" : "\\b" + pattern_for(kind.before);
  const std::string after = kind.unit.empty() ? "" : " ?" + pattern_for(kind.unit);
  return "--metric " + shell_quote(fmt::format("{}={}{}([\\d.]+){}", metric, start, before, after));
}

std::string speed_flag(const StepTable::Column& column, std::string_view start) {
  if (column.role == Role::rate) return metric_flag(column, "throughput", start);
  return metric_flag(column, column.kind->seconds == 1e-3 ? "step_ms" : "step_seconds", start);
}

}  // namespace trainmark
