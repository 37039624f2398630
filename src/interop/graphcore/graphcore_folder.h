#pragma once

#include <string>
#include <vector>

#include "analysis/result.h"
#include "os/files.h"

namespace trainmark {

/// Each field is the flag of that name.
struct GraphcoreColumns {
  bool additional_metrics = false;
  std::vector<std::string> csv_metrics;
};

/// What Graphcore's runner leaves in its --log-dir: benchmark_results.json, .csv and .xml, and a
/// folder for each variant. Throws Error.
void write_graphcore_folder(const Result& result, const GraphcoreColumns& columns,
                            const Path& folder);

}  // namespace trainmark
