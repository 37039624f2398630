#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

/// What a word in a log stands for. vocabulary.cpp lists the words.
enum class Word {
  unknown,
  plain,  ///< Changes nothing: "current", "perf", a log's level.
  per,
  time_unit,
  time,
  remaining,
  speed,
  step,
  epoch,
  tokens,
  samples,
  frames,
  loss,
  device,
  global,
  total,
  so_far,  ///< "consumed", "seen".
  mean,
  setting,  ///< Makes a number a limit or a statistic, and no measurement: "max", "scale".
  data,
  part,  ///< Another part of a step.
  other_unit,
  mode,
  training,
  evaluation,
  chore,  ///< Work that is neither: downloading, tokenizing, saving.
};

struct Term {
  Word word = Word::unknown;
  std::string text;            ///< In lower case.
  double seconds = 0;          ///< Of a unit of time.
  bool follows_space = false;  ///< And is not joined to the word before, as in data_time.
};

/// The words of a name or a unit. A slash is "per", and an abbreviation such as tps is spelt out.
[[nodiscard]] std::vector<Term> terms_of(std::string_view text);

/// Whether the text is a unit of time, or has one in it as `tok/s` has.
[[nodiscard]] bool is_unit(std::string_view text);

/// The words that name a number, at the end of the text before it: `loss` of `, "loss": `.
[[nodiscard]] std::string_view name_in(std::string_view lead);
[[nodiscard]] inline bool ends_in_name(std::string_view lead) { return !name_in(lead).empty(); }

/// Whether the name is one such as "speed" or "time", which a unit usually follows.
[[nodiscard]] bool asks_for_unit(std::string_view lead);

/// Parts of words, one of which is in every line that can say something of training.
[[nodiscard]] std::vector<std::string> training_literals();

}  // namespace trainmark
