#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "core/properties.h"
#include "extract/reading.h"

namespace trainmark {

/// Gives the value of a {name}, which stands at byte `offset` of the expression.
using NameLookup = std::function<double(const std::string& name, size_t offset)>;

/// Works out arithmetic as Python would: numbers, {names}, + - * / // % **, brackets, and abs, int,
/// float, round, min and max. The result is NaN or infinite where there is none. Throws InputError,
/// at `place`, for anything else.
double evaluate(std::string_view expression, const Place& place, const NameLookup& lookup);

/// Works out a rule's expression. A parameter hides a metric of the same name.
[[nodiscard]] Reading derive(const MetricRule& rule, const Properties& parameters,
                             const std::vector<Reading>& earlier);

}  // namespace trainmark
