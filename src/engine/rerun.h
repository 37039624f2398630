#pragma once

#include "core/suite.h"
#include "os/files.h"

namespace trainmark {

/// A run that is about to be repeated.
struct Rerun {
  Suite suite;
  Properties environment;   ///< That it ran in before.
  bool is_foreign = false;  ///< It comes from a result document, so perhaps from someone else.
};

/// The suite of the stored run or document that RUN means, made fit for this machine, with a
/// warning for each change. Throws InputError if it cannot be run again.
[[nodiscard]] Rerun recover_run(const Path& store, const std::string& reference);

/// Says how the environment differs, and which code a foreign run would execute. Unless that
/// `is_trusted`, it asks, and throws InputError on a no.
void announce(const Rerun& rerun, bool is_trusted);

}  // namespace trainmark
