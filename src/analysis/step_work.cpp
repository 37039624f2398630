#include "analysis/step_work.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace trainmark {
namespace {

std::string letters_of(std::string_view flag) {
  std::string name = lowercase(flag);
  std::erase_if(name, [](char c) { return c == '-' || c == '_' || c == '+'; });
  return name;
}

bool names_work(std::string_view name) {
  const auto has = [&](std::string_view part) { return contains(name, part); };
  if (has("eval") || has("valid") || has("valbatch") || has("test")) return false;
  const std::string_view last = name.substr(name.rfind('.') + 1);
  return has("batchsize") || has("gradientaccum") || has("gradaccum") || has("accumulategrad") ||
         has("seqlen") || has("sequencelength") || last.ends_with("batch") ||
         is_among(last, {"b", "bs", "bsz", "mbs", "accum", "accumsteps", "accumulate",
                         "accumulationsteps", "seq", "blocksize", "contextlength", "maxlength",
                         "maxtokens"});
}

bool names_logging(std::string_view name) {
  return contains(name, "log") || contains(name, "print");
}

bool names_micro_batch(std::string_view name) {
  return contains(name, "micro") || name.ends_with("mbs");
}

bool names_whole_batch(std::string_view name) {
  return contains(name, "batch") && (contains(name, "global") || contains(name, "total"));
}

/// The number that each flag of a kind has in a command line. The last one counts.
std::map<std::string, double> flags_in(const std::string& line,
                                       bool (*is_of_kind)(std::string_view)) {
  std::map<std::string, double> found;
  const std::vector<std::string> words = split_list(line, ' ');
  for (size_t at = 0; at < words.size(); ++at) {
    const size_t equals = words[at].find('=');
    const bool has_own = equals != std::string::npos;
    if (!has_own && (!words[at].starts_with('-') || at + 1 == words.size())) continue;
    const std::string flag = words[at].substr(0, equals);
    const auto value = parse_count(has_own ? words[at].substr(equals + 1) : words[at + 1]);
    if (value > 0 && is_of_kind(letters_of(flag)))
      found[flag] = static_cast<double>(value.value_or(1));
  }
  return found;
}

/// Whether the flag may only cut up a step whose size another flag sets.
bool may_only_split(const std::string& flag, const std::string& command) {
  const std::string own = letters_of(flag);
  return std::ranges::any_of(flags_in(command, names_work), [&](const auto& other) {
    const std::string name = letters_of(other.first);
    if (name == own || !contains(name, "batch") || names_micro_batch(name)) return false;
    return names_micro_batch(own) ||
           (names_whole_batch(name) && (contains(own, "batch") || contains(own, "accum")));
  });
}

}  // namespace

bool logging_differs(const Trials& rivals) {
  std::set<std::map<std::string, double>> seen;
  for (const TrialResult* trial : rivals) {
    seen.insert(flags_in(trial->trial.command.value_or(""), names_logging));
  }
  return seen.size() > 1;
}

StepWork::StepWork(const Trials& rivals) {
  std::set<std::string> varied;
  for (const TrialResult* trial : rivals) {
    for (const auto& [flag, value] :
         flags_in(trial->trial.parameters.get("variation"), names_work)) {
      varied.insert(flag);
    }
  }
  for (const std::string& flag : varied) {
    std::map<const TrialResult*, double> values;
    std::set<double> distinct;
    for (const TrialResult* trial : rivals) {
      distinct.insert(values[trial] =
                          flags_in(trial->trial.command.value_or(""), names_work)[flag]);
    }
    if (distinct.size() < 2) continue;
    flags_.push_back(flag);
    is_known_ = is_known_ && !distinct.contains(0) &&
                !may_only_split(flag, rivals.front()->trial.command.value_or(""));
    for (const auto& [trial, value] : values) work_.try_emplace(trial, 1).first->second *= value;
  }
}

double StepWork::of(const TrialResult& trial) const {
  const auto found = work_.find(&trial);
  return found != work_.end() && is_known_ ? found->second : 1;
}

}  // namespace trainmark
