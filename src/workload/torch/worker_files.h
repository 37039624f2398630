#pragma once

#include "os/files.h"

namespace trainmark {

/// Unpacks the embedded worker into the user's cache, once for each version of it, and returns the
/// script that starts it.
[[nodiscard]] Path worker_script();

/// The same under `parent`, for a place that all nodes of a cluster can read.
[[nodiscard]] Path unpack_worker(const Path& parent);

}  // namespace trainmark
