#include "extract/patterns/pattern_reader.h"

#include "base/text.h"
#include "extract/lines/line_view.h"
#include "extract/lines/log_number.h"

namespace trainmark {
namespace {

constexpr size_t kNearMissBytes = 4096;

/// Whether the pattern itself takes the commas round its capture for separators, as in CSV.
bool is_a_field(std::string_view pattern, std::string_view match, std::string_view capture) {
  const size_t start = capture.data() - match.data();
  if (start > match.size() || start + capture.size() > match.size())
    return false;  // A look-around.
  return match.substr(0, start).ends_with(',') ||
         (match.substr(start + capture.size()).starts_with(',') && contains(pattern, "),"));
}

}  // namespace

PatternReader::PatternReader(const MetricRule& rule, const Pattern& pattern)
    : rule_(rule), pattern_(pattern), shortcut_(NamedNumber::from(rule.text)) {}

std::vector<std::string> PatternReader::literals() const {
  return shortcut_ ? std::vector{shortcut_->name()} : pattern_.literals();
}

std::string_view PatternReader::read_capture(Stream stream, std::string_view line,
                                             std::string_view capture) {
  const std::string_view match = pattern_.match();
  const std::string_view rest = line.substr(capture.data() - line.data() + capture.size());
  const bool starts_match = capture.data() == match.data();
  const bool is_field = rest.starts_with(',') && is_a_field(rule_.text, match, capture);
  const std::string_view text =
      is_field ? capture : whole_number(line, capture, starts_match, pattern_.has_decimal_point());
  const auto value = read_log_number(text);
  const bool meets_comma =
      !value || rest.starts_with(',') ||
      (starts_match && line.substr(0, capture.data() - line.data()).ends_with(','));
  if (meets_comma && !is_field && !text.empty() && decimal_comma_.empty()) {
    decimal_comma_ = decimal_comma_at(line, text, starts_match, pattern_.has_decimal_point());
  }
  if (!value) {
    const bool has_digits = capture.find_first_of("0123456789") != std::string_view::npos;
    if (has_digits ? unread_++ == 0 : not_a_number_.empty()) {
      not_a_number_ = shorten(quotable(capture), 40);
    }
    return {};
  }
  samples_[stream].add(*value);
  const size_t end = text.data() - line.data() + text.size();
  if (match.data() + match.size() <= line.data() + end && LineView{line}.factor_at(end) > 1) {
    if (with_suffix_.empty()) with_suffix_ = std::string(text) + line[end];
    same_suffixes_ += line[end] == with_suffix_.back() ? 1 : 0;
  }
  return text;
}

[[gnu::flatten]] bool PatternReader::see(Stream stream, std::string_view line,
                                         const LineFinder::Hit& hit) {
  double value = 0;
  if (!shortcut_ || hit.most > 1 || !shortcut_->read(line.substr(hit.first), value)) {
    return search(stream, line, pattern_.consumes_literal() ? hit.most : SIZE_MAX);
  }
  samples_[stream].add(value);
  return true;
}

[[gnu::noinline]] bool PatternReader::search(Stream stream, std::string_view line,
                                             size_t occurrences) {
  if (too_costly_) return false;
  bool gave_sample = false;
  for (size_t from = 0; from <= line.size() && occurrences > 0; --occurrences) {
    const Pattern::Found found = pattern_.search(line, from);
    if (found == Pattern::Found::too_costly) too_costly_ = quotable(line);
    if (found != Pattern::Found::yes) break;
    const std::string_view match = pattern_.match();
    from = (match.data() - line.data()) + std::max<size_t>(match.size(), 1);
    const std::string_view capture = pattern_.capture();
    const std::string_view number = capture.empty() ? capture : read_capture(stream, line, capture);
    if (number.empty()) continue;
    gave_sample = true;
    from = std::max<size_t>(from, (number.data() - line.data()) + number.size());
  }
  if (!gave_sample && near_misses_.size() < kNearMissBytes) {
    near_misses_.append(line.substr(0, kNearMissBytes)).append("\n");
  }
  return gave_sample;
}

Reading PatternReader::read(const PerStream<Excerpt>& excerpts, bool keep_values) const {
  if (too_costly_) {
    return missing(rule_,
                   fmt::format("the pattern of {} backtracks too much on: {}", rule_.name,
                               shorten(*too_costly_, 120)),
                   "avoid repeats inside repeats, such as (\\d+)+, and several .* in a row");
  }
  if (!decimal_comma_.empty()) {
    return missing(rule_,
                   fmt::format("{} is ambiguous: \"{}\" may have a decimal comma", rule_.name,
                               shorten(decimal_comma_, 40)),
                   "print decimal points (LC_ALL=C); if the comma parts two numbers, put it in the "
                   "pattern, outside the brackets");
  }
  const Series series{{&samples_[Stream::out], &samples_[Stream::err]}};
  if (same_suffixes_ > 0 && same_suffixes_ < series.size()) {
    return missing(rule_,
                   fmt::format("{} is ambiguous: the pattern cuts the suffix off \"{}\", and other "
                               "samples have another or none",
                               rule_.name, shorten(with_suffix_, 40)),
                   "print plain numbers, or let the pattern match only those with one suffix");
  }
  if (series.size() > 0) {
    Reading reading = read_series(rule_, series, keep_values);
    if (same_suffixes_ > 0) {
      reading.warnings.push_back(
          {NoticeCode::reading_assumed,
           fmt::format("{} is without the suffix of numbers such as \"{}\"", rule_.name,
                       shorten(with_suffix_, 40)),
           "put the suffix in the pattern, outside the brackets, if that is meant"});
    }
    if (unread_ > 0) {
      reading.warnings.push_back(
          {NoticeCode::captures_left_out,
           fmt::format("{} leaves out {} with more than a number, such as \"{}\"", rule_.name,
                       plural(unread_, "capture"), not_a_number_)});
    }
    return reading;
  }

  const std::string nearest = nearest_line(
      excerpts[Stream::err].head_and_tail() + excerpts[Stream::out].head_and_tail() + near_misses_,
      rule_.name + " " + rule_.text);
  if (nearest.empty()) return missing(rule_, fmt::format("no {}: the output is empty", rule_.name));
  return missing(
      rule_, fmt::format("no {} in the output; the nearest line is: {}", rule_.name, nearest),
      not_a_number_.empty()
          ? "no line matches " + rule_.text
          : fmt::format("the pattern captured \"{}\", which is no number", not_a_number_));
}

}  // namespace trainmark
