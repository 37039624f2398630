#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "os/descriptor.h"

namespace trainmark {

/// JSON objects, one a line, over a Unix stream socket.
class Channel {
 public:
  Channel() = default;
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// To wait on; negative once the other side has closed.
  [[nodiscard]] int fd() const { return socket_.get(); }

  /// With copies of the descriptors. A side that has gone shows when receiving, not here.
  void send(const Json& message, const std::vector<int>& descriptors = {});

  /// The next message that has come. Never blocks. Throws Error for a line that is no message.
  [[nodiscard]] std::optional<Json> receive();

 private:
  Descriptor socket_;
  std::string pending_;
  size_t searched_ = 0;
};

/// A socket at a path, for a process that is not our child.
class ChannelListener {
 public:
  explicit ChannelListener(const std::string& path);

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] Channel accept() const;

 private:
  Descriptor socket_;
};

}  // namespace trainmark
