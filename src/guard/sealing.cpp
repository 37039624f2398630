// What the seal closes besides new files: the network, and all that is open already.

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <optional>
#include <vector>

#include "guard/interpose.h"
#include "guard/policy.h"

namespace trainmark::guard {
namespace {

/// Nothing for an address that is not the internet's. IPv6 keeps its port in the same place.
std::optional<int> port_of(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) {
    return std::nullopt;
  }
  return ntohs(reinterpret_cast<const sockaddr_in*>(address)->sin_port);
}

std::optional<int> port_at(int socket, int (*end)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage room{};
  socklen_t size = sizeof room;
  auto* address = reinterpret_cast<sockaddr*>(&room);
  return end(socket, address, &size) == 0 ? port_of(address) : std::nullopt;
}

std::vector<int> open_descriptors() {
  std::vector<int> all;
  if (DIR* folder = opendir("/proc/self/fd")) {
    while (const dirent* entry = readdir(folder)) {
      all.push_back(static_cast<int>(std::strtol(entry->d_name, nullptr, 10)));
    }
    closedir(folder);
  }
  return all;
}

void cut_off(int descriptor) {
  if (const auto peer = port_at(descriptor, getpeername)) {
    const int ours = port_at(descriptor, getsockname).value_or(0);
    if (!is_own_port(*peer) && !is_own_port(ours)) shutdown(descriptor, SHUT_RDWR);
    return;
  }
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0 || facts.st_nlink == 0) return;
  const std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_WRONLY) return;
  if (may_change({AT_FDCWD, path.c_str(), true})) return;
  const int stand_in = open_stand_in(O_CLOEXEC);
  dup3(stand_in, descriptor, O_CLOEXEC);
  close(stand_in);
}

}  // namespace

TRAINMARK_GUARDS(int, listen, (int socket, int backlog)) {
  const auto result = static_cast<int>(syscall(SYS_listen, socket, backlog));
  if (const auto port = result == 0 ? port_at(socket, getsockname) : std::nullopt) {
    note_listening(*port);
  }
  return result;
}

TRAINMARK_GUARDS(int, connect, (int socket, const sockaddr* address, socklen_t size)) {
  static auto* const real = unguarded<int(int, const sockaddr*, socklen_t)>("connect");
  const auto port = port_of(address);
  if (!port || !is_sealed() || is_own_port(*port)) return real(socket, address, size);
  errno = ENETUNREACH;
  return -1;
}

/// The observer calls this, in emulated/library.py.
TRAINMARK_GUARDS(void, trainmark_guard_seal, ()) {
  seal();
  for (const int descriptor : open_descriptors()) {
    if (descriptor > STDERR_FILENO) cut_off(descriptor);
  }
}

}  // namespace trainmark::guard
