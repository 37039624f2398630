#include "frontend/commits/commit_suite.h"

#include <algorithm>

#include "base/text.h"
#include "frontend/command_text.h"
#include "frontend/commits/repository.h"
#include "os/files.h"
#include "os/process.h"

namespace trainmark {
namespace {

constexpr size_t kShortId = 10;

/// A path that leads into the user's checkout is the same file for every commit, and one that git
/// does not track is in none of ours.
void warn_of_paths(const std::string& line, const Repository& repository, const std::string& commit,
                   bool is_built, std::vector<std::string>& warnings) {
  for (const std::string& word : expanded_words(line, variable)) {
    const Path path = word.substr(word.find('=') + 1);
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) continue;
    const std::string inside = (Path(repository.top()) / repository.prefix() / path)
                                   .lexically_normal()
                                   .lexically_relative(repository.top());
    const bool is_tracked = repository.holds(commit, inside == "." ? "" : inside);
    if (path.is_absolute() && is_tracked) {
      warnings.push_back(
          fmt::format("{} is in your own checkout, so every commit gets the same; a relative path "
                      "gives each its own",
                      path.string()));
    } else if (path.is_relative() && !is_tracked && !is_built) {
      warnings.push_back(
          fmt::format("{} is not in git, so the commits' checkouts lack it; give its absolute path",
                      path.string()));
    }
  }
}

void check_step(const char* flag, const std::string& line, std::vector<std::string>& warnings) {
  if (line.empty()) return;
  const Words words = written_words(line);
  check_program(words);
  if (const auto warning = shell_warning(words))
    warnings.push_back(fmt::format("{}: {}", flag, *warning));
}

Suite suite_of_commits(SuiteKind kind, const CommitStudy& study, const Repository& repository,
                       const std::vector<Repository::Commit>& commits,
                       std::vector<std::string>& warnings) {
  if (contains(study.command.base_cmd, "{batch}")) {
    throw InputError("--cmd has {batch}, and commits are compared at one size",
                     "write the size there");
  }
  Suite suite = make_profile_suite(study.command, warnings);
  suite.kind = kind;
  Commits& own =
      std::get<CommandWorkload>(suite.workloads.front().what).commits.emplace(study.commits);
  own.repository = repository.git_folder();
  own.folder = repository.prefix();
  const Trial pattern = std::exchange(suite.trials, {}).front();
  for (const Repository::Commit& commit : commits) {
    Trial trial = pattern;
    trial.name = commit.id.substr(0, kShortId);
    if (!commit.subject.empty()) trial.name += " (" + shorten(printable(commit.subject), 50) + ")";
    trial.parameters.set("commit", commit.id);
    suite.add(std::move(trial));
  }

  check_step("--build", own.build, warnings);
  check_step("--install", own.install, warnings);
  if (contains(own.build, "pip install") && !contains(own.build, "--target") &&
      !contains(own.build, "venv")) {
    warnings.emplace_back(
        "--build runs once for each commit, so all would run what it installed "
        "last; to install into one environment, use --install");
  }
  const std::string& newest = commits.back().id;
  const bool is_built = !own.build.empty() || !own.install.empty();
  warn_of_paths(study.command.base_cmd, repository, newest, is_built, warnings);
  if (repository.has_changes_to(newest)) {
    warnings.emplace_back(
        "your checkout has changes that are not committed, and they are not measured");
  }
  if (!is_built && repository.holds(newest, ".gitmodules")) {
    warnings.emplace_back(
        "submodules are not checked out; if the command needs them, add "
        "--build 'git submodule update --init'");
  }
  return suite;
}

}  // namespace

Suite make_refs_suite(const CommitStudy& study, std::vector<std::string>& warnings) {
  const Repository repository;
  std::vector<Repository::Commit> commits;
  for (const std::string& ref : {study.older, study.newer}) {
    const std::string id = repository.resolve("--refs", ref);
    commits.push_back({id, id.starts_with(ref) ? "" : ref});
  }
  return suite_of_commits(SuiteKind::refs, study, repository, commits, warnings);
}

Suite make_bisect_suite(const CommitStudy& study, std::vector<std::string>& warnings) {
  const Repository repository;
  const std::string good = repository.resolve("--good", study.older);
  const std::string bad = repository.resolve("--bad", study.newer);
  if (good == bad) {
    throw InputError("--good and --bad are the same commit", "name an older commit as --good");
  }
  const std::vector<Repository::Commit> commits = repository.history(good, bad);
  if (commits.empty()) {
    throw InputError(
        fmt::format("--good {} is not an ancestor of --bad {}", study.older, study.newer),
        repository.history(bad, good).empty()
            ? "`git merge-base` names the last commit that both have"
            : "it is the newer one; did you swap them?");
  }
  if (commits.size() > kMostTrials) {
    throw InputError(
        fmt::format("there are more than {} commits to search", format_number(kMostTrials)),
        "name a newer --good");
  }
  return suite_of_commits(SuiteKind::bisect, study, repository, commits, warnings);
}

}  // namespace trainmark
