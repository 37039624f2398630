#include "frontend/benchmarks_yml/entry_parameters.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "frontend/product.h"

namespace trainmark {
namespace {

constexpr std::string_view kRepeatHint = "to run a variant again, give the entry `repeat: N`";

std::string value_text(const std::string& name, const Yaml& value) {
  return std::string(trim(value.python_text("a value of " + name)));
}

void check_parameter_count(const Yaml& names, size_t count) {
  if (count > kMostParameters) {
    throw names.error(fmt::format("an entry can have {} parameters at most", kMostParameters));
  }
}

/// Whether the last two parts of a comma list read like 1,024.
bool ends_in_thousands(const std::vector<std::string>& parts) {
  if (parts.size() < 2) return false;
  const std::string& first = parts.end()[-2];
  const std::string& group = parts.back();
  return first.size() <= 3 && !first.starts_with('0') && parse_integer(first) &&
         group.size() == 3 && group.starts_with('0') && parse_integer(group);
}

std::vector<Properties> expand_mapping(const Yaml& parameters) {
  const std::vector<Yaml::Entry>& entries = parameters.entries("parameters");
  check_parameter_count(parameters, entries.size());
  std::vector<std::vector<std::string>> axes;
  for (const auto& [key, values] : entries) {
    std::vector<std::string>& axis = axes.emplace_back();
    std::set<std::string> seen;
    for (const Yaml& value : listed_values(values)) {
      axis.push_back(value_text(key.text(), value));
      if (values.is_scalar() && ends_in_thousands(axis)) {
        throw value.error(
            fmt::format("\"{},{}\" could be one number or two", axis.end()[-2], axis.back()),
            "leave out the commas in thousands; for two values, write a [list]");
      }
      if (seen.insert(axis.back()).second) continue;
      throw value.error(fmt::format("{} has the value \"{}\" twice", key.text(), axis.back()),
                        std::string(kRepeatHint));
    }
    if (axis.empty()) throw key.error(fmt::format("{} has no value", key.text()));
  }
  std::reverse(axes.begin(), axes.end());  // Here the first varies fastest.
  return parameters.here([&] {
    const Product<std::string> product(axes);
    std::vector<Properties> variants;
    TrialQuota quota;
    for (size_t index = 0; index < product.size(); ++index) {
      const std::vector<std::string> point = product[index];
      Trial variant;
      for (size_t at = 0; at < entries.size(); ++at) {
        variant.parameters.set(entries[at].first.text(), point[point.size() - 1 - at]);
      }
      quota.count(variant);
      variants.push_back(std::move(variant.parameters));
    }
    return variants;
  });
}

std::vector<Properties> expand_rows(const Yaml& parameters, std::vector<std::string>& warnings) {
  const std::vector<Yaml> rows = parameter_rows(parameters);
  const std::vector<std::string> names = rows[0].texts("a parameter's name");
  check_parameter_count(rows[0], names.size());
  if (std::set(names.begin(), names.end()).size() < names.size()) {
    throw rows[0].error("a parameter is named twice in this row");
  }
  std::vector<Properties> variants;
  std::set<std::string> seen;
  for (auto row = rows.begin() + 1; row != rows.end(); ++row) {
    const std::vector<Yaml>& values = row->items("a row of parameters");
    if (values.size() != names.size()) {
      const Place place = row->place();
      warnings.push_back(fmt::format("{}:{}: {} for {}; the surplus is dropped", place.file,
                                     place.line, plural(values.size(), "value"),
                                     plural(names.size(), "name")));
    }
    Properties& variant = variants.emplace_back();
    for (size_t at = 0; at < std::min(names.size(), values.size()); ++at) {
      variant.set(names[at], value_text(names[at], values[at]));
    }
    if (!seen.insert(variant.key()).second) {
      throw row->error("this row repeats an earlier one", std::string(kRepeatHint));
    }
  }
  return variants;
}

std::vector<std::string> names_of(const Properties& values) {
  std::vector<std::string> names;
  for (const auto& [name, value] : values) names.push_back(name);
  return names;
}

InputError unknown_placeholder(const Yaml& format, const std::string& name, bool after_dollar,
                               const Properties& values) {
  const std::string written = "{" + name + "}";
  std::string hint = "define it under `parameters`, or write {{ and }} for the braces themselves";
  if (closest(name, names_of(values))) hint = suggest(name, names_of(values));
  if (after_dollar) hint = fmt::format("write a variable as ${0} or ${{{{{0}}}}}", name);
  return InputError(fmt::format("unknown placeholder {}", shorten(written, 80)), hint,
                    format.place(written));
}

}  // namespace

std::vector<Yaml> parameter_rows(const Yaml& parameters) {
  std::vector<Yaml> rows = parameters.items("parameters");
  std::erase_if(rows, [](const Yaml& row) { return row.items("a row of parameters").empty(); });
  if (rows.size() < 2) {
    throw parameters.error("a list of parameters needs a row of names and a row of values",
                           "write [[batch, seq], [8, 128], [4, 512]]");
  }
  return rows;
}

std::vector<Yaml> listed_values(const Yaml& values) {
  if (values.is_list()) return values.items("values");
  if (!contains(values.text(), ",")) return {values};
  if (static_cast<size_t>(std::count(values.text().begin(), values.text().end(), ',')) >=
      kMostTrials) {
    throw values.error(fmt::format("there are more than {} values", format_number(kMostTrials)));
  }
  std::vector<Yaml> parts;
  for (const std::string& part : split(values.text(), ',')) {
    parts.push_back(values.with_text(std::string(trim(part)), false));
  }
  return parts;
}

std::vector<Properties> expand_parameters(const Yaml& parameters,
                                          std::vector<std::string>& warnings) {
  if (!parameters.is_list()) return expand_mapping(parameters);
  if (parameters.items("parameters").empty()) return {Properties()};
  return expand_rows(parameters, warnings);
}

std::string variant_name(const std::string& entry, const Properties& parameters) {
  std::string name = entry;
  for (const auto& [key, value] : std::map(parameters.begin(), parameters.end())) {
    name += fmt::format("_{}_{}", key, value);
  }
  return name;
}

std::string fill_placeholders(const Yaml& format, const Properties& values) {
  constexpr Bytes kLongest = mebibytes(1);
  const std::string& text = format.text();
  std::string filled;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c != '{' && c != '}') {
      filled += c;
    } else if (at + 1 < text.size() && text[at + 1] == c) {
      filled += text[++at];
    } else if (const size_t end = text.find('}', at); c == '{' && end != std::string::npos) {
      const std::string name = text.substr(at + 1, end - at - 1);
      const auto value = values.find(name);
      if (!value) throw unknown_placeholder(format, name, filled.ends_with('$'), values);
      filled += *value;
      at = end;
    } else {
      throw InputError(fmt::format("a {} stands alone", c),
                       fmt::format("write {0}{0} for the brace itself", c),
                       format.place(text.substr(at, text.find_first_of(" \n", at) - at)));
    }
    if (filled.size() > kLongest.count) throw format.error("filled in, this is more than 1 MiB");
  }
  return filled;
}

