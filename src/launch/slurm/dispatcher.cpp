#include "launch/slurm/dispatcher.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/text.h"
#include "launch/slurm/job_state.h"
#include "os/signals.h"
#include "plan/jobs.h"

namespace trainmark::slurm {
namespace {

/// How long NFS may remember that a file does not exist.
constexpr Seconds kNetworkDelay{60};
/// By then a controller that answers has dealt with a submission whose answer was lost.
constexpr Seconds kSubmissionDelay{10};
/// Some hopeless reasons show for a moment while a controller starts.
constexpr Seconds kStuckDelay{3};
/// Jobs at the head of the queue may start and end between two polls, so their folders are read.
constexpr size_t kHeadOfQueue = 32;

Seconds usual_file_delay(const Path& folder) {
  struct statfs system {};
  statfs(folder.c_str(), &system);
  // Old kernels' headers lack these.
  constexpr int64_t kXfs = 0x58465342;
  constexpr int64_t kOverlay = 0x794C7630;
  constexpr int64_t kLocal[] = {EXT4_SUPER_MAGIC, kXfs, BTRFS_SUPER_MAGIC, TMPFS_MAGIC, kOverlay};
  return std::ranges::count(kLocal, system.f_type) > 0 ? Seconds(2) : kNetworkDelay;
}

}  // namespace

Dispatcher::Dispatcher(const RunFolder& folder, const RunPlan& plan, const Options& options)
    : folder_(folder),
      plan_(plan),
      options_(options),
      ledger_(folder),
      submitter_(folder, plan, options),
      early_stop_(plan.suite),
      file_delay_(options.file_delay.value_or(usual_file_delay(folder.path()))) {
  ledger_.forget_cancelling();
  ledger_.note_cluster();
  for (const Ticket& ticket : ledger_.open_tickets()) {
    allocations_.push_back({.ticket = ticket, .inherited = true});
    inherited_jobs_.insert(ticket.job);
  }
}

void Dispatcher::add(const Job& job) {
  const OpenJob open{{plan_.suite, job, folder_.job(job.id)}};
  JobRecord& record = jobs_.emplace(job.id, open).first->second.record;
  if (inherited_jobs_.contains(job.id)) return;
  record.try_to_conclude() ? end(job.id) : submitter_.add(job.id);
}

std::vector<Event> Dispatcher::step() {
  if (!cancelling_ && ledger_.is_cancelled()) {
    cancelling_ = true;
    stop({Outcome::cancelled, {NoticeCode::interrupted, "the run was cancelled"}}, true);
  }
  read_folders();
  if (!stopping_early_ && !cancelling_ && early_stop_.reason()) {
    stopping_early_ = true;
    stop({Outcome::skipped, *early_stop_.reason()}, false);
  }
  try {
    if (poll_wait_.is_over()) poll();
    allocations_.remove_if([&](const Allocation& one) { return one.over && try_to_settle(one); });
    if (in_touch_) submit_more();
  } catch (const Unreachable& fault) {
    if (std::exchange(in_touch_, false)) {
      notice(fmt::format("Slurm does not answer ({}); the jobs' states are unknown until it does",
                         fault.what()));
    }
    poll_wait_.lengthen();
  }
  return std::exchange(events_, {});
}

bool Dispatcher::is_at_rest() const {
  return std::ranges::all_of(allocations_, [](const Allocation& allocation) {
    return allocation.ticket.accepted && !allocation.inherited && !allocation.over;
  });
}

std::vector<size_t> Dispatcher::open_jobs() const {
  std::vector<size_t> ids;
  ids.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) ids.push_back(id);
  return ids;
}

void Dispatcher::notice(const std::string& line) {
  events_.push_back({.kind = Event::Kind::notice, .text = line});
}

void Dispatcher::report_news(size_t job) {
  for (Attempt& attempt : jobs_.at(job).record.news()) {
    if (attempt.action == Action::measure) early_stop_.observe(attempt);
    const size_t expected = expected_attempts(plan_.suite, plan_.jobs[job]);
    const size_t remaining = expected - std::min(expected, jobs_.at(job).record.attempt_count());
    events_.push_back({Event::Kind::finished, job, "", std::move(attempt), remaining});
  }
}

void Dispatcher::end(size_t job, const std::string& why) {
  report_news(job);
  jobs_.erase(job);
  events_.push_back({Event::Kind::ended, job, why});
}

