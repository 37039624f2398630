#pragma once

#include <optional>
#include <string>

#include "workload/runner.h"

namespace trainmark {

/// Where the trial's command runs: the user's folder, or the same folder in a checkout of ours.
[[nodiscard]] Path directory_of(const CommandWorkload& command, const Path& job,
                                const Trial& trial);

/// What makes Python import a commit's own packages, and not those of the user's checkout that
/// `pip install -e` points to. None for a command without commits.
[[nodiscard]] Properties variables_of_commit(const CommandWorkload& command, const Path& job,
                                             const Trial& trial);

/// Checks commits out into a job's folder, and builds them.
///
/// Each checkout is a clone that borrows the repository's objects. Unlike `git worktree`, that
/// writes nothing into the repository, so a run that is killed leaves nothing behind there.
class Checkouts {
 public:
  /// Runs one program under the attempt's time limit, and says why it failed.
  using Run = std::function<std::optional<Failure>(Program)>;

  /// Makes the attempt's commit ready to run. If that fails, so does the attempt, and the result is
  /// false.
  [[nodiscard]] bool prepare(const CommandWorkload& command, const std::string& python,
                             const Run& run, Attempt& attempt);

  /// Deletes all of the job's checkouts.
  static void remove(const Path& job);

 private:
  std::string installed_;  ///< The commit.
};

}  // namespace trainmark
