#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.h"

namespace trainmark {

/// Owns a file descriptor. All of ours are closed on exec.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor() { close(); }

  /// False, with errno set, if a write turns out to have failed, as it can over NFS.
  bool close();
  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Two connected ends: one to keep and one to hand to a child.
struct Ends {
  Descriptor ours;
  Descriptor theirs;
};

/// We read, without blocking; they write.
[[nodiscard]] Ends make_pipe();
[[nodiscard]] Ends make_socket_pair();

/// Reads what is there: nothing if it would block, an empty view at the end.
[[nodiscard]] std::optional<std::string_view> read_some(int fd, std::span<char> buffer);

/// False, with errno set, if not all could be written.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

/// Whether PIPE_BUF bytes can be written without waiting for a reader.
[[nodiscard]] bool has_room(int fd);

/// Sleeps until a descriptor can be read, a watched signal comes or the time is up, and says which
/// can be read. Negative descriptors are passed over.
std::vector<bool> wait_readable(const std::vector<int>& fds, std::optional<Seconds> timeout);

}  // namespace trainmark
