#pragma once

#include "core/attempt.h"

namespace trainmark {

/// What the observer reports of a script on the emulated GPU.
struct ScriptVerdict {
  BatchVerdict memory;
  std::string obstacle;                 ///< Why the script cannot be emulated at all.
  std::string unsupported;              ///< The first call that the emulator refused.
  bool has_ended = false;               ///< By itself, well or not.
  bool in_evaluation = false;           ///< It ran out of memory in an evaluation.
  bool on_largest = false;              ///< It ran out of memory on the largest batch.
  std::vector<std::string> branches;    ///< Lines at which the model read an invented value.
  std::vector<std::string> selections;  ///< And those that select by a mask.
  int64_t ranks = 1;
  int64_t parameters = 0;  ///< 0 if unknown.
  int64_t trainable = 0;
  int64_t batches_read = 0;
  std::optional<int64_t> batches;  ///< Of an epoch.
  bool read_all = false;
  bool awaits_largest = false;  ///< That batch was read, but has not reached the model.
  bool has_evaluated = false;
  bool skipped_saving = false;
  bool records = false;  ///< It runs one more step, only to record it for pricing.
  bool is_compiled = false;
};

void from_json(const Json& json, ScriptVerdict& value);

/// "in an evaluation, at train.py:40", for a script that ran out of memory at `place`.
[[nodiscard]] std::string where_it_ran_out(const ScriptVerdict& verdict, const std::string& place);

/// Where the model went by invented values.
[[nodiscard]] Notices what_was_invented(const ScriptVerdict& verdict);

/// That, and what else a verdict that the script fits does not cover.
[[nodiscard]] Notices what_was_not_seen(const ScriptVerdict& verdict);

}  // namespace trainmark
