#include "extract/general/fields.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "extract/general/vocabulary.h"
#include "extract/lines/line_view.h"

namespace trainmark {
namespace {

using Form = Field::Form;

class FieldSplitter {
 public:
  FieldSplitter(std::string_view line, std::vector<Field>& fields) : line_{line}, fields_(fields) {}

  void split() {
    size_t lead = 0;
    while (at_ < line_.text.size()) {
      const size_t start = at_;
      Field field;
      if (!read_value(field)) continue;
      field.lead = part(lead, start);
      field.text = part(start, at_);
      if (field.form == Form::number) read_unit(field);
      fields_.push_back(field);
      lead = at_;
    }
    fields_.push_back({.lead = line_.text.substr(lead)});
  }

 private:
  [[nodiscard]] std::string_view part(size_t start, size_t end) const {
    return line_.text.substr(start, end - start);
  }
  [[nodiscard]] bool starts_number(size_t place) const {
    if (line_.at(place) == '-') ++place;
    return line_.is_digit(place) || (line_.at(place) == '.' && line_.is_digit(place + 1));
  }
  [[nodiscard]] double number_in(size_t start, size_t end) const {
    return read_log_number(part(start, end)).value_or(NAN);
  }

  /// Moves on by one value, one word or one mark. True for a value.
  bool read_value(Field& field) {
    if (line_.is_letter(at_)) return read_word(field);
    if (!starts_number(at_) || (!line_.is_digit(at_) && line_.at(at_ - 1) == line_.at(at_))) {
      ++at_;
      return false;
    }
    const bool has_date = pass_date();
    if (read_clock(field)) {
      if (has_date) field.form = Form::moment;
    } else if (!has_date) {
      read_number(field);
    }
    return true;
  }

  /// Digits inside a word, as in top1 and gpt-2, are no value.
  bool read_word(Field& field) {
    const size_t start = at_;
    while (line_.is_letter(at_) || line_.is_digit(at_) || line_.at(at_) == '_' ||
           (is_among_marks(line_.at(at_), "-.@") && line_.is_digit(at_ + 1))) {
      ++at_;
    }
    if (at_ != start + 3 || !is_among_marks(line_.at(start), "nNiI")) return false;
    if (!is_among(part(start, at_), {"nan", "NaN", "NAN", "inf", "Inf"})) return false;
    // Not in "number of nan iterations".
    if (line_.is_letter(start - 2) &&
        lowercase(part(start - std::min<size_t>(start, 5), start)) != "loss ")
      return false;
    field.form = Form::number;
    field.number = {number_in(start, at_)};
    return true;
  }

  static bool is_among_marks(char c, std::string_view marks) {
    return std::ranges::find(marks, c) != marks.end();
  }

  /// 2026-02-03, 02/03/2026, or 02/03 before a time of day.
  bool pass_date() {
    const size_t first = line_.after_digits(at_);
    const char mark = line_.at(first);
    if ((mark != '-' && mark != '/') || first > at_ + 4) return false;
    size_t end = line_.after_digits(first + 1);
    if (end == first + 1 || end > first + 3) return false;
    if (line_.at(end) == mark && line_.is_digit(end + 1)) {
      end = line_.after_digits(end + 1);
    } else if (end != at_ + 5 || line_.at(end + 3) != ':' || line_.at(end + 6) != ':') {
      return false;
    }
    at_ = end;
    if (line_.at(at_) == ',') ++at_;
    if (is_among_marks(line_.at(at_), " T_-:") && line_.is_digit(at_ + 1)) ++at_;
    return true;
  }

  bool read_clock(Field& field) {
    size_t end = line_.after_digits(at_);
    const auto goes_on = [&] {
      return line_.at(end) == ':' && line_.after_digits(end + 1) == end + 3;
    };
    if (end == at_ || !goes_on()) return false;
    double seconds = number_in(at_, end);
    size_t parts = 1;
    for (; parts < 3 && goes_on(); ++parts, end += 3) {
      seconds = seconds * 60 + number_in(end + 1, end + 3);
    }
    double digit = 1;
    if (is_among_marks(line_.at(end), parts == 3 ? ".,:" : ".") && line_.is_digit(end + 1)) {
      for (++end; line_.is_digit(end); ++end) seconds += (digit /= 10) * (line_.at(end) - '0');
    }
    at_ = end;
    field.form = Form::clock;
    field.number = {seconds, digit / 2};
    return true;
  }

