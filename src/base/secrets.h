#pragma once

#include <set>
#include <string>
#include <string_view>

#include "base/secret_shapes.h"

namespace trainmark {

/// What gives a secret away, besides its being known already.
enum class Reliance {
  on_names,   ///< Its shape, or the flag or key before it. For commands and logs.
  on_shapes,  ///< Its shape alone. For text in which names mislead, such as our own sentences.
};

/// Takes tokens and passwords out of texts. Doing it again changes nothing.
class Secrets {
 public:
  /// Knows those among this process's variables.
  Secrets();

  /// Remembers the secrets in a text, so that they are known where nothing else gives them away.
  /// `name` is that of the variable or flag whose value it is.
  void learn(std::string_view text, Reliance reliance, std::string_view name = {});

  /// With `digits`, each mark has a digest of its secret: "[redacted]#1a2b".
  [[nodiscard]] std::string hide(std::string_view text, Reliance reliance,
                                 std::string_view name = {}, size_t digits = 0) const;

 private:
  std::set<std::string> known_;
};

/// Takes `own_secrets`, and all that look like one, out of a log.
class LogCleaner {
 public:
  /// Whole lines, in their order.
  [[nodiscard]] std::string clean(std::string_view lines);

 private:
  bool in_key_ = false;  ///< Between the first and the last line of a private key.
};

/// The secrets that this process has met in its environment, its arguments and the suites it read.
[[nodiscard]] Secrets& own_secrets();

}  // namespace trainmark
