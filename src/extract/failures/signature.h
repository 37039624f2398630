#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/outcome.h"
#include "extract/patterns/pattern.h"

namespace trainmark {

/// A line that names a failure: an entry of data/failures.json, or of the user's own.
struct Signature {
  /// Some lines are no failure, but tell how to take the errors round them.
  enum class Marks { failure, restart, clean_up, end_of_training, success };

  Pattern pattern;
  std::optional<Pattern> unless;      ///< The same line matches this too: a look-alike.
  std::optional<Pattern> cleared_by;  ///< A later line matches this: the run recovered.
  Outcome outcome = Outcome::failed;  ///< `ok` marks lines that no other signature may name.
  std::string hint;
  bool fatal = false;  ///< Counts though the command exits with 0.
  bool echo = false;   ///< Only reports that another process failed, whose own words are better.
  /// The run was stopped from outside. Its speed holds, and the errors that follow are echoes.
  bool stops = false;
  Marks marks = Marks::failure;
};

/// The user's, then the built-in ones. Throws InputError for a fault in the user's file.
[[nodiscard]] std::vector<Signature> load_signatures();

}  // namespace trainmark
