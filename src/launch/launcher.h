#pragma once

#include <vector>

#include "agent/event.h"
#include "plan/jobs.h"
#include "store/run_folder.h"
#include "training/inventory.h"

namespace trainmark {

/// Where jobs run. Asynchronous: the engine submits while there is room, then waits for news.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// What a front end must know of the machine and these models to resolve its defaults. Throws
  /// InputError for a model that cannot be had.
  [[nodiscard]] virtual Inventory describe(const std::vector<ModelWorkload>& models) = 0;

  /// Cuts the suite into jobs. A launcher may first add axes of its own to it.
  [[nodiscard]] virtual std::vector<Job> divide(Suite& suite) = 0;

  /// Called once before a new run is stored, and may refuse it by throwing InputError. For a dry
  /// run it only shows, on standard error, what it would do.
  virtual void review(const RunPlan& plan, bool dry_run) = 0;

  /// Called once, before any job is submitted. Both outlive the calls below.
  virtual void open(const RunFolder& folder, const RunPlan& plan) = 0;

  /// How many more jobs it can take now.
  [[nodiscard]] virtual size_t free_slots() const = 0;

  /// Takes a job that is not done. After a resume it may be running already.
  virtual void submit(const Job& job) = 0;

  /// Waits for news, for at most about a second, or until a signal. Each submitted job ends with
  /// one event of kind `ended`.
  [[nodiscard]] virtual std::vector<Event> wait() = 0;

  /// The engine is leaving early. Ends what must not outlive it, and says what goes on.
  virtual void cancel() = 0;
};

}  // namespace trainmark
