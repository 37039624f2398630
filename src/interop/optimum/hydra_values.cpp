#include "interop/optimum/hydra_values.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/properties.h"

namespace trainmark {
namespace {

using Texts = std::vector<std::string>;

constexpr int kDeepestCall = 16;

/// At the marks that are outside quotes and brackets, and not escaped.
Texts split_outside(std::string_view text, char mark) {
  Texts parts(1);
  int depth = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == mark && depth == 0 && quote == 0) {
      parts.emplace_back();
      continue;
    }
    parts.back() += c;
    if (c == '\\' && at + 1 < text.size()) {
      parts.back() += text[++at];
    } else if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else if (contains("[{(]})", {&c, 1})) {
      depth += contains("[{(", {&c, 1}) ? 1 : -1;
    }
  }
  if (quote != 0)
    throw InputError(fmt::format("a {} is never closed: {}", quote, shorten(text, 80)));
  for (std::string& part : parts) part = trim(part);
  return parts;
}

bool is_quoted(std::string_view text) {
  return text.size() > 1 && contains("'\"", text.substr(0, 1)) && text.front() == text.back();
}

/// Without its quotes, and without the backslashes that escape.
std::string plain_text(std::string_view text) {
  const std::string escaped = is_quoted(text) ? std::string(1, text.front()) : "\\()[]{}:=, \t";
  if (is_quoted(text)) text = text.substr(1, text.size() - 2);
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size() && contains(escaped, text.substr(at + 1, 1))) ++at;
    plain += text[at];
  }
  return plain;
}

struct Call {
  std::string function;
  Texts positional;
  Properties named;

  [[nodiscard]] std::optional<std::string> argument(size_t place, const char* name) const {
    return place < positional.size() ? positional[place] : named.find(name);
  }
};

/// Nothing for other text with brackets in it.
std::optional<Call> read_call(const std::string& text) {
  const size_t open = text.find('(');
  if (open == std::string::npos || !text.ends_with(')')) return std::nullopt;
  Call call{std::string(trim(text.substr(0, open)))};
  if (!is_among(call.function, {"choice", "range", "glob", "sort", "shuffle", "tag", "int", "float",
                                "str", "bool", "interval", "extend_list", "json_str"})) {
    return std::nullopt;
  }
  for (const std::string& argument :
       split_outside(text.substr(open + 1, text.size() - open - 2), ',')) {
    const Texts halves = split_outside(argument, '=');
    if (halves.size() == 2) {
      call.named.set(halves[0], halves[1]);
    } else if (!argument.empty()) {
      call.positional.push_back(argument);
    }
  }
  return call;
}

std::string text_of_float(double number) {
  const std::string text = fmt::format("{:.15g}", number);
  return parse_integer(text) ? text + ".0" : text;
}

double number_in(const std::string& text) {
  const auto number = parse_number(replace_all(plain_text(text), "_", ""));
  if (number && std::abs(*number) < 1e15) return *number;
  throw InputError(fmt::format("\"{}\" is not a number", shorten(text, 40)));
}

/// As in Python, but with fractions too.
Texts expand_range(const Call& call) {
  const bool has_start = call.argument(1, "stop").has_value();
  const Texts bounds{has_start ? call.argument(0, "start").value_or("0") : "0",
                     call.argument(has_start ? 1 : 0, has_start ? "stop" : "start").value_or("0"),
                     call.argument(2, "step").value_or("1")};
  const double start = number_in(bounds[0]);
  const double step = number_in(bounds[2]);
  const double count = std::ceil((number_in(bounds[1]) - start) / step - 1e-9);
  if (call.positional.size() > 3 || !(count >= 1 && count <= kMostHydraJobs)) {
    throw InputError(fmt::format("a range must give from 1 to {} values", kMostHydraJobs),
                     "write range(start,stop) or range(start,stop,step)");
  }
  const bool is_whole = std::ranges::none_of(bounds, [](const std::string& bound) {
    return bound.find_first_of(".eE") != std::string::npos;
  });
  Texts values;
  for (int at = 0; at < count; ++at) {
    const double value = std::round((start + at * step) * 1e12) / 1e12;
    values.push_back(is_whole ? fmt::format("{:.0f}", start + at * step) : text_of_float(value));
  }
  return values;
}

bool is_list(const std::string& text) { return text.starts_with('[') && text.ends_with(']'); }

Texts items_of(const std::string& text) {
  return is_list(text) ? split_outside(text.substr(1, text.size() - 2), ',') : Texts{text};
}

