#pragma once

#include <string>
#include <vector>

#include "frontend/sweep/sweep_suite.h"

namespace trainmark {

/// A command, and two refs of the repository that the current folder is in, as typed.
struct CommitStudy {
  Sweep command;    ///< Without variations.
  Commits commits;  ///< Without its repository and folder.
  std::string older;
  std::string newer;
};

/// For `compare --refs`: a trial for each of the two. Throws InputError.
[[nodiscard]] Suite make_refs_suite(const CommitStudy& study, std::vector<std::string>& warnings);

/// For `bisect`: a trial for each commit from the one to the other. Throws InputError.
[[nodiscard]] Suite make_bisect_suite(const CommitStudy& study, std::vector<std::string>& warnings);

}  // namespace trainmark