void Dispatcher::read_folders() {
  size_t waiting = 0;
  for (const Allocation& allocation : allocations_) {
    const size_t job = allocation.ticket.job;
    const bool waits =
        !allocation.over && (!allocation.entry || allocation.entry->state == "PENDING");
    if (!jobs_.contains(job) || (waits && ++waiting > kHeadOfQueue)) continue;
    report_news(job);
    if (!jobs_.at(job).record.is_complete()) continue;
    ledger_.close(allocation.ticket);
    end(job);
    if (in_touch_ && submitter_.size() > 0) poll_wait_.restart({});  // Another job can go in.
  }
}

void Dispatcher::poll() {
  std::vector<Ticket> tickets;
  for (const Allocation& allocation : allocations_) tickets.push_back(allocation.ticket);
  const Stopwatch clock;
  const Queue queue(tickets);
  const Seconds cost = clock.elapsed();
  if (!std::exchange(in_touch_, true) && !tickets.empty()) notice("Slurm answers again");

  bool lively = false;
  std::vector<std::string> doomed;
  for (Allocation& allocation : allocations_) {
    const Entry* entry = queue.find(allocation.ticket);
    lively = observe(allocation, entry) || lively;
    if (entry != nullptr && allocation.cancelled_for && !allocation.over)
      doomed.push_back(entry->id);
  }
  cancel(doomed);
  show_states();
  // A controller that is slow to answer is asked less often.
  const Seconds least = std::clamp(10 * cost, Seconds(1), Seconds(30));
  lively || !doomed.empty() ? poll_wait_.restart(least) : poll_wait_.lengthen();
}

/// True if something has changed, or is about to.
bool Dispatcher::observe(Allocation& allocation, const Entry* entry) {
  Ticket& ticket = allocation.ticket;
  if (entry == nullptr) {
    const bool may_yet_come =
        !ticket.accepted && unix_now() - ticket.submitted < kSubmissionDelay.count();
    if (!may_yet_come && !allocation.over) {
      allocation.over.emplace();
      allocation.entry.reset();
    }
    return true;
  }
  if (!std::exchange(ticket.accepted, true)) ledger_.accept(ticket.name, entry->id);
  const std::optional<Entry> before = std::exchange(allocation.entry, *entry);
  if (entry->is_final()) {
    if (!allocation.over) allocation.over.emplace();
    return true;
  }
  allocation.over.reset();  // Slurm can requeue a job that had ended.
  allocation.inherited = false;
  if (before && entry->restarts > before->restarts) {
    notice(fmt::format("Slurm job {} was requeued; its unfinished attempt will start again",
                       entry->id));
  }
  if (entry->state == "PENDING" && !is_ordinary_wait(entry->reason) &&
      noticed_.insert(entry->reason).second) {
    notice(fmt::format("Slurm job {} is pending: {}", entry->id, entry->reason));
  }
  const std::optional<JobEnd> hopeless = end_of_pending(*entry);
  if (!hopeless) {
    allocation.stuck.reset();
  } else if (!allocation.stuck) {
    allocation.stuck.emplace();
  } else if (allocation.stuck->elapsed() > kStuckDelay && !allocation.cancelled_for) {
    allocation.cancelled_for = hopeless;
  }
  return hopeless || !before || before->state != entry->state;
}

void Dispatcher::show_states() {
  std::map<std::string, size_t> counts;
  for (const Allocation& allocation : allocations_) {
    if (allocation.entry && !allocation.over) ++counts[lowercase(allocation.entry->state)];
  }
  if (submitter_.size() > 0) counts["not yet submitted"] = submitter_.size();
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts) parts.push_back(fmt::format("{} {}", count, state));
  events_.push_back({.kind = Event::Kind::started, .text = "Slurm: " + join(parts, ", ")});
}

/// False while its files may still be on their way.
bool Dispatcher::try_to_settle(const Allocation& allocation) {
  const Ticket& ticket = allocation.ticket;
  if (const auto job = jobs_.find(ticket.job); job != jobs_.end()) {
    const JobRecord& record = job->second.record;
    const std::optional<std::string> log = try_read_file(ledger_.log_of(ticket));
    const Entry* entry = allocation.entry ? &*allocation.entry : nullptr;
    const bool never_arrived = !ticket.accepted && !log;
    // Slurm's word that all went well is worth a longer wait for the files that say so.
    const bool went_well = entry != nullptr && entry->state == "COMPLETED";
    const Seconds delay = went_well && !options_.file_delay ? 2 * kNetworkDelay : file_delay_;
    if (record.is_complete()) {
      end(ticket.job);
    } else if (went_well && record.has_set_aside(ticket.earlier_attempts)) {
      settle(allocation, {.outcome = Outcome::planned});
    } else if (allocation.over->elapsed() < delay) {
      return false;
    } else if (allocation.cancelled_for && (entry == nullptr || entry->state == "CANCELLED")) {
      settle(allocation, *allocation.cancelled_for);
    } else {
      settle(allocation,
             never_arrived ? JobEnd{.outcome = Outcome::planned} : end_of_job(entry, log));
    }
  }
  ledger_.close(ticket);
  return true;
}

