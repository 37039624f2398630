#pragma once

#include <list>

#include "agent/event.h"
#include "launch/job_record.h"
#include "launch/slurm/submitter.h"
#include "plan/early_stop.h"

namespace trainmark::slurm {

/// Sees a run's jobs through the queue. The job folders say what is done; Slurm is asked only
/// whether more can come. While Slurm does not answer, every job keeps the state that it had.
class Dispatcher {
 public:
  /// Takes over what earlier engines submitted. All three must outlive it.
  Dispatcher(const RunFolder& folder, const RunPlan& plan, const Options& options);

  void add(const Job& job);

  /// Reads the folders, polls if that is due, and submits what there is room for.
  [[nodiscard]] std::vector<Event> step();

  /// Nothing is left to do until a job changes its state.
  [[nodiscard]] bool is_at_rest() const;
  [[nodiscard]] bool is_in_touch() const { return in_touch_; }

  [[nodiscard]] std::vector<size_t> open_jobs() const;
  [[nodiscard]] size_t unsubmitted() const { return submitter_.size(); }

 private:
  struct OpenJob {
    JobRecord record;
    int64_t retries = 0;
  };

  struct Allocation {
    Ticket ticket;
    bool inherited = false;  ///< From an earlier engine, and not yet seen alive by this one.
    std::optional<Entry> entry;
    std::optional<Stopwatch> over;        ///< Since Slurm has had it as final, or not at all.
    std::optional<Stopwatch> stuck;       ///< Since it has had a hopeless reason.
    std::optional<JobEnd> cancelled_for;  ///< Why we cancel it.
  };

  void notice(const std::string& line);
  void report_news(size_t job);
  void end(size_t job, const std::string& why = {});
  void read_folders();
  void poll();
  bool observe(Allocation& allocation, const Entry* entry);
  void show_states();
  bool try_to_settle(const Allocation& allocation);
  void settle(const Allocation& allocation, const JobEnd& ending);
  void close_with(size_t job, const JobEnd& ending);
  void stop(const JobEnd& ending, bool running_too);
  void submit_more();

  const RunFolder& folder_;
  const RunPlan& plan_;
  const Options& options_;
  Ledger ledger_;
  Submitter submitter_;
  EarlyStop early_stop_;
  Seconds file_delay_;
  std::map<size_t, OpenJob> jobs_;
  std::list<Allocation> allocations_;
  std::set<size_t> inherited_jobs_;
  Backoff poll_wait_{Seconds(1), Seconds(30)};
  bool in_touch_ = true;
  bool cancelling_ = false;
  bool stopping_early_ = false;
  std::set<std::string> noticed_;
  std::vector<Event> events_;
};

}  // namespace trainmark::slurm
