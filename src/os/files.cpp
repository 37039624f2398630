#include "os/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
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

Descriptor create_file(const Path& path) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) throw system_failure("cannot write " + path.string());
  return file;
}

void write_file(const Path& path, std::string_view content) {
  if (!write_all(create_file(path).get(), content)) {
    throw system_failure("cannot write " + path.string());
  }
}

void write_file_atomically(const Path& path, std::string_view content, bool durable) {
  const Path draft = fmt::format("{}.{}.tmp", path.string(), getpid());
  Descriptor file = create_file(draft);
  const bool written = write_all(file.get(), content) && (!durable || fdatasync(file.get()) == 0);
  if (written) file.close();  // A network file system shows other hosts the data only now.
  if (!written || rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    throw system_failure("cannot write " + path.string());
  }
}

void make_folder(const Path& path) {
  std::error_code fault;
  std::filesystem::create_directories(path, fault);
  errno = fault.value();
  if (fault) throw system_failure("cannot make the folder " + path.string());
}

std::vector<std::string> list_folder(const Path& path) {
  std::vector<std::string> names;
  std::error_code fault;
  for (std::filesystem::directory_iterator entry(path, fault), end; !fault && entry != end;
       entry.increment(fault)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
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

std::optional<Descriptor> try_lock(const Path& path) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) throw system_failure("cannot lock " + path.string());
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return std::nullopt;
  return file;
}

}  // namespace trainmark
