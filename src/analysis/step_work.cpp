#include "analysis/step_work.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace trainmark {
namespace {

bool names_work(std::string_view flag) {
  std::string name = lowercase(flag);
  std::erase_if(name, [](char c) { return c == '-' || c == '_' || c == '+'; });
  const auto has = [&](std::string_view part) { return contains(name, part); };
  if (has("eval") || has("valid") || has("valbatch") || has("test")) return false;
  const std::string last = name.substr(name.rfind('.') + 1);
  return has("batchsize") || has("gradientaccum") || has("gradaccum") || has("accumulategrad") ||
         has("seqlen") || has("sequencelength") || last.ends_with("batch") ||
         is_among(last, {"b", "bs", "bsz", "mbs", "accum", "accumsteps", "accumulate",
                         "accumulationsteps", "seq", "blocksize", "contextlength", "maxlength",
                         "maxtokens"});
}

/// The number that each such flag has in a command line. The last one counts.
std::map<std::string, double> work_flags_in(const std::string& line) {
  std::map<std::string, double> found;
  const std::vector<std::string> words = split_list(line, ' ');
  for (size_t at = 0; at < words.size(); ++at) {
    const size_t equals = words[at].find('=');
    const bool has_own = equals != std::string::npos;
    if (!has_own && (!words[at].starts_with('-') || at + 1 == words.size())) continue;
    const std::string flag = words[at].substr(0, equals);
    const auto value = parse_count(has_own ? words[at].substr(equals + 1) : words[at + 1]);
    if (value > 0 && names_work(flag)) found[flag] = static_cast<double>(value.value_or(1));
  }
  return found;
}

}  // namespace

StepWork::StepWork(const Trials& rivals) {
  std::set<std::string> varied;
  for (const TrialResult* trial : rivals) {
    for (const auto& [flag, value] : work_flags_in(trial->trial.parameters.get("variation"))) {
      varied.insert(flag);
    }
  }
  for (const std::string& flag : varied) {
    std::map<const TrialResult*, double> values;
    std::set<double> distinct;
    for (const TrialResult* trial : rivals) {
      distinct.insert(values[trial] = work_flags_in(trial->trial.command.value_or(""))[flag]);
    }
    if (distinct.size() < 2) continue;
    flags_.push_back(flag);
    is_known_ = is_known_ && !distinct.contains(0);
    for (const auto& [trial, value] : values) work_.try_emplace(trial, 1).first->second *= value;
  }
}

double StepWork::of(const TrialResult& trial) const {
  const auto found = work_.find(&trial);
  return found != work_.end() && is_known_ ? found->second : 1;
}

}  // namespace trainmark
