#pragma once

// The `parameters` and `exclude` of an entry of benchmarks.yml, and the placeholders they fill.

#include <string>
#include <vector>

#include "base/yaml.h"
#include "core/properties.h"

namespace trainmark {

constexpr size_t kMostParameters = 100;

/// One set of values for each variant, in the order run; an entry without parameters has one empty
/// set. Throws InputError.
[[nodiscard]] std::vector<Properties> expand_parameters(const Yaml& parameters,
                                                        std::vector<std::string>& warnings);

/// The entry's name and "_key_value" for each parameter, keys sorted.
[[nodiscard]] std::string variant_name(const std::string& entry, const Properties& parameters);

/// Fills a Python format string: {name} is a value, {{ and }} are braces. Throws InputError, at the
/// placeholder, for any other.
[[nodiscard]] std::string fill_placeholders(const Yaml& format, const Properties& values);

/// Gives a parameter's value, as `exclude` has it, in the spelling that variants use.
using Spelling = std::string (*)(const std::string& name, const Yaml& value);

/// Whether to leave out each variant: whether it has all the values of some item of `exclude`.
/// Throws InputError for an item that leaves out nothing, and if nothing is left.
[[nodiscard]] std::vector<bool> find_excluded(const Yaml& exclude,
                                              const std::vector<Properties>& variants,
                                              Spelling spelling = nullptr);

/// Of the list form: the row of names, and at least one of values. Throws InputError.
[[nodiscard]] std::vector<Yaml> parameter_rows(const Yaml& parameters);

/// The values of one parameter: a list's items, or the parts of a comma list.
[[nodiscard]] std::vector<Yaml> listed_values(const Yaml& values);

}  // namespace trainmark
