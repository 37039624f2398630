#pragma once

#include <string_view>

#include "core/metric_table.h"
#include "core/suite.h"

namespace trainmark {

// Our own metrics declare their direction and kind in the table. A user often gives only a name,
// and perhaps a unit. This is the one place that reads meaning from those.

/// Which way a metric is better where the user does not say: higher, unless the name speaks of
/// loss, time, seconds, latency or memory, or the name or the unit is that of a time, as "step_ms"
/// is.
[[nodiscard]] Better usual_direction(std::string_view name, std::string_view unit = {});

/// Gives each metric whose direction the suite leaves to its name today's `usual_direction`. An
/// older version may have guessed otherwise, and one run must not mix the two.
void renew_guessed_directions(const Suite& suite, const Trial& trial, Metrics& metrics);

/// The table's kind for a metric of ours; for a user's, the kind that its name and unit suggest.
[[nodiscard]] MetricKind kind_of(const Metric& metric);

}  // namespace trainmark
