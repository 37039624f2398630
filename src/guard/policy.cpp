#include "guard/policy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace trainmark::guard {
namespace {

struct Folders {
  std::string notes;
  std::string own;
  std::string caches;
};

/// Never destroyed, since files are written while a process exits.
const Folders& folders() {
  const auto read = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  static const auto* const all =
      new Folders{read(kNotesVariable), read(kOwnVariable), read(kCachesVariable)};
  return *all;
}

/// Before the script can change its environment.
[[gnu::constructor]] void read_folders() { static_cast<void>(folders()); }

bool has_note(const std::string& note) {
  return access((folders().notes + "/" + note).c_str(), F_OK) == 0;
}

void add_note(const std::string& note) {
  const std::string path = folders().notes + "/" + note;
  close(static_cast<int>(syscall(SYS_openat, AT_FDCWD, path.c_str(), O_CREAT | O_CLOEXEC, 0600)));
}

std::optional<struct stat> facts_of(Name name) {
  struct stat facts {};
  const int flags = name.follows_link ? 0 : AT_SYMLINK_NOFOLLOW;
  if (fstatat(name.folder, name.path, &facts, flags) != 0) return std::nullopt;
  return facts;
}

/// The real path of the file, or else of its nearest folder that exists, with a slash at its end.
std::string real_place(Name name) {
  std::string path = name.path;
  if (!path.starts_with('/')) {
    path.insert(
        0, name.folder == AT_FDCWD ? "./" : "/proc/self/fd/" + std::to_string(name.folder) + "/");
  }
  const auto facts = facts_of(name);
  if (facts && S_ISLNK(facts->st_mode)) path.erase(path.rfind('/'));
  std::array<char, PATH_MAX> real{};
  while (realpath(path.c_str(), real.data()) == nullptr) {
    const size_t slash = path.rfind('/');
    if (slash == std::string::npos) return "/";
    path.erase(slash);
  }
  return std::string(real.data()) + "/";
}

bool is_within(const std::string& place, std::string_view list) {
  while (!list.empty()) {
    const size_t end = std::min(list.find(':'), list.size());
    if (end > 0 && place.starts_with(list.substr(0, end)) && place[end] == '/') return true;
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return false;
}

}  // namespace

bool exists(Name name) { return facts_of(name).has_value(); }

bool may_change(Name name) {
  if (folders().notes.empty() || name.path == nullptr) return true;
  const auto facts = facts_of(name);
  // Writing to a pipe or a terminal changes no file.
  if (facts && name.follows_link && !S_ISREG(facts->st_mode)) return true;
  const std::string place = real_place(name);
  if (is_within(place, folders().own)) return true;
  if (is_sealed()) return false;
  return !facts || has_note(made_note(*facts)) || is_within(place, folders().caches);
}

void note_made(Name name) {
  if (folders().notes.empty() || is_sealed()) return;
  if (const auto facts = facts_of(name)) add_note(made_note(*facts));
  list_for_removal(name);
}

void list_for_removal(Name name) {
  const auto facts = facts_of(name);
  if (folders().notes.empty() || !facts) return;
  std::string path = real_place(name);
  if (is_within(path, folders().own) || is_within(path, folders().caches)) return;
  if (S_ISLNK(facts->st_mode)) {
    const std::string_view given = name.path;
    path += given.substr(given.rfind('/') + 1);
  } else {
    path.pop_back();
  }
  const std::string list = folders().notes + "/" + kMadeList;
  const auto file = static_cast<int>(
      syscall(SYS_openat, AT_FDCWD, list.c_str(), O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0600));
  syscall(SYS_write, file, path.c_str(), path.size() + 1);
  close(file);
}

void note_removed(Name name) {
  if (const auto facts = facts_of(name)) add_note("un" + made_note(*facts));
}

bool seems_removed(Name name) {
  const auto facts = facts_of(name);
  return !folders().notes.empty() && facts && has_note("un" + made_note(*facts));
}

int open_stand_in(int flags) {
  std::string path = folders().notes + "/stand-in-XXXXXX";
  const int file = mkostemp(path.data(), flags & O_CLOEXEC);
  if (file >= 0) syscall(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
  return file;
}

void note_listening(int port) {
  if (!folders().notes.empty()) add_note("port-" + std::to_string(port));
}

bool is_own_port(int port) { return has_note("port-" + std::to_string(port)); }

bool is_sealed() { return !folders().notes.empty() && has_note("sealed"); }

void seal() { add_note("sealed"); }

}  // namespace trainmark::guard
