#include "analysis/compare/circumstances.h"

#include "base/text.h"

namespace trainmark {
namespace {

/// A flag that only says where the result goes.
bool names_destination(std::string_view flag) {
  return flag == "--name" || flag == "--output" || flag == "-o" || flag == "--store" ||
         flag == "--format";
}

std::string flags_of(const RunInfo& run) {
  std::vector<std::string> words;
  for (size_t i = 0; i < run.argv.size(); ++i) {
    const std::string& word = run.argv[i];
    if (names_destination(word)) {
      ++i;
    } else if (!names_destination(word.substr(0, word.find('=')))) {
      words.push_back(word);
    }
  }
  return shell_join(words);
}

}  // namespace

std::vector<SettingDifference> environment_differences(const RunInfo& base, const RunInfo& next) {
  Properties all = base.environment;
  all.merge(next.environment);
  std::vector<SettingDifference> differences;
  for (const auto& [name, value] : all) {
    differences.push_back({name, base.environment.get(name), next.environment.get(name)});
  }
  differences.push_back({"flags", flags_of(base), flags_of(next)});
  std::erase_if(differences, [](const auto& entry) { return entry.base == entry.next; });
  return differences;
}

std::vector<std::string> environment_changes(const Properties& then, const Properties& now) {
  const auto shown = [](const std::string& value) { return value.empty() ? "none" : value; };
  std::vector<std::string> lines;
  for (const auto& change : environment_differences({.environment = then}, {.environment = now})) {
    lines.push_back(change.name + ": " + shown(change.base) + " then, " + shown(change.next) +
                    " now");
  }
  return lines;
}

std::optional<std::string> hardware_warning(const Result& base, const Result& next,
                                            const std::vector<Match>& matches) {
  const auto warning = [](const std::string& before, const std::string& after) {
    return before.empty() || after.empty() || before == after
               ? std::nullopt
               : std::optional(fmt::format(
                     "the hardware differs ({} against {}), which may explain any change", after,
                     before));
  };
  for (const Match& match : matches) {
    if (match.base == nullptr || match.next == nullptr) continue;
    if (auto found = warning(match.base->hardware, match.next->hardware)) return found;
  }
  for (const std::string key : {"gpu", "cpu", "cores", "interconnect"}) {
    const auto of = [&](const Result& result) {
      const Properties& environment = result.run.environment;
      if (environment.has(key)) return key + " " + environment.get(key);
      return std::string(key == "gpu" && environment.has("cpu") ? "no gpu" : "");
    };
    if (auto found = warning(of(base), of(next))) return found;
  }
  return std::nullopt;
}

}  // namespace trainmark
