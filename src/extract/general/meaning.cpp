#include "extract/general/meaning.h"

#include <algorithm>
#include <span>

#include "base/text.h"

namespace trainmark {
namespace {

using Terms = std::span<const Term>;
using enum Word;

bool is_any(Word word, std::initializer_list<Word> words) {
  return std::ranges::find(words, word) != words.end();
}

bool has(Terms terms, std::initializer_list<Word> words) {
  return std::ranges::any_of(terms, [&](const Term& term) { return is_any(term.word, words); });
}

bool has_only(Terms terms, std::initializer_list<Word> words) {
  return std::ranges::all_of(terms, [&](const Term& term) { return is_any(term.word, words); });
}

bool is_work(Word word) { return is_any(word, {step, tokens, samples, frames}); }

/// The last word that says what is being done.
Phase phase_of(Terms terms) {
  Phase phase = Phase::unknown;
  for (const Term& term : terms) {
    if (term.word == training) phase = Phase::training;
    if (term.word == evaluation) phase = Phase::evaluation;
  }
  return phase;
}

/// Without paths and names of files, whose words say nothing of the line.
std::string without_paths(std::string_view text) {
  if (!contains(text, ".py") && !contains(text, "/")) return std::string(text);
  std::string kept;
  for (const std::string& word : split(text, ' ')) {
    if (!contains(word, ".py") && std::ranges::count(word, '/') < 3) kept += word + ' ';
  }
  return kept;
}

/// A name runs on to the left into whatever the line says before it. This leaves out all up to the
/// last word that stands alone and is unknown: `ppcls` of `ppcls batch_cost`.
Terms core_of(Terms name) {
  size_t start = name.size();
  for (size_t at = name.size(); at-- > 0;) {
    if (!name[at].follows_space) continue;
    if (start < name.size() && has(name.subspan(at, start - at), {unknown})) break;
    start = at;
  }
  return name.subspan(start);
}

/// Without a group's name that is in no list: `charts` of `charts/step_time`.
Terms without_group(Terms name) {
  return name.size() > 2 && name[0].word == unknown && name[1].text == "/" ? name.subspan(2) : name;
}

Scope scope_of(Terms terms) {
  for (size_t at = 0; at < terms.size(); ++at) {
    if (terms[at].text == "local") return Scope::per_device;
    if (terms[at].word != device) continue;
    if ((at > 0 && terms[at - 1].word == per) ||
        (at + 1 < terms.size() && terms[at + 1].word == per))
      return Scope::per_device;
  }
  return has(terms, {global}) ? Scope::global : Scope::unknown;
}

/// Finds `tokens per s`, `tokens/gpu/s` or `samples_sec`. `step_ms` is a time, and `steps_sec` a
/// rate.
bool find_rate(Terms terms, Meaning& meaning) {
  for (size_t at = 0; at < terms.size(); ++at) {
    if (!is_work(terms[at].word)) continue;
    size_t end = at + 1;
    while (end < terms.size() && is_any(terms[end].word, {per, device})) ++end;
    if (end == terms.size() || terms[end].word != time_unit) continue;
    if (terms[end - 1].word != per && terms[at].word == step && !terms[at].text.ends_with('s'))
      continue;
    meaning.role = Role::rate;
    meaning.work = terms[at].word;
    meaning.seconds = terms[end].seconds;
    return true;
  }
  return false;
}

/// Finds `ms/step`, `time per iteration` or `us/sample`.
bool find_pace(Terms terms, Meaning& meaning) {
  for (size_t at = 2; at < terms.size(); ++at) {
    size_t before = at - 1;
    while (before > 1 && is_any(terms[before].word, {training, global})) --before;
    if (!is_work(terms[at].word) || terms[before].word != per) continue;
    if (!is_any(terms[before - 1].word, {time, time_unit})) continue;
    meaning.role = Role::pace;
    meaning.work = terms[at].word;
    return true;
  }
  return false;
}

bool read_speed(Terms name, Terms unit, Terms all, Meaning& meaning) {
  if (has(all, {other_unit, setting, remaining, data, part, chore})) return false;
  meaning.scope = scope_of(all);
  meaning.merit = has(without_group(name), {unknown}) ? 0 : 1;
  if (find_rate(unit, meaning) || find_pace(unit, meaning) || find_rate(name, meaning)) return true;
  if (meaning.merit > 0 && find_pace(name, meaning)) return true;
  const bool is_per_second = unit.size() == 2 && unit[0].word == per && unit[1].word == time_unit;
  const bool is_throughput = std::ranges::any_of(
      name, [](const Term& term) { return term.word == speed && term.text != "speed"; });
  if (!is_per_second && !(is_throughput && unit.empty() && !has(name, {time, time_unit})))
    return false;
  meaning.role = Role::rate;
  meaning.seconds = is_per_second ? unit[1].seconds : 1;
  return true;
}

/// `qualifier` is set where an unknown word stands before the name, as in "render time".
void read_time(Terms name, Terms unit, bool qualifier, Meaning& meaning) {
  name = without_group(name);
  if (has(name, {remaining})) {
    meaning.role = Role::remaining;
  } else if (has(name, {data, part})) {
    if (has(name, {setting, total}) || std::ranges::count(name, "compile", &Term::text) > 0) return;
    meaning.role = Role::part_time;
  } else if (!has_only(unit, {time_unit}) ||
             !has_only(name, {plain, per, time, time_unit, speed, step, mean, total, global,
                              training, evaluation})) {
    return;
  } else if (has(name, {step}) && meaning.step_word != "update") {
    meaning.role = Role::pace;
    meaning.work = step;
    meaning.merit = qualifier ? 0 : 1;
  } else if (!qualifier && !has(name, {step})) {
    meaning.role = Role::duration;
  }
}

void read_loss(Terms name, bool qualifier, Meaning& meaning) {
  if (has(name, {setting, time_unit, time})) return;
  meaning.role = Role::loss;
  name = without_group(name);
  const bool is_whole =
      has_only(name, {loss, plain, per, total, global, mean, step, epoch, training, evaluation});
  if (!is_whole) return;
  const bool is_qualified = qualifier || std::ranges::count(name, "lm", &Term::text) > 0;
  meaning.merit = has(name, {mean, epoch}) ? 1 : is_qualified ? 2 : has(name, {total}) ? 4 : 3;
}

void read_counter(Terms name, Meaning& meaning) {
  // Iter(train), batch_idx, tokens seen.
  while (name.size() > 1 && (is_any(name.back().word, {training, evaluation, so_far}) ||
                             is_among(name.back().text, {"idx", "id", "num", "count", "no"}))) {
    name = name.first(name.size() - 1);
  }
  const Word last = name.back().word;
  // In `global_step/max_steps: 10/500` the first name is that of the first number.
  const auto limit = std::ranges::find(name, setting, &Term::word);
  if (last == step && limit - name.begin() > 1 && limit[-1].word == per && limit[-2].word == step) {
    name = name.first(limit - name.begin() - 1);
  }
  if (has(name, {setting, remaining, part, data})) return;
  if (name.size() > 1 && name[name.size() - 2].text == "per") return;
  if (last == epoch) {
    meaning.role = Role::epoch;
  } else if (last == step) {
    meaning.role = Role::step;
    // A step of the optimizer may take several iterations, and those may take several batches.
    const std::string& word = meaning.step_word;
    meaning.merit = word == "batch" ? 2 : word == "iter" ? 4 : 6;
    if (has(name, {global})) meaning.merit += 2;
    if (has(name, {total, unknown}) || name.back().text == "up") meaning.merit = 1;
  } else if (is_any(last, {tokens, samples, frames})) {
    meaning.role = Role::work;
    meaning.work = last;
  } else if (name.back().text == "rank") {
    meaning.role = Role::rank;
  }
}

std::string step_word_of(Terms terms) {
  const auto found = std::ranges::find(terms, step, &Term::word);
  if (found == terms.end()) return {};
  const char first = found->text[0];
  return first == 's' ? "step" : first == 'i' ? "iter" : first == 'u' ? "update" : "batch";
}

void read_role(Terms whole_name, Terms unit, Meaning& meaning) {
  const Terms name = core_of(whole_name);
  const bool qualifier = name.size() < whole_name.size();
  std::vector<Term> all(name.begin(), name.end());
  all.insert(all.end(), unit.begin(), unit.end());
  meaning.step_word = step_word_of(all);
  meaning.is_mean = has(all, {mean});
  const auto time_unit_named = std::ranges::find(all, time_unit, &Term::word);
  if (time_unit_named != all.end()) meaning.seconds = time_unit_named->seconds;

  if (all.empty() || read_speed(name, unit, all, meaning)) return;
  meaning.merit = 0;
  if (has(name, {loss})) return read_loss(name, qualifier, meaning);
  // A bare "cost" is a loss, and with a unit or in batch_cost it is a time.
  if (all.back().text == "cost" &&
      has_only(Terms(all).first(all.size() - 1), {training, evaluation, mean})) {
    meaning.role = Role::loss;
    return;
  }
  if (has(all, {time, time_unit, remaining})) return read_time(name, unit, qualifier, meaning);
  if (has(name, {data}) && name.size() == 1) meaning.role = Role::part_time;
  if (!has_only(name, {training, evaluation, plain}) && !unit.empty()) return;
  if (has(unit, {loss})) return read_loss(unit, false, meaning);
  read_counter(all, meaning);
  meaning.scope = scope_of(all);
  if (meaning.scope == Scope::unknown && has(all, {so_far, total})) meaning.scope = Scope::global;
}

/// Of `k_tokens_per_sec`, `Mtok/s` or `tokens/s (K)`. An m is minutes only behind "per".
double factor_in(Terms terms) {
  for (size_t at = 0; at < terms.size(); ++at) {
    if (at > 0 && terms[at - 1].word == per) continue;
    if (is_among(terms[at].text, {"k", "thousand", "thousands"})) return 1e3;
    if (is_among(terms[at].text, {"m", "million", "millions"})) return 1e6;
  }
  return 1;
}

}  // namespace

Meaning meaning_of(std::string_view lead, std::string_view unit) {
  const std::string_view name = name_in(lead);
  const std::vector<Term> named = terms_of(name);
  Meaning meaning{.name = std::string(name)};
  const std::vector<Term> of_unit = terms_of(unit);
  read_role(named, of_unit, meaning);
  if (const double factor = factor_in(named) * factor_in(of_unit); factor > 1) {
    // A thousand a second is one a millisecond.
    if (meaning.role == Role::rate) meaning.seconds /= factor;
    if (meaning.role == Role::work) meaning.role = Role::none;
  }

  const std::string text_before =
      without_paths(name.empty() ? lead : lead.substr(0, name.data() - lead.data()));
  const std::vector<Term> before = terms_of(text_before);
  meaning.group_phase = phase_of(terms_of(text_before.substr(text_before.find_last_of(",;|") + 1)));
  meaning.phase = phase_of(terms_of(without_paths(name)));
  meaning.lead_phase = phase_of(before);
  meaning.trains_in_passing = meaning.phase == Phase::training && named.front().word != training &&
                              named.back().word != training && has(named, {unknown});
  meaning.lead_names_mode = has(before, {mode});
  meaning.has_chore = has(before, {chore}) || has(named, {chore});
  // The name of a host or a rank, such as node2, is no label.
  meaning.has_unknown_label =
      name.find_first_of("0123456789") == std::string_view::npos &&
      (!has_only(named, {plain, per, step, global, total, device}) || lowercase(name) == "batches");
  meaning.has_epoch_label = !named.empty() && named.back().word == epoch;
  return meaning;
}

}  // namespace trainmark
