#pragma once

#include "store/run_folder.h"

namespace trainmark {

/// Serves the local launcher on descriptor 3 until that closes. The requests are
///
///     {"op": "describe", "python", "fresh", "models"}  answered by {"events"} or {"error", "hint"}
///     {"op": "run", "folder", "job", "echo"}           answered by Events, the last one `ended`
///
/// One agent serves them all, so that the import behind `describe` is the only one.
void serve_launcher();

/// Runs one job of a stored run on this node, as a batch job does, and records the node's
/// environment. Throws Interrupted or Error.
void run_stored_job(const RunFolder& folder, size_t job);

}  // namespace trainmark
