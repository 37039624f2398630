#pragma once

#include "workload/torch/worker_client.h"
#include "workload/torch/worker_parent.h"
#include "workload/watch.h"

namespace trainmark {

/// Runs an attempt's requests in worker processes: forked where that is safe, else fresh.
class WorkerSession : public WorkerClient {
 public:
  /// All must outlive it. `variables` are the workload's.
  WorkerSession(const Settings& settings, const Properties& variables, WorkerParent& parent,
                Watch& watch, bool fresh);

  /// Throws ParentLost.
  void ask(const Json& request, const Listener& listener, Attempt& attempt) override;

 private:
  const Settings& settings_;
  const Properties& variables_;
  WorkerParent& parent_;
  Watch& watch_;
  bool fresh_;
};

}  // namespace trainmark