Texts expand_glob(const Call& call, Texts options) {
  const auto matches = [](const std::optional<std::string>& patterns, const std::string& option) {
    return patterns && std::ranges::any_of(items_of(*patterns), [&](const std::string& pattern) {
             return fnmatch(plain_text(pattern).c_str(), option.c_str(), 0) == 0;
           });
  };
  std::erase_if(options, [&](const std::string& option) {
    return !matches(call.argument(0, "include"), option) ||
           matches(call.argument(1, "exclude"), option);
  });
  if (options.empty()) throw InputError("glob() matches no option of a group of configs");
  std::ranges::sort(options);
  return options;
}

std::string cast(const std::string& type, const std::string& text) {
  if (type == "str") return is_quoted(text) ? text : "'" + text + "'";
  const std::string word = lowercase(plain_text(text));
  const double number = word == "true" ? 1 : word == "false" ? 0 : number_in(text);
  if (type == "bool") return number != 0 ? "true" : "false";
  return type == "float" ? text_of_float(number) : std::to_string(static_cast<int64_t>(number));
}

void sort_values(Texts& values, const Call& call) {
  std::ranges::stable_sort(values, {}, [](const std::string& text) {
    const double number = parse_number(text).value_or(0);
    return std::pair(std::isnan(number) ? 0 : number, text);
  });
  if (lowercase(call.named.get("reverse")) == "true") std::ranges::reverse(values);
}

Texts expand(const Texts& elements, const Texts& options, int depth);

Texts evaluate(const Call& call, const Texts& options, int depth) {
  const std::string& function = call.function;
  if (function == "range") return expand_range(call);
  if (function == "glob") return expand_glob(call, options);
  if (is_among(function, {"interval", "extend_list", "json_str"})) {
    throw InputError(fmt::format("Hydra's {}() is not read", function), "write the values out");
  }
  Texts arguments = call.positional;
  if (function == "tag" && !arguments.empty()) arguments = {arguments.back()};
  for (const char* name : {"sweep", "list", "value"}) {
    if (const auto value = call.named.find(name)) arguments = {*value};
  }
  Texts values = expand(arguments, options, depth + 1);
  // The order of jobs is no part of their results, so shuffle() keeps it.
  if (is_among(function, {"choice", "tag", "shuffle"})) return values;
  const auto apply = [&](Texts& items) {
    if (function == "sort") return sort_values(items, call);
    for (std::string& item : items) item = cast(function, item);
  };
  if (values.size() == 1 && is_list(values[0])) {
    Texts items = items_of(values[0]);
    apply(items);
    return {"[" + join(items, ",") + "]"};
  }
  apply(values);
  return values;
}

Texts expand(const Texts& elements, const Texts& options, int depth) {
  Texts values;
  for (const std::string& element : elements) {
    if (depth > kDeepestCall || values.size() > kMostHydraJobs) {
      throw InputError(fmt::format("an override can nest {} functions, and give {} values",
                                   kDeepestCall, kMostHydraJobs));
    }
    const auto call = read_call(element);
    std::ranges::move(call ? evaluate(*call, options, depth) : Texts{element},
                      std::back_inserter(values));
  }
  return values;
}

Yaml read_nested(const std::string& text, const Yaml& place, int depth) {
  const bool is_mapping = text.starts_with('{') && text.ends_with('}');
  if (!is_list(text) && !is_mapping) {
    if (text.starts_with('[') || text.starts_with('{'))
      throw place.error("a bracket is never closed");
    return place.with_text(plain_text(text), !text.empty() && !is_quoted(text));
  }
  if (depth > kDeepestYaml)
    throw place.error(fmt::format("a value is nested more than {} deep", kDeepestYaml));
  Yaml::Node node{.kind = is_mapping ? Yaml::Kind::mapping : Yaml::Kind::list};
  for (const std::string& item : split_outside(text.substr(1, text.size() - 2), ',')) {
    if (item.empty()) continue;
    if (!is_mapping) {
      node.items.push_back(read_nested(item, place, depth + 1));
      continue;
    }
    const Texts parts = split_outside(item, ':');
    if (parts.size() < 2)
      throw place.error(fmt::format("\"{}\" is not KEY:VALUE", shorten(item, 40)));
    node.entries.emplace_back(
        place.with_text(plain_text(parts[0]), false),
        read_nested(join({parts.begin() + 1, parts.end()}, ":"), place, depth + 1));
  }
  return Yaml(std::move(node));
}

}  // namespace

std::vector<std::string> expand_values(std::string_view typed,
                                       const std::vector<std::string>& options) {
  return expand(split_outside(typed, ','), options, 0);
}

Yaml read_value(const std::string& text, const Yaml& place) {
  return place.here([&] { return read_nested(text, place, 0); });
}

}  // namespace trainmark
