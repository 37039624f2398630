// The C library's calls that change files.

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "guard/interpose.h"
#include "guard/policy.h"

namespace trainmark::guard {
namespace {

constexpr off_t kLargestCopy = 64 << 20;

int open_really(Name name, int flags, mode_t mode) {
  static auto* const real = unguarded<int(int, const char*, int, ...)>("openat64");
  return real(name.folder, name.path, flags, mode);
}

/// A file that is opened to be read as well must keep its content: it is copied, or if it is
/// large, opened for reading only.
int open_instead(Name name, int flags) {
  const bool is_there = exists(name) && !seems_removed(name);
  if (is_there ? (flags & O_EXCL) != 0 : (flags & O_CREAT) == 0) {
    errno = is_there ? EEXIST : ENOENT;
    return -1;
  }
  if (!is_there || (flags & O_TRUNC) != 0 || (flags & O_ACCMODE) == O_WRONLY) {
    return open_stand_in(flags);
  }
  const int original = open_really(name, flags & O_CLOEXEC, 0);
  struct stat facts {};
  if (original < 0 || fstat(original, &facts) != 0 || facts.st_size > kLargestCopy) return original;
  const int copy = open_stand_in(flags);
  sendfile(copy, original, nullptr, static_cast<size_t>(facts.st_size));
  lseek(copy, 0, SEEK_SET);
  close(original);
  return copy;
}

int open_guarded(int folder, const char* path, int flags, mode_t mode) {
  const Name name{folder, path, true};
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY) return open_really(name, flags, mode);
  if (!may_change(name)) return open_instead(name, flags);
  const bool is_new = !exists(name);
  const int file = open_really(name, flags, mode);
  if (file >= 0 && is_new) note_made(name);
  return file;
}

FILE* open_stream(const char* path, const char* mode) {
  static auto* const real = unguarded<FILE*(const char*, const char*)>("fopen64");
  const std::string_view letters = mode;
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  if (has('r') && !has('+')) return real(path, mode);
  const int flags = (has('+') ? O_RDWR : O_WRONLY) | (has('r') ? 0 : O_CREAT) |
                    (has('w') ? O_TRUNC : 0) | (has('a') ? O_APPEND : 0) | (has('x') ? O_EXCL : 0) |
                    (has('e') ? O_CLOEXEC : 0);
  const int file = open_guarded(AT_FDCWD, path, flags, 0666);
  return file < 0 ? nullptr : fdopen(file, mode);
}

/// For a call that fails where its name exists, and so can change nothing that is there.
template <typename... Arguments>
int make_name(Name name, long call, Arguments... arguments) {
  if (seems_removed(name) || (!exists(name) && !may_change(name))) return 0;
  const auto result = static_cast<int>(syscall(call, arguments...));
  if (result == 0) note_made(name);
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl50-cpp,readability-identifier-naming)

#define TRAINMARK_OPEN(name, folder, ...)                                          \
  TRAINMARK_GUARDS(int, name, (__VA_ARGS__, int flags, ...)) {                     \
    va_list rest;                                                                  \
    va_start(rest, flags);                                                         \
    const bool makes = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; \
    const mode_t mode = makes ? va_arg(rest, mode_t) : 0;                          \
    va_end(rest);                                                                  \
    return open_guarded(folder, path, flags, mode);                                \
  }

TRAINMARK_OPEN(open, AT_FDCWD, const char* path)
TRAINMARK_OPEN(open64, AT_FDCWD, const char* path)
TRAINMARK_OPEN(__open_2, AT_FDCWD, const char* path)
TRAINMARK_OPEN(__open64_2, AT_FDCWD, const char* path)
TRAINMARK_OPEN(openat, folder, int folder, const char* path)
TRAINMARK_OPEN(openat64, folder, int folder, const char* path)
TRAINMARK_OPEN(__openat_2, folder, int folder, const char* path)
TRAINMARK_OPEN(__openat64_2, folder, int folder, const char* path)

TRAINMARK_GUARDS(int, creat, (const char* path, mode_t mode)) {
  return open_guarded(AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

TRAINMARK_GUARDS(int, creat64, (const char* path, mode_t mode)) {
  return guarded_creat(path, mode);
}

TRAINMARK_GUARDS(FILE*, fopen, (const char* path, const char* mode)) {
  return open_stream(path, mode);
}

TRAINMARK_GUARDS(FILE*, fopen64, (const char* path, const char* mode)) {
  return open_stream(path, mode);
}

TRAINMARK_GUARDS(int, truncate, (const char* path, off_t size)) {
  return may_change({AT_FDCWD, path, true}) ? static_cast<int>(syscall(SYS_truncate, path, size))
                                            : 0;
}

TRAINMARK_GUARDS(int, truncate64, (const char* path, off_t size)) {
  return guarded_truncate(path, size);
}

TRAINMARK_GUARDS(int, renameat2,
                 (int from_folder, const char* from, int to_folder, const char* to,
                  unsigned flags)) {
  if (!may_change({from_folder, from}) || !may_change({to_folder, to})) return 0;
  const auto result =
      static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
  if (result == 0) list_for_removal({to_folder, to});
  return result;
}

TRAINMARK_GUARDS(int, renameat,
                 (int from_folder, const char* from, int to_folder, const char* to)) {
  return guarded_renameat2(from_folder, from, to_folder, to, 0);
}

TRAINMARK_GUARDS(int, rename, (const char* from, const char* to)) {
  return guarded_renameat(AT_FDCWD, from, AT_FDCWD, to);
}

TRAINMARK_GUARDS(int, unlinkat, (int folder, const char* path, int flags)) {
  if (may_change({folder, path}))
    return static_cast<int>(syscall(SYS_unlinkat, folder, path, flags));
  note_removed({folder, path});
  return 0;
}

TRAINMARK_GUARDS(int, unlink, (const char* path)) { return guarded_unlinkat(AT_FDCWD, path, 0); }

TRAINMARK_GUARDS(int, rmdir, (const char* path)) {
  return guarded_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

TRAINMARK_GUARDS(int, remove, (const char* path)) {
  if (guarded_unlink(path) == 0) return 0;
  return errno == EISDIR ? guarded_rmdir(path) : -1;
}

TRAINMARK_GUARDS(int, mkdirat, (int folder, const char* path, mode_t mode)) {
  return make_name({folder, path}, SYS_mkdirat, folder, path, mode);
}

TRAINMARK_GUARDS(int, mkdir, (const char* path, mode_t mode)) {
  return guarded_mkdirat(AT_FDCWD, path, mode);
}

TRAINMARK_GUARDS(int, symlinkat, (const char* target, int folder, const char* path)) {
  return make_name({folder, path}, SYS_symlinkat, target, folder, path);
}

TRAINMARK_GUARDS(int, symlink, (const char* target, const char* path)) {
  return guarded_symlinkat(target, AT_FDCWD, path);
}

/// A new name does not make the file the script's own.
TRAINMARK_GUARDS(int, linkat,
                 (int from_folder, const char* from, int to_folder, const char* to, int flags)) {
  if (!exists({to_folder, to}) && !may_change({to_folder, to})) return 0;
  const auto result =
      static_cast<int>(syscall(SYS_linkat, from_folder, from, to_folder, to, flags));
  if (result == 0) list_for_removal({to_folder, to});
  return result;
}

TRAINMARK_GUARDS(int, link, (const char* from, const char* to)) {
  return guarded_linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl50-cpp,readability-identifier-naming)

}  // namespace trainmark::guard
