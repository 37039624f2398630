#include "interop/log_folder.h"

#include <unistd.h>

#include <algorithm>

#include "base/secrets.h"
#include "base/text.h"

namespace trainmark {
namespace {

void copy_log(const Path& from, const Path& to) {
  write_file(to, LogCleaner().clean(read_if_present(from).value_or("")));
}

}  // namespace

void prepare_log_folder(std::string_view flag, const Path& folder) {
  try {
    make_folder(folder);
    if (access(folder.c_str(), W_OK) != 0) throw system_failure("cannot write " + folder.string());
  } catch (const Error& fault) {
    throw InputError(fmt::format("{}: {}", flag, fault.what()),
                     "name a folder that can be written");
  }
}

std::string FileNames::claim(std::string_view name) {
  constexpr size_t kLongest = 200;  // Bytes; a file system allows 255.
  std::string stem = printable(printable(name).substr(0, kLongest));
  std::replace(stem.begin(), stem.end(), '/', '_');
  if (stem.empty() || stem.starts_with('.')) stem.insert(0, "_");
  std::string unique = stem;
  for (size_t number = taken_.size(); !taken_.insert(unique).second; ++number) {
    unique = fmt::format("{}-{}", stem, number);
  }
  return unique;
}

const Attempt* representative_attempt(const TrialResult& trial) {
  const Attempt* chosen = nullptr;
  for (const Attempt& attempt : trial.attempts) {
    if (attempt.action != Action::measure) continue;
    chosen = &attempt;
    if (attempt.outcome != Outcome::ok) break;
  }
  return chosen;
}

void copy_logs(const Attempt& attempt, const Path& out, const Path& err) {
  copy_log(Path(attempt.folder) / "stdout.log", out);
  copy_log(Path(attempt.folder) / "stderr.log", err);
}

}  // namespace trainmark
