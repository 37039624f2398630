#include "launch/slurm/queued_jobs.h"

#include "base/text.h"
#include "launch/job_record.h"
#include "launch/slurm/ledger.h"
#include "os/lock.h"

namespace trainmark {
namespace {

using namespace slurm;

/// The tickets of the jobs that are not done. If there are any, Slurm's commands reach the run's
/// cluster from now on.
std::vector<Ticket> unfinished_tickets(const RunFolder& folder) {
  const Ledger ledger(folder);
  std::vector<Ticket> tickets = ledger.open_tickets();
  std::erase_if(tickets, [&](const Ticket& ticket) { return folder.job(ticket.job).findings(); });
  if (!tickets.empty()) ledger.enter_cluster();
  return tickets;
}

/// Slurm's ids for the run's jobs that are neither done nor over.
std::vector<std::string> live_ids(const RunFolder& folder) {
  const std::vector<Ticket> tickets = unfinished_tickets(folder);
  std::vector<std::string> ids;
  try {
    const Queue queue(tickets);
    for (const Ticket& ticket : tickets) {
      const Entry* entry = queue.find(ticket);
      if (entry != nullptr && !entry->is_final()) ids.push_back(entry->id);
    }
  } catch (const Unreachable& fault) {
    throw Error(fmt::format("run {} may still have jobs: {}", folder.id(), fault.what()),
                "try again when Slurm answers");
  }
  return ids;
}

}  // namespace

Table slurm_queue_states(const RunFolder& folder) {
  Table table{.columns = {{"Trial"}, {"Slurm job"}, {"State"}, {"Nodes or reason"}}};
  const RunPlan plan = folder.read_plan();
  if (!plan.suite.settings.launcher.is_remote()) return table;
  const Ledger ledger(folder);
  const std::vector<Ticket> tickets = unfinished_tickets(folder);
  std::optional<Queue> queue;
  std::string silence;
  try {
    queue.emplace(tickets);
  } catch (const Unreachable& fault) {
    silence = fault.what();
  }
  auto ticket = tickets.begin();
  for (const Job& job : plan.jobs) {
    if (folder.job(job.id).findings()) continue;
    while (ticket != tickets.end() && ticket->job < job.id) ++ticket;
    std::string name = shown_name(plan.suite.trials[job.trials.front()]);
    if (job.trials.size() > 1) name += fmt::format(" and {} more", job.trials.size() - 1);
    Row row{{name, "", ledger.is_cancelled() ? "CANCELLED" : "not submitted", ""}};
    if (ticket != tickets.end() && ticket->job == job.id) {
      if (!queue) {
        row = {{name, "", "unknown", silence}};
      } else if (const Entry* entry = queue->find(*ticket)) {
        row = {
            {name, entry->id, entry->state, entry->nodes.empty() ? entry->reason : entry->nodes}};
      } else if (!ledger.is_cancelled()) {
        row = {{name, "", "ended", "Slurm no longer lists it"}};
      }
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

bool has_slurm_jobs(const RunFolder& folder) { return !live_ids(folder).empty(); }

size_t cancel_slurm_jobs(const RunFolder& folder) {
  const Ledger ledger(folder);
  ledger.ask_to_cancel();  // First, so that an engine does not submit again what we cancel.
  const std::vector<std::string> ids = live_ids(folder);
  slurm::cancel(ids);

  // An agent says so itself of the attempt that it was running, and an engine of all the rest.
  const std::optional<Descriptor> lock = try_lock(folder.lock_file());
  const RunPlan plan = folder.read_plan();
  for (const Job& job : plan.jobs) {
    if (!lock || !folder.job(job.id).attempt_names().empty()) continue;
    JobRecord(plan.suite, job, folder.job(job.id))
        .record({Outcome::cancelled, {NoticeCode::interrupted, "the run was cancelled"}}, 0);
  }
  return ids.size();
}

}  // namespace trainmark
