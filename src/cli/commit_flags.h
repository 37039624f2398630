#pragma once

#include "cli/command.h"
#include "engine/execution.h"
#include "frontend/commits/commit_suite.h"

namespace trainmark {

/// The flags that `compare --refs` and `bisect` share.
[[nodiscard]] Flags commit_flags();

using MakeCommitSuite = Suite (*)(const CommitStudy&, std::vector<std::string>& warnings);

/// Measures the commits that `make` finds for the two refs. Returns the exit status.
[[nodiscard]] int measure_commits(const Arguments& arguments, const std::string& older,
                                  const std::string& newer, MakeCommitSuite make);

/// Shows the answer of such a run, and says whether that is a success.
[[nodiscard]] bool show_commits(const Arguments& arguments, const Result& result);

}  // namespace trainmark
