#pragma once

#include <optional>
#include <string_view>

#include "core/notice.h"

namespace trainmark {

enum class Outcome {
  planned,
  ok,
  out_of_memory,
  likely_out_of_memory,
  predicted_out_of_memory,
  diverged,
  no_metric,
  timeout,
  unsupported,
  failed,
  skipped,
  cancelled,
};

/// The name in documents and tables: "out-of-memory".
[[nodiscard]] std::string_view name_of(Outcome outcome);
[[nodiscard]] std::optional<Outcome> outcome_named(std::string_view name);

/// Seen, likely or predicted.
[[nodiscard]] bool is_out_of_memory(Outcome outcome);

/// Why an attempt is not `ok`.
struct Failure {
  Outcome outcome = Outcome::failed;
  Notice reason;
};

}  // namespace trainmark
