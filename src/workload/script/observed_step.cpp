#include "workload/script/observed_step.h"

#include "base/json.h"

namespace trainmark {

// clang-format off
TRAINMARK_JSON_FIELDS(StepParts,
  FIELD(data) FIELD(forward) FIELD(backward) FIELD(communication) FIELD(optimizer) FIELD(other)
  FIELD(evaluation) FIELD(saving))
TRAINMARK_JSON_FIELDS(RankStep,
  FIELD(number) FIELD(began) FIELD(ended) FIELD(parts) FIELD(compiling) FIELD(forward_is_gap)
  FIELD(samples) FIELD(fetches) FIELD(fetched) FIELD(tokens) FIELD(real_tokens) FIELD(flops)
  FIELD(loss) FIELD(is_finite) FIELD(updated) FIELD(peak) FIELD(held) FIELD(reserved))
TRAINMARK_JSON_FIELDS(ScriptFacts,
  FIELD(rank) FIELD(ranks) FIELD(ranks_per_batch) FIELD(device) FIELD(gpu) FIELD(capacity)
  FIELD(precision) FIELD(parameters) FIELD(trainable) FIELD(unfused) FIELD(workers)
  FIELD(prefetched) FIELD(syncs) FIELD(torch) FIELD(threads))
// clang-format on

}  // namespace trainmark
