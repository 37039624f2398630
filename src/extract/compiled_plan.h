#pragma once

#include <vector>

#include "extract/extractor.h"
#include "extract/failures/signature.h"
#include "extract/lines/line_finder.h"
#include "extract/presets/preset.h"

namespace trainmark {

/// What the attempts of a workload share.
struct Extractor::Compiled {
  MetricPlan plan;
  std::vector<Pattern> patterns;  ///< Of the rules that have one, in their order.
  std::vector<Preset> presets;
  std::vector<Signature> signatures;
  /// Its watchers are the patterns, then those of a PresetReader, then those of a FailureWatch.
  LineFinder finder;
  size_t first_failure_watcher = 0;
};

}  // namespace trainmark
