#pragma once

#include "analysis/result.h"

namespace trainmark {

/// Replaces tokens and passwords by "[redacted]", wherever they stand. Those in this process's
/// environment are known by their value too. Doing it again changes nothing.
void redact(Result& result);

/// The same for what an attempt quotes from its logs, before it is stored: a later report may not
/// have the variable that gives a secret away.
void redact_notices(Attempt& attempt);

/// Adds their secrets to `own_secrets`.
void learn_secrets(Suite suite);
void learn_secrets(std::vector<std::string> argv);

/// For a command line that is shown without its result.
[[nodiscard]] std::vector<std::string> redacted(std::vector<std::string> argv);

/// Whether something was taken out of the suite, so that it cannot be run as it stands.
[[nodiscard]] bool holds_redaction(const Suite& suite);

}  // namespace trainmark
