#include "store/drift.h"

#include "base/text.h"

namespace trainmark {
namespace {

constexpr const char* kFile = "drift.txt";

}  // namespace

void record_drift(const RunFolder& run, const std::vector<std::string>& changes) {
  if (changes.empty()) {
    std::filesystem::remove(run.path() / kFile);
  } else {
    write_file_atomically(run.path() / kFile, join(changes, "; "));
  }
}

std::optional<Notice> drift_warning(const JobFolder& job) {
  const auto changes = try_read_file(job.path().parent_path().parent_path() / kFile);
  if (!changes) return std::nullopt;
  return Notice{NoticeCode::environment_changed,
                "measured after a resume in another environment (" + *changes + ")"};
}

}  // namespace trainmark
