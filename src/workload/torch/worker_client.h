#pragma once

#include <functional>

#include "base/json_fwd.h"
#include "core/attempt.h"
#include "core/suite.h"

namespace trainmark {

/// Talks to the worker for one attempt. See docs/worker-protocol.md.
class WorkerClient {
 public:
  /// Takes an event, and returns the answer to send or null.
  using Listener = std::function<Json(const Json& event)>;

  virtual ~WorkerClient() = default;

  /// Runs one request in a new worker process, and hands each event but `done` and `error` to the
  /// listener. Sets the attempt's outcome to `ok`, or to the failure with its cause and hint.
  virtual void ask(const Json& request, const Listener& listener, Attempt& attempt) = 0;
};

/// A request with its protocol and op.
[[nodiscard]] Json new_request(const char* op);

/// The request for this trial with the given op: its protocol, model, device, limit and trial.
/// A batch of "auto" is sent as null.
[[nodiscard]] Json trial_request(const char* op, const Suite& suite, const Trial& trial);

/// The warnings that the worker sent with an event.
[[nodiscard]] Notices warnings_in(const Json& event);

}  // namespace trainmark