  void read_number(Field& field) {
    // Of a range of steps, such as 101-200, the end counts.
    const size_t dash = line_.after_digits(at_);
    if (dash > at_ && line_.at(dash) == '-' && line_.is_digit(dash + 1)) at_ = dash + 1;
    const size_t start = at_;
    at_ = line_.after_number(start);
    const auto goes_on = [&] {
      return is_among_marks(line_.at(at_), ".,") && line_.is_digit(at_ + 1);
    };
    if (goes_on()) {
      while (goes_on()) at_ = line_.after_digits(at_ + 1);
      return;
    }
    field.form = Form::number;
    field.number = {number_in(start, at_), rounding_of(part(start, at_))};
    if (const double factor = line_.factor_at(at_); factor > 1) {
      field.number = {field.number.value * factor, field.number.rounding * factor};
      ++at_;
    }
    read_spaced_factor(field);
    read_longer_time(field);
    read_total(field);
  }

  /// 1.2 M tokens/s.
  void read_spaced_factor(Field& field) {
    const char letter = line_.at(at_ + 1);
    if (line_.at(at_) != ' ' || !is_among_marks(letter, "kKM") || line_.at(at_ + 2) != ' ') return;
    const std::string_view unit = part(at_ + 3, after_unit(at_ + 3));
    if (!is_unit(unit) || is_among_marks(line_.at(at_ + 3 + unit.size()), ":=")) return;
    const double factor = letter == 'M' ? 1e6 : 1e3;
    field.number = {field.number.value * factor, field.number.rounding * factor};
    at_ += 2;
  }

  /// 1h 2m 3s, and 2m30s.
  void read_longer_time(Field& field) {
    const auto seconds_at = [&](size_t place) {
      const size_t unit = std::string_view("dhms").find(line_.at(place));
      return unit > 3 || line_.is_letter(place + 1) ? 0 : std::data({86400, 3600, 60, 1})[unit];
    };
    for (int unit = seconds_at(at_); unit > 1;) {
      const size_t start = at_ + (is_among_marks(line_.at(at_ + 1), " :") ? 2 : 1);
      const size_t end = line_.is_digit(start) ? line_.after_number(start) : start;
      const int next = end > start ? seconds_at(end) : 0;
      if (next == 0 || next >= unit) break;
      const double before = field.number.value * (field.form == Form::clock ? 1 : unit);
      field.number = {before + number_in(start, end) * next, rounding_of(part(start, end)) * next};
      field.form = Form::clock;
      at_ = end;
      unit = next;
    }
    if (field.form == Form::clock) ++at_;
  }

  void read_total(Field& field) {
    const size_t slash = line_.at(at_) == ' ' ? at_ + 1 : at_;
    if (line_.at(slash) != '/') return;
    const size_t start = line_.after_spaces(slash + 1);
    if (!line_.is_digit(start) && line_.at(start) != '?') return;
    field.has_total = true;
    at_ = line_.is_digit(start) ? line_.after_number(start) : start + 1;
    if (line_.is_digit(start)) field.total = number_in(start, at_);
    if (const double factor = line_.factor_at(at_); factor > 1) {
      field.total *= factor;
      ++at_;
    }
  }

  /// The end of `tok/s`, `ms / step` or `tokens per second per GPU`.
  [[nodiscard]] size_t after_unit(size_t place) const {
    while (true) {
      while (line_.is_letter(place) || is_among_marks(line_.at(place), "/_\xC2\xB5")) ++place;
      const std::string_view rest = line_.text.substr(place);
      const size_t link = rest.starts_with(" per ") ? 5 : rest.starts_with(" / ") ? 3 : 0;
      if (link == 0 || !line_.is_letter(place + link)) return place;
      place += link;
    }
  }

  /// A word between two numbers is the unit of the first in `9 tok/s 5 ms`, and the name of the
  /// second in `loss 2.3 tok/s 500`.
  [[nodiscard]] bool names_the_next(size_t end, const Field& field) const {
    const size_t next = line_.after_spaces(end);
    if (is_among_marks(line_.at(next), ":=")) return true;
    if (!starts_number(next) || !ends_in_name(field.lead) || asks_for_unit(field.lead))
      return false;
    const size_t after = line_.after_spaces(line_.after_number(next));
    const size_t last = after_unit(after);
    return !is_unit(part(after, last)) || starts_number(line_.after_spaces(last));
  }

  void read_unit(Field& field) {
    const size_t start = line_.at(at_) == ' ' ? at_ + 1 : at_;
    const size_t end = after_unit(start);
    if (end == start) return;
    if (start > at_) {
      // As in "after 100 steps," the name of a number can follow it.
      const bool is_name = is_among_marks(line_.at(line_.after_spaces(end)), {",|;)]\0", 6}) &&
                           !ends_in_name(field.lead);
      if (!is_name && (!is_unit(part(start, end)) || names_the_next(end, field))) return;
    }
    field.unit = part(start, end);
    at_ = end;
  }

  LineView line_;
  std::vector<Field>& fields_;
  size_t at_ = 0;
};

}  // namespace

void split_fields(std::string_view line, std::vector<Field>& fields) {
  fields.clear();
  FieldSplitter(line, fields).split();
}

}  // namespace trainmark
