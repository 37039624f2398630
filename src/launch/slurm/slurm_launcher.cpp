#include "launch/slurm/slurm_launcher.h"

#include "base/text.h"
#include "launch/job_record.h"
#include "launch/slurm/dispatcher.h"
#include "launch/slurm/remote_inventory.h"
#include "launch/slurm/review.h"
#include "os/lock.h"
#include "os/signals.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

using namespace slurm;

Options merged(Properties stored, const Properties& this_invocation) {
  stored.merge(this_invocation);
  return read_options(stored);
}

void require_slurm() {
  if (find_program("sbatch")) return;
  throw InputError("--slurm: there is no sbatch on PATH",
                   "run this on the cluster's login node; --dry-run shows the scripts anywhere");
}

/// How another command names this run, from any folder.
std::string reference_to(const RunFolder& folder) {
  const Path store = std::filesystem::absolute(folder.path()).parent_path().parent_path();
  const Path usual = variable("TRAINMARK_STORE").value_or(".trainmark");
  std::error_code ignored;
  const bool is_usual = std::filesystem::equivalent(store, usual, ignored);
  return folder.id() + (is_usual ? "" : " --store " + shell_quote(store.string()));
}

/// Slurm's ids for the run's jobs that are neither done nor over.
std::vector<std::string> live_ids(const RunFolder& folder) {
  std::vector<Ticket> tickets = Ledger(folder).open_tickets();
  std::erase_if(tickets, [&](const Ticket& ticket) { return folder.job(ticket.job).findings(); });
  std::vector<std::string> ids;
  if (!tickets.empty()) Ledger(folder).enter_cluster();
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

class SlurmLauncher : public Launcher {
 public:
  SlurmLauncher(const Settings& settings, const Properties& this_invocation)
      : settings_(settings), options_(merged(settings.launcher.options, this_invocation)) {}

  Inventory describe(const std::vector<ModelWorkload>& models) override {
    return remote_inventory(settings_, options_, site(), models);
  }

  std::vector<Job> divide(Suite& suite) override { return slurm::divide(suite, options_, site()); }

  void review(const RunPlan& plan, bool dry_run) override {
    if (!dry_run) require_slurm();
    // A job's id means something only within its cluster.
    if (const std::string named = variable("SLURM_CLUSTERS").value_or("");
        contains(named, ",") || named == "all") {
      throw InputError("$SLURM_CLUSTERS names several clusters, and a run needs one",
                       "set it to one of them");
    }
    if (silence_ && !dry_run) throw InputError("Slurm does not answer: " + *silence_);
    if (silence_) warn("Slurm does not answer, so the cluster's limits are not known");
    slurm::review(plan, options_, site(), dry_run);
  }

  void open(const RunFolder& folder, const RunPlan& plan) override {
    require_slurm();
    reference_ = reference_to(folder);
    dispatcher_.emplace(folder, plan, options_);
  }

  /// It takes all, so that they can share arrays, and holds back what Slurm may not have yet.
  [[nodiscard]] size_t free_slots() const override { return SIZE_MAX; }

  void submit(const Job& job) override { dispatcher_->add(job); }

  std::vector<Event> wait() override {
    // Slurm's commands wake us as they end, which is no reason to look again.
    while (since_step_ && since_step_->elapsed() < Seconds(1)) {
      if (interruption() != 0) return {};
      wait_readable({}, Seconds(1) - since_step_->elapsed());
    }
    std::vector<Event> events = dispatcher_->step();
    since_step_.emplace();
    if (options_.detach && (dispatcher_->is_at_rest() || !dispatcher_->is_in_touch())) {
      detach(events);
    }
    return events;
  }

  void cancel() override {
    if (!dispatcher_->open_jobs().empty()) say(what_goes_on());
  }

 private:
  const Site& site() {
    if (site_) return *site_;
    try {
      return site_.emplace(read_site(options_));
    } catch (const Unreachable& fault) {
      silence_ = fault.what();
      return site_.emplace();
    }
  }

  [[nodiscard]] std::string what_goes_on() const {
    const size_t later = dispatcher_->unsubmitted();
    return fmt::format(
        "{0} still queued or running{1}: `trainmark resume {2}` {3}, `trainmark show {2}` gives "
        "their states, and `trainmark cancel {2}` cancels them",
        plural(dispatcher_->open_jobs().size() - later, "Slurm job"),
        later > 0 ? fmt::format(", and {} not yet submitted", later) : "", reference_,
        later > 0 ? "submits the rest" : "collects them");
  }

  void detach(std::vector<Event>& events) const {
    const std::vector<size_t> jobs = dispatcher_->open_jobs();
    if (!jobs.empty()) events.push_back({.kind = Event::Kind::notice, .text = what_goes_on()});
    for (const size_t job : jobs) {
      const bool tell = job == jobs.front() && !dispatcher_->is_in_touch();
      events.push_back({Event::Kind::ended, job, tell ? "its state is unknown" : ""});
    }
  }

  Settings settings_;
  Options options_;
  std::optional<Site> site_;
  std::optional<std::string> silence_;  ///< Why the site is not known.
  std::string reference_;
  std::optional<Dispatcher> dispatcher_;
  std::optional<Stopwatch> since_step_;
};

}  // namespace

std::unique_ptr<Launcher> make_slurm_launcher(const Settings& settings,
                                              const Properties& this_invocation) {
  return std::make_unique<SlurmLauncher>(settings, this_invocation);
}

Table slurm_queue_states(const RunFolder& folder) {
  Table table{.columns = {{"Trial"}, {"Slurm job"}, {"State"}, {"Nodes or reason"}}};
  const RunPlan plan = folder.read_plan();
  if (!plan.suite.settings.launcher.is_remote()) return table;
  const Ledger ledger(folder);
  std::vector<Ticket> tickets = ledger.open_tickets();
  std::erase_if(tickets, [&](const Ticket& ticket) { return folder.job(ticket.job).findings(); });
  if (!tickets.empty()) ledger.enter_cluster();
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
