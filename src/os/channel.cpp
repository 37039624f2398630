#include "os/channel.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace trainmark {
namespace {

constexpr Bytes kLongestLine = mebibytes(256);

Json parse_message(std::string_view line) {
  try {
    Json message = parse_json(line, "");
    if (message.is_object()) return message;
  } catch (const InputError&) {
    // Reported below, with the line itself.
  }
  throw Error("not a message: " + shorten(printable(line.substr(0, 400)), 80));
}

}  // namespace

void Channel::send(const Json& message, const std::vector<int>& descriptors) {
  std::string line = dump_json(message) + "\n";
  iovec bytes{line.data(), line.size()};
  msghdr header{.msg_iov = &bytes, .msg_iovlen = 1};
  const size_t size = descriptors.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(size));
  if (!descriptors.empty()) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
  }
  const ssize_t sent = sendmsg(fd(), &header, MSG_NOSIGNAL);
  if (sent >= 0) static_cast<void>(write_all(fd(), std::string_view(line).substr(sent)));
}

std::optional<Json> Channel::receive() {
  std::array<char, 65536> buffer;
  size_t end = 0;
  while ((end = pending_.find('\n', searched_)) == std::string::npos) {
    searched_ = pending_.size();
    if (searched_ > kLongestLine.count) throw Error("a message that never ends");
    if (!socket_) return std::nullopt;
    const ssize_t count = recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (count <= 0) socket_.close();
    if (count > 0) pending_.append(buffer.data(), static_cast<size_t>(count));
  }
  const std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  searched_ = 0;
  return parse_message(line);
}

ChannelListener::ChannelListener(const std::string& path)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    throw Error("the path " + path + " is too long for a socket", "set TMPDIR to a shorter one");
  }
  path.copy(address.sun_path, path.size());
  if (bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(fd(), 1) != 0) {
    throw system_failure("cannot listen at " + path);
  }
}

Channel ChannelListener::accept() const {
  return Channel(Descriptor(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC)));
}

}  // namespace trainmark
