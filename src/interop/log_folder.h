#pragma once

// What the folders that we write in other tools' shapes have in common.

#include <set>
#include <string>
#include <string_view>

#include "analysis/result.h"
#include "os/files.h"

namespace trainmark {

/// Makes the folder before any trial runs. Throws InputError, naming `flag`, if it cannot be
/// written.
void prepare_log_folder(std::string_view flag, const Path& folder);

/// Gives trials file names that stay within their folder and differ from each other.
class FileNames {
 public:
  explicit FileNames(std::set<std::string> taken = {}) : taken_(std::move(taken)) {}

  [[nodiscard]] std::string claim(std::string_view name);

 private:
  std::set<std::string> taken_;
};

/// The attempt that stands for a trial: its first that failed, or else its last. Null if none ran.
[[nodiscard]] const Attempt* representative_attempt(const TrialResult& trial);

/// Copies an attempt's standard output and error. Throws Error.
void copy_logs(const Attempt& attempt, const Path& out, const Path& err);

}  // namespace trainmark
