#include "workload/checkouts.h"

#include <cstdlib>

#include "base/text.h"
#include "core/command_line.h"

namespace trainmark {
namespace {

constexpr const char* kCheckouts = "worktrees";

Path checkout_of(const Path& job, const Trial& trial) {
  // A result document from elsewhere could hold a path or a flag here.
  const std::string commit = trial.parameters.get("commit");
  if (commit.size() < 40 || commit.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw Error(fmt::format("\"{}\" is not the id of a commit", commit));
  }
  return std::filesystem::absolute(job) / kCheckouts / commit;
}

/// A hook of git sets these, and they would lead git from our checkout back into the user's.
void forget_the_users_checkout() {
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
                           "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}) {
    unsetenv(name);
  }
}

}  // namespace

Path directory_of(const CommandWorkload& command, const Path& job, const Trial& trial) {
  return command.commits ? checkout_of(job, trial) / command.commits->folder
                         : Path(command.directory);
}

Properties variables_of_commit(const CommandWorkload& command, const Path& job,
                               const Trial& trial) {
  if (!command.commits || !command.commits->install.empty()) return {};
  const Path top = checkout_of(job, trial);
  std::error_code ignored;
  const bool holds_packages = std::filesystem::is_directory(top / "src", ignored) &&
                              !std::filesystem::exists(top / "src/__init__.py", ignored) &&
                              (std::filesystem::exists(top / "pyproject.toml", ignored) ||
                               std::filesystem::exists(top / "setup.py", ignored));
  std::vector<std::string> folders = split_list(variable("PYTHONPATH").value_or(""), ':');
  folders.insert(folders.begin(), top);
  if (holds_packages) folders.insert(folders.begin(), top / "src");
  return {{"PYTHONPATH", join(folders, ":")}};
}

bool Checkouts::prepare(const CommandWorkload& command, const std::string& python, const Run& run,
                        Attempt& attempt) {
  if (!command.commits) return true;
  forget_the_users_checkout();
  const Commits& commits = *command.commits;
  const Path job = Path(attempt.folder).parent_path();
  const Path checkout = checkout_of(job, attempt.trial);
  const std::string commit = checkout.filename();

  const auto succeeds = [&](std::string_view what, std::vector<std::string> words,
                            const Path& directory) {
    std::optional<Failure> failure = run({.words = std::move(words), .directory = directory});
    if (!failure) return true;
    if (failure->outcome != Outcome::cancelled) {
      failure = {
          Outcome::failed,
          {NoticeCode::build_failed, fmt::format("{} failed: {}", what, failure->reason.cause),
           "its output is in the folder build of the attempt's logs"}};
    }
    attempt.fail(*failure);
    return false;
  };
  const auto users_succeeds = [&](std::string_view flag, const std::string& line) {
    return line.empty() || succeeds(flag, words_to_run(line, variable, python),
                                    directory_of(command, job, attempt.trial));
  };

  const Path mark = checkout.string() + ".ready";
  if (!try_read_file(mark)) {
    std::error_code ignored;
    std::filesystem::remove_all(checkout, ignored);
    make_folder(checkout);
    const bool is_ready =
        succeeds(
            "git clone",
            {"git", "clone", "--quiet", "--shared", "--no-checkout", "--", commits.repository, "."},
            checkout) &&
        succeeds("git checkout", {"git", "checkout", "--quiet", "--force", "--detach", commit},
                 checkout) &&
        users_succeeds("--build", commits.build);
    if (!is_ready) return false;
    write_file(mark, "");
  }
  if (std::exchange(installed_, "") != commit && !users_succeeds("--install", commits.install)) {
    return false;
  }
  installed_ = commit;
  return true;
}

void Checkouts::remove(const Path& job) {
  std::error_code ignored;
  // The marks go first, so that half a checkout is never taken for a whole one.
  for (const std::string& name : list_folder(job / kCheckouts)) {
    if (name.ends_with(".ready")) std::filesystem::remove(job / kCheckouts / name, ignored);
  }
  std::filesystem::remove_all(job / kCheckouts, ignored);
}

}  // namespace trainmark
