#pragma once

#include <string>
#include <string_view>

#include "core/metric.h"
#include "extract/general/vocabulary.h"

namespace trainmark {

enum class Role {
  none,
  epoch,
  step,
  work,  ///< Tokens or samples, perhaps those so far.
  loss,
  rate,
  pace,       ///< The time for one step, token or sample.
  duration,   ///< Of a step, of the steps since the last line, or of the run: the values must tell.
  moment,     ///< A timestamp.
  remaining,  ///< The time that is left.
  part_time,  ///< Of a part of a step, such as loading its data.
  rank,
};

enum class Phase { unknown, training, evaluation, chore };

/// What a number is, as far as its name and unit say.
struct Meaning {
  Role role = Role::none;
  int merit = 0;              ///< Of two fields with one role, the higher is meant.
  Word work = Word::unknown;  ///< What is counted: step, tokens, samples or frames.
  Scope scope = Scope::unknown;
  double seconds = 0;  ///< Of the unit of time; 0 where none is named.
  bool is_mean = false;
  std::string step_word;  ///< "iter" of `iter` and of `iter time`.
  std::string name;

  Phase phase = Phase::unknown;       ///< By the name.
  Phase lead_phase = Phase::unknown;  ///< By the words before the name.
  /// By those since the last comma or bar: `"eval": {"loss"`, but not `val: n/a | time`.
  Phase group_phase = Phase::unknown;
  bool lead_names_mode = false;  ///< As in `"mode": "val"`.
  bool has_chore = false;
  bool trains_in_passing = false;  ///< As in "Reading training data".
  bool has_unknown_label = false;  ///< The lead ends in words that are not in the vocabulary.
  bool has_epoch_label = false;    ///< It ends in "epoch" or "epochs".
};

/// For a field with this text before it and this unit.
[[nodiscard]] Meaning meaning_of(std::string_view lead, std::string_view unit);

}  // namespace trainmark
