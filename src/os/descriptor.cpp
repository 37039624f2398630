#include "os/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>

#include "base/error.h"
#include "os/signals.h"

namespace trainmark {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  if (this != &other) {
    close();
    fd_ = std::exchange(other.fd_, -1);
  }
  return *this;
}

bool Descriptor::close() {
  return fd_ < 0 || ::close(std::exchange(fd_, -1)) == 0 || errno == EINTR;
}

Ends make_pipe() {
  std::array<int, 2> fds{};
  if (pipe2(fds.data(), O_CLOEXEC) != 0) throw system_failure("cannot make a pipe");
  fcntl(fds[0], F_SETFL, O_NONBLOCK);
  return {Descriptor(fds[0]), Descriptor(fds[1])};
}

Ends make_socket_pair() {
  std::array<int, 2> fds{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data()) != 0) {
    throw system_failure("cannot make a socket");
  }
  return {Descriptor(fds[0]), Descriptor(fds[1])};
}

std::optional<std::string_view> read_some(int fd, std::span<char> buffer) {
  const ssize_t count = read(fd, buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  return std::string_view(buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool has_room(int fd) {
  pollfd writable{fd, POLLOUT, 0};
  return poll(&writable, 1, 0) > 0;
}

std::vector<bool> wait_readable(const std::vector<int>& fds, std::optional<Seconds> timeout) {
  std::vector<pollfd> polled;
  polled.reserve(fds.size() + 1);
  for (const int fd : fds) polled.push_back({fd, POLLIN, 0});
  polled.push_back({signal_descriptor(), POLLIN, 0});
  const double milliseconds = timeout ? std::clamp(std::ceil(timeout->count() * 1e3), 0., 1e9) : -1;
  poll(polled.data(), polled.size(), static_cast<int>(milliseconds));
  if (polled.back().revents != 0) {
    std::array<char, 256> noted{};
    static_cast<void>(read_some(signal_descriptor(), noted));
  }
  std::vector<bool> readable(fds.size());
  for (size_t i = 0; i < fds.size(); ++i) readable[i] = polled[i].revents != 0;
  return readable;
}

}  // namespace trainmark