std::vector<bool> find_excluded(const Yaml& exclude, const std::vector<Properties>& variants,
                                Spelling spelling) {
  constexpr size_t kMostItems = 100;
  std::vector<bool> excluded(variants.size());
  const std::vector<Yaml> items =
      exclude.is_mapping() ? std::vector{exclude} : exclude.items("exclude");
  if (items.size() > kMostItems) {
    throw exclude.error(fmt::format("exclude can have {} items at most", kMostItems));
  }
  for (const Yaml& item : items) {
    item.check_keys("exclude", names_of(variants.front()));
    std::map<std::string, std::set<std::string>> wanted;
    for (const auto& [key, values] : item.entries("exclude")) {
      for (const Yaml& value : listed_values(values)) {
        wanted[key.text()].insert((spelling != nullptr ? spelling : value_text)(key.text(), value));
        wanted[key.text()].insert(value.text());
      }
    }
    bool used = false;
    for (size_t at = 0; at < variants.size() && !wanted.empty(); ++at) {
      const bool matches = std::all_of(wanted.begin(), wanted.end(), [&](const auto& one) {
        return one.second.contains(variants[at].get(one.first));
      });
      if (matches) used = excluded[at] = true;
    }
    if (!used) throw item.error("no variant has these values", "correct or remove the item");
  }
  if (std::find(excluded.begin(), excluded.end(), false) == excluded.end()) {
    throw exclude.error("this leaves out every variant");
  }
  return excluded;
}

}  // namespace trainmark