/// An ending of `planned` says that the job merely has to be submitted.
void Dispatcher::settle(const Allocation& allocation, const JobEnd& ending) {
  const Ticket& ticket = allocation.ticket;
  OpenJob& job = jobs_.at(ticket.job);
  job.retries += allocation.entry ? allocation.entry->restarts : 0;
  const bool may_retry = job.retries < options_.retries && !cancelling_ && !stopping_early_;
  // An attempt that had only the rest of an allocation has not shown that it needs more than one.
  const bool was_late =
      ending.outcome == Outcome::timeout && job.record.has_measured(ticket.earlier_attempts);
  const bool blameless =
      ending.outcome == Outcome::planned || was_late || (ending.is_mishap && may_retry);
  if (!blameless) job.record.record(ending, ticket.earlier_attempts);
  if (job.record.try_to_conclude()) return end(ticket.job);

  // Whoever resumes a run wants it to go on, whatever ended it before.
  const bool asked = ending.outcome == Outcome::planned || allocation.inherited;
  const bool worth_it = blameless || ending.outcome == Outcome::out_of_memory;
  if (cancelling_ || stopping_early_ || !(asked || (worth_it && may_retry))) {
    return end(ticket.job,
               ending.reason.cause.empty() ? "it was not submitted" : ending.reason.cause);
  }
  if (!asked) {
    notice(fmt::format("{}; submitting the rest of it again (retry {} of {})", ending.reason.cause,
                       ++job.retries, options_.retries));
  }
  submitter_.add(ticket.job);
}

/// For a job that Slurm does not have.
void Dispatcher::close_with(size_t job, const JobEnd& ending) {
  JobRecord& record = jobs_.at(job).record;
  record.record(ending, record.attempt_count());
  end(job, record.try_to_conclude() ? "" : ending.reason.cause);
}

void Dispatcher::stop(const JobEnd& ending, bool running_too) {
  for (const size_t job : submitter_.take_all()) close_with(job, ending);
  for (Allocation& allocation : allocations_) {
    const bool begun = folder_.job(allocation.ticket.job).attempt_names().size() >
                       allocation.ticket.earlier_attempts;
    if (running_too || !begun) allocation.cancelled_for = ending;
  }
  poll_wait_.restart({});
}

void Dispatcher::submit_more() {
  const auto in_doubt = [](const Allocation& allocation) { return !allocation.ticket.accepted; };
  while (interruption() == 0 && std::ranges::none_of(allocations_, in_doubt)) {
    const auto is_queued = [](const Allocation& allocation) { return !allocation.over; };
    const auto sent = submitter_.send(std::ranges::count_if(allocations_, is_queued));
    if (!sent) return;
    const auto& [kind, text, hint] = sent->answer;
    if (kind == Answer::Kind::full) {
      if (noticed_.insert(text).second) {
        notice("Slurm takes no more jobs for now: " + text +
               "; if that lasts, check --account and --qos");
      }
      continue;
    }
    if (kind == Answer::Kind::accepted) {
      notice(fmt::format(
          "submitted Slurm job {}{}", text,
          sent->tickets.size() > 1 ? fmt::format(", an array of {}", sent->tickets.size()) : ""));
    } else if (kind == Answer::Kind::unknown) {
      notice(
          fmt::format("sbatch gave no clear answer ({}); looking for the job in the queue", text));
    }
    for (const Ticket& ticket : sent->tickets) {
      if (kind == Answer::Kind::refused) {
        close_with(
            ticket.job,
            {Outcome::failed, {NoticeCode::cluster_limit, "Slurm refused its job: " + text, hint}});
      } else {
        allocations_.push_back({ticket});
      }
    }
    poll_wait_.restart(Seconds(1));
  }
}

}  // namespace trainmark::slurm
