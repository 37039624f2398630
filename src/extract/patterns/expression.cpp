#include "extract/patterns/expression.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "extract/patterns/pattern.h"

namespace trainmark {
namespace {

constexpr int kDeepestExpression = 100;

class Evaluator {
 public:
  Evaluator(std::string_view text, const Place& place, const NameLookup& lookup)
      : text_(text), place_(place), lookup_(lookup) {}

  double whole() {
    const double value = sum();
    if (!trim(text_.substr(at_)).empty()) refuse("expected an operator");
    return has_no_value_ ? std::nan("") : value;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("broken expression \"{}\": {}", shorten(text_, 120), cause),
                     "an expression is arithmetic: numbers, {names}, + - * / // % ** and brackets",
                     place_within(text_, at_, place_));
  }

  bool take(std::string_view word) {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    const bool found = text_.substr(at_).starts_with(word);
    if (found) at_ += word.size();
    return found;
  }

  /// A step without a value leaves the whole without one, though 1 / inf and min() would hide it.
  double checked(double value) {
    has_no_value_ = has_no_value_ || !std::isfinite(value);
    return value;
  }

  double sum() {
    for (double value = product();;) {
      if (take("+")) {
        value += product();
      } else if (take("-")) {
        value -= product();
      } else {
        return value;
      }
    }
  }

  double product() {
    for (double value = power();; checked(value)) {
      if (take("*")) {
        value *= power();
      } else if (take("//")) {
        value = std::floor(value / power());
      } else if (take("/")) {
        value /= power();
      } else if (take("%")) {
        const double divisor = power();
        value -= divisor * std::floor(value / divisor);
      } else {
        return value;
      }
    }
  }

  double power() {
    if (++depth_ > kDeepestExpression)
      refuse(fmt::format("it is nested more than {} deep", kDeepestExpression));
    double value = 0;
    if (take("-")) {
      value = -power();
    } else if (take("+")) {
      value = power();
    } else {
      value = checked(operand());
      if (take("**")) value = std::pow(value, power());
    }
    --depth_;
    return checked(value);
  }

  /// What follows an opening bracket.
  std::vector<double> arguments(size_t least, size_t most) {
    std::vector<double> values{sum()};
    while (values.size() < most && take(",")) values.push_back(sum());
    if (values.size() < least) refuse("expected a comma");
    if (!take(")")) refuse("expected a closing bracket");
    return values;
  }

  double operand() {
    if (take("(") || take("float(")) return arguments(1, 1)[0];
    if (take("abs(")) return std::abs(arguments(1, 1)[0]);
    if (take("int(")) return std::trunc(arguments(1, 1)[0]);
    if (take("min(")) return std::ranges::min(arguments(2, SIZE_MAX));
    if (take("max(")) return std::ranges::max(arguments(2, SIZE_MAX));
    if (take("round(")) {
      const std::vector<double> values = arguments(1, 2);
      const double scale = values.size() == 2 ? std::pow(10.0, values[1]) : 1;
      return std::nearbyint(values[0] * scale) / scale;
    }
    if (!take("{")) return number();
    const size_t start = at_;
    const size_t end = text_.find('}', start);
    if (end == std::string_view::npos) refuse("expected a closing brace");
    at_ = end + 1;
    return lookup_(std::string(trim(text_.substr(start, end - start))), start);
  }

  double number() {
    size_t end = at_;
    for (; end < text_.size(); ++end) {
      const char c = text_[end];
      const bool signs_exponent =
          (c == '-' || c == '+') && end > at_ && std::tolower(text_[end - 1] & 0x7F) == 'e';
      if (!signs_exponent && !contains("0123456789._eE", text_.substr(end, 1))) break;
    }
    const auto value =
        parse_number(replace_all(std::string(text_.substr(at_, end - at_)), "_", ""));
    if (!value) refuse("expected a number or a {name}");
    at_ = end;
    return *value;
  }

  std::string_view text_;
  const Place& place_;
  const NameLookup& lookup_;
  size_t at_ = 0;
  int depth_ = 0;
  bool has_no_value_ = false;
};

}  // namespace

double evaluate(std::string_view expression, const Place& place, const NameLookup& lookup) {
  return Evaluator(expression, place, lookup).whole();
}

Reading derive(const MetricRule& rule, const Properties& parameters,
               const std::vector<Reading>& earlier) {
  std::string lack = "it divides by zero or has no real value";
  size_t observations = 0;
  const double value = evaluate(rule.text, rule.place, [&](const std::string& name, size_t) {
    std::optional<double> found;
    if (const auto text = parameters.find(name)) {
      found = parse_number(trim(*text));
      if (!found) lack = fmt::format("parameter {} is \"{}\", which is no number", name, *text);
      return found.value_or(std::nan(""));
    }
    for (const Reading& reading : earlier) {
      if (reading.metric.name != name) continue;
      found = reading.metric.value;
      observations = std::max(observations, reading.metric.n);
    }
    if (!found) lack = name + " has no value";
    return found.value_or(std::nan(""));
  });
  if (!std::isfinite(value)) {
    return missing(rule,
                   fmt::format("{} = {} cannot be worked out: {}", rule.name, rule.text, lack));
  }
  Reading reading = empty_reading(rule);
  reading.metric.value = value;
  reading.metric.n = std::max<size_t>(observations, 1);
  return reading;
}

}  // namespace trainmark
