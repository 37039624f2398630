#pragma once

#include "analysis/result.h"
#include "os/files.h"

namespace trainmark {

/// What trainer-benchmark.py leaves in its --output_dir: the report, and each variation's logs.
void write_sweep_folder(const Result& result, const Path& folder);

}  // namespace trainmark
