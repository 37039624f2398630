#include "workload/script/guard_folder.h"

#include <ranges>

#include "base/text.h"
#include "guard/policy.h"
#include "os/process.h"

namespace trainmark {
namespace {

std::string real_paths(const std::vector<Path>& folders) {
  std::vector<std::string> paths;
  paths.reserve(folders.size());
  std::error_code ignored;
  for (const Path& each : folders)
    paths.push_back(std::filesystem::weakly_canonical(each, ignored));
  return join(paths, ":");
}

/// Where PyTorch and Hugging Face's libraries keep their downloads, which they must be able to
/// renew.
std::vector<Path> download_caches() {
  const Path cache = variable("XDG_CACHE_HOME").value_or(variable("HOME").value_or("") + "/.cache");
  std::vector<Path> caches{cache / "huggingface", cache / "torch"};
  for (const char* name : {"HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME"}) {
    if (const auto folder = variable(name)) caches.emplace_back(*folder);
  }
  return caches;
}

}  // namespace

GuardFolder::GuardFolder() { make_folder(notes_.path() / "tmp"); }

GuardFolder::~GuardFolder() {
  try {
    std::vector<std::string> made =
        split(try_read_file(notes_.path() / guard::kMadeList).value_or(""), '\0');
    // A folder is made before what it holds.
    for (; !made.empty(); made.pop_back()) remove_if_made(made.back());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the files then stay.
  }
}

void GuardFolder::remove_if_made(const Path& path) const {
  struct stat facts {};
  std::error_code ignored;
  if (lstat(path.c_str(), &facts) != 0) return;
  if (!std::filesystem::exists(notes_.path() / guard::made_note(facts), ignored)) return;
  // What a folder holds may have come with it under another name. Others' files keep it there.
  if (S_ISDIR(facts.st_mode)) {
    for (const std::string& name : list_folder(path)) remove_if_made(path / name);
  }
  std::filesystem::remove(path, ignored);
}

Properties GuardFolder::variables(std::vector<Path> ours) const {
  ours.insert(ours.end(), {notes_.path(), "/proc"});
  return {{"TMPDIR", notes_.path() / "tmp"},
          {guard::kNotesVariable, notes_.path()},
          {guard::kOwnVariable, real_paths(ours)},
          {guard::kCachesVariable, real_paths(download_caches())}};
}

bool GuardFolder::is_sealed() const { return try_read_file(notes_.path() / "sealed").has_value(); }

}  // namespace trainmark
