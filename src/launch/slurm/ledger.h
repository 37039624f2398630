#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "launch/slurm/client.h"
#include "store/run_folder.h"

namespace trainmark::slurm {

/// One of our jobs in the hands of Slurm.
struct Ticket {
  std::string name;  ///< Of the submission, which no other has.
  size_t index = 0;  ///< In the submission's array.
  size_t job = 0;
  size_t earlier_attempts = 0;  ///< Attempt folders that the job had before.
  uid_t user = 0;
  double submitted = 0;   ///< Seconds since 1970.
  bool accepted = false;  ///< False while it is not known whether Slurm got it.
};

/// What has been submitted, in RUN/slurm/ledger.jsonl. A submission is written down before it is
/// made, so that after a kill it can be looked for and is not made twice. Only the run's owner
/// writes.
class Ledger {
 public:
  explicit Ledger(const RunFolder& run)
      : folder_(std::filesystem::absolute(run.path() / "slurm")) {}

  /// Holds the scripts and Slurm's logs too.
  [[nodiscard]] const Path& folder() const { return folder_; }
  [[nodiscard]] Path log_of(const Ticket& ticket) const;

  /// Those that have not been closed, by job.
  [[nodiscard]] std::vector<Ticket> open_tickets() const;

  /// The tickets of one submission, in array order. Returns once they are on disk.
  void intend(const std::vector<Ticket>& tickets) const;
  void accept(const std::string& name, const std::string& id) const;
  /// The submission was refused.
  void withdraw(const std::string& name) const;
  /// The ticket's end has been dealt with.
  void close(const Ticket& ticket) const;

  /// A run stays on the cluster that it began on. Notes which that is, or enters it if that is
  /// known.
  void note_cluster() const;
  /// Sets $SLURM_CLUSTERS so that Slurm's commands reach that cluster.
  void enter_cluster() const;

  /// How `cancel` tells an engine on any login node to stop. Anyone may ask.
  void ask_to_cancel() const;
  void forget_cancelling() const;
  [[nodiscard]] bool is_cancelled() const;

 private:
  void append(const Json& record, bool durable) const;

  Path folder_;
};

/// What Slurm says of some tickets at one moment.
class Queue {
 public:
  /// One call of squeue for them all. Throws Unreachable.
  explicit Queue(const std::vector<Ticket>& tickets);

  /// Null if Slurm does not know it, or no longer.
  [[nodiscard]] const Entry* find(const Ticket& ticket) const;

 private:
  std::map<std::pair<std::string, size_t>, Entry> entries_;
};

}  // namespace trainmark::slurm
