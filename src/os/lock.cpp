#include "os/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/text.h"
#include "os/signals.h"

namespace trainmark {
namespace {

// Without flock, whoever wants a file appends a claim to it: "HOST PID DESCRIPTOR". A claim holds
// while that descriptor is open on the file, and the first that holds has the lock.

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::optional<std::string> first_live_claim(const Path& path, std::string_view claims,
                                            std::string_view except = {}) {
  for (const std::string& claim : split_list(claims, '\n')) {
    const std::vector<std::string> words = split(claim, ' ');
    if (claim == except || words.size() != 3 || words[0] != host_name()) continue;
    std::error_code ignored;
    if (std::filesystem::equivalent(Path("/proc") / words[1] / "fd" / words[2], path, ignored)) {
      return claim;
    }
  }
  return std::nullopt;
}

bool try_to_claim(const Path& path, const Descriptor& file) {
  const std::string own = fmt::format("{} {} {}", host_name(), getpid(), file.get());
  const std::string before = try_read_file(path).value_or("");
  if (first_live_claim(path, before, own)) return false;
  if (!write_all(file.get(), own + "\n")) return true;  // A full disk must not keep out `remove`.
  const std::string since = try_read_file(path).value_or("").erase(0, before.size());
  return first_live_claim(path, since).value_or(own) == own;
}

}  // namespace

std::optional<Descriptor> try_lock(const Path& path) {
  Descriptor file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file) throw system_failure("cannot lock " + path.string());
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK || !try_to_claim(path, file)) return std::nullopt;
  return file;
}

Descriptor wait_for_lock(const Path& path) {
  while (true) {
    if (auto lock = try_lock(path)) return std::move(*lock);
    wait_readable({}, Seconds(0.02));
    throw_if_interrupted();
  }
}

std::optional<pid_t> lock_holder(const Path& path) {
  for (const std::string& line : split_list(try_read_file("/proc/locks").value_or(""), '\n')) {
    // "1: FLOCK ADVISORY WRITE 4242 fd:01:1234 0 EOF". Not every file system gives the same device
    // number here as to stat, so the process's descriptors decide.
    const std::vector<std::string> words = split_list(line, ' ');
    if (words.size() < 5 || words[1] != "FLOCK") continue;
    const Path process = Path("/proc") / words[4];
    for (const std::string& fd : list_folder(process / "fd")) {
      std::error_code ignored;
      if (std::filesystem::equivalent(process / "fd" / fd, path, ignored) &&
          contains(try_read_file(process / "fdinfo" / fd).value_or(""), "FLOCK")) {
        return parse_integer(words[4]);
      }
    }
  }
  const auto claim = first_live_claim(path, try_read_file(path).value_or(""));
  return claim ? parse_integer(split(*claim, ' ')[1]) : std::nullopt;
}

}  // namespace trainmark
