#include "os/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "base/decoder.h"
#include "base/error.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// Stops once more than `limit` bytes are read. Nothing, with errno set, on failure.
std::optional<std::string> read_up_to(const Path& path, uint64_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 65536> buffer;
  while (content.size() <= limit) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) content.append(buffer.data(), static_cast<size_t>(count));
  }
  return content;
}

bool says_absent() { return errno == ENOENT || errno == ENOTDIR; }

std::vector<std::string> names_in(const Path& path, std::error_code& fault) {
  std::vector<std::string> names;
  for (std::filesystem::directory_iterator entry(path, fault), end; !fault && entry != end;
       entry.increment(fault)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

/// Writes a draft beside the file, and renames it. False, with errno set, on failure.
bool try_to_replace(const Path& path, std::string_view content, bool durable,
                    std::optional<mode_t> mode = std::nullopt) {
  const Path draft = fmt::format("{}.{}.tmp", path.string(), getpid());
  Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) return false;
  if (mode) fchmod(file.get(), *mode);
  // A network file system shows other hosts the data, and us its errors, only at the close.
  if (write_all(file.get(), content) && (!durable || fdatasync(file.get()) == 0) && file.close() &&
      rename(draft.c_str(), path.c_str()) == 0) {
    if (durable) flush_folder(path.parent_path());
    return true;
  }
  const int cause = errno;
  file.close();
  unlink(draft.c_str());
  errno = cause;
  return false;
}

}  // namespace

std::string read_text_file(const Path& path, Bytes limit) {
  const auto too_large = [&] {
    return InputError(fmt::format("{} is larger than the limit of {}", path.string(),
                                  format_bytes(limit.value())));
  };
  std::error_code no_size;  // A pipe's is known only once it is read.
  const uint64_t size = std::filesystem::file_size(path, no_size);
  if (!no_size && size > limit.count) throw too_large();
  const auto bytes = read_up_to(path, limit.count);
  if (!bytes) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  }
  if (bytes->size() > limit.count) throw too_large();
  return decode_text(*bytes);
}

std::optional<std::string> try_read_file(const Path& path) {
  return read_up_to(path, std::numeric_limits<uint64_t>::max());
}

std::optional<std::string> read_if_present(const Path& path) {
  auto content = try_read_file(path);
  if (!content && !says_absent()) throw system_failure("cannot read " + path.string());
  return content;
}

bool is_absent(const Path& path) { return access(path.c_str(), F_OK) != 0 && says_absent(); }

Descriptor create_file(const Path& path) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) throw system_failure("cannot write " + path.string());
  return file;
}

void write_file(const Path& path, std::string_view content) {
  std::error_code ignored;
  // /dev/stdout is a link to what the shell has opened.
  const bool is_system = path.string().starts_with("/dev/") || path.string().starts_with("/proc/");
  const bool follows = !is_system && std::filesystem::is_symlink(path, ignored);
  const Path target = follows ? std::filesystem::weakly_canonical(path, ignored) : path;
  struct stat old {};
  if (lstat(target.c_str(), &old) != 0) return write_file_atomically(path, content, false);
  if (S_ISREG(old.st_mode) && old.st_nlink == 1 && old.st_uid == geteuid() &&
      access(target.c_str(), W_OK) == 0) {
    if (try_to_replace(target, content, true, old.st_mode)) return;
    // The folder is not ours to write, or the file is mounted into a container.
    if (errno != EACCES && errno != EBUSY && errno != EROFS) {
      throw system_failure("cannot write " + path.string());
    }
  }
  Descriptor file = create_file(path);
  if (!write_all(file.get(), content) || !file.close()) {
    throw system_failure("cannot write " + path.string());
  }
}

void write_file_atomically(const Path& path, std::string_view content, bool durable) {
  if (!try_to_replace(path, content, durable))
    throw system_failure("cannot write " + path.string());
}

void flush_folder(const Path& path) {
  const Descriptor folder(open(path.empty() ? "." : path.c_str(), O_RDONLY | O_CLOEXEC));
  fsync(folder.get());  // Some file systems refuse it, and have no other way.
}

void remove_tree(const Path& path) {
  std::error_code fault;
  if (std::filesystem::is_directory(std::filesystem::symlink_status(path, fault))) {
    std::filesystem::permissions(path, std::filesystem::perms::owner_all,
                                 std::filesystem::perm_options::add, fault);
    for (const std::string& name : list_folder(path)) remove_tree(path / name);
  }
  if (std::remove(path.c_str()) != 0 && errno != ENOENT) {
    throw system_failure("cannot remove " + path.string());
  }
}

void make_folder(const Path& path) {
  std::error_code fault;
  std::filesystem::create_directories(path, fault);
  errno = fault.value();
  if (fault) throw system_failure("cannot make the folder " + path.string());
}

std::vector<std::string> list_folder(const Path& path) {
  std::error_code ignored;
  return names_in(path, ignored);
}

std::vector<std::string> list_if_present(const Path& path) {
  std::error_code fault;
  std::vector<std::string> names = names_in(path, fault);
  errno = fault.value();
  if (fault && !says_absent()) throw system_failure("cannot read " + path.string());
  return names;
}

TemporaryFolder::TemporaryFolder() {
  std::error_code fault;
  const Path parent = std::filesystem::temp_directory_path(fault);
  std::string name = (fault ? Path("/tmp") : parent) / "trainmark-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw system_failure("cannot make the folder " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace trainmark
