#pragma once

#include "workload/placement.h"
#include "workload/torch/worker_client.h"
#include "workload/torch/worker_parent.h"
#include "workload/watch.h"

namespace trainmark {

/// Runs an attempt's requests in worker processes: forked where that is safe, else fresh.
class WorkerSession : public WorkerClient {
 public:
  /// All must outlive it. `variables` are the workload's.
  WorkerSession(const std::string& python, const Properties& variables, const Placement& placement,
                WorkerParent& parent, Watch& watch, bool fresh);

  /// Throws StartAgain.
  void ask(const Json& request, const Listener& listener, Attempt& attempt) override;

  /// The id of the model that the last request failed for, if it was one model's fault.
  [[nodiscard]] const std::string& refused_model() const { return refused_model_; }

 private:
  const std::string& python_;
  const Properties& variables_;
  const Placement& placement_;
  WorkerParent& parent_;
  Watch& watch_;
  bool fresh_;
  std::string refused_model_;
};

}  // namespace trainmark
