#pragma once

#include "store/run_folder.h"

namespace trainmark {

/// Runs one job of a stored run on this node, as a batch job does, and records the node's
/// environment. Throws Interrupted or Error.
void run_stored_job(const RunFolder& folder, size_t job);

}  // namespace trainmark
