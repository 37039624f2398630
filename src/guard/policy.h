#pragma once

// The guard is a library that every process of an emulated script preloads. The script's weights
// and results are garbage, so the guard keeps them out of the user's files and off the network.
//
// While a script prepares, it may download, fill caches and make new files, but it cannot change a
// file that was there before. The program removes the new files afterwards. Once it computes, the
// guard is sealed: nothing more is written, and the script can connect only to its own processes.
// What is refused seems to succeed, so that the script goes on.

#include <sys/stat.h>

#include <string>

namespace trainmark::guard {

/// A folder for the guard's notes, which all processes of the script share.
constexpr const char* kNotesVariable = "TRAINMARK_GUARD";
/// Folders that can always be written, as real paths with colons between them.
constexpr const char* kOwnVariable = "TRAINMARK_GUARD_OWN";
/// And those in which anything may change until the seal.
constexpr const char* kCachesVariable = "TRAINMARK_GUARD_CACHES";

/// In the folder of the notes: the paths of what the script has made, each ended by a zero byte.
constexpr const char* kMadeList = "made";

/// The name of the note that the script has made the file with this identity.
[[nodiscard]] inline std::string made_note(const struct stat& file) {
  return "made-" + std::to_string(file.st_dev) + "-" + std::to_string(file.st_ino);
}

/// A file as the calls that end in "at" name it.
struct Name {
  int folder;
  const char* path;
  bool follows_link = false;
};

[[nodiscard]] bool exists(Name name);

/// Whether the file may be made, written, renamed or removed.
[[nodiscard]] bool may_change(Name name);

/// Notes that the script has made the file, which it may then change until the seal.
void note_made(Name name);

/// Adds a name that the script has made, renamed or linked to `kMadeList`, for removal afterwards.
void list_for_removal(Name name);

/// Notes a removal that was refused, after which the script may make the file anew.
void note_removed(Name name);
[[nodiscard]] bool seems_removed(Name name);

/// Opens a file without a name, which stands in for one that may not be written.
[[nodiscard]] int open_stand_in(int flags);

void note_listening(int port);
[[nodiscard]] bool is_own_port(int port);

[[nodiscard]] bool is_sealed();
void seal();

}  // namespace trainmark::guard
