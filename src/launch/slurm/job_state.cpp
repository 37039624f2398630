#include "launch/slurm/job_state.h"

#include <algorithm>

#include "base/text.h"

namespace trainmark::slurm {
namespace {

/// What slurmstepd writes as it ends a job, and the state that this stands for.
constexpr std::pair<std::string_view, std::string_view> kLastWords[] = {
    {"due to time limit", "TIMEOUT"},
    {"due to preemption", "PREEMPTED"},
    {"due to job requeue", "PREEMPTED"},
    {"due to node failure", "NODE_FAIL"},
    {"exceeded job memory limit", "OUT_OF_MEMORY"},
    {"exceeded memory limit", "OUT_OF_MEMORY"},
    {"oom-kill", "OUT_OF_MEMORY"},
    {"oom_kill", "OUT_OF_MEMORY"},
    {" cancelled at ", "CANCELLED"},
    {"trainmark: ", "FAILED"},
};

/// The last line that tells, as a requeued job's log holds its earlier ends too.
std::string state_in(const std::vector<std::string>& lines) {
  std::string state;
  for (const std::string& line : lines) {
    const std::string lower = lowercase(line);
    const auto* found = std::ranges::find_if(
        kLastWords, [&](const auto& row) { return contains(lower, row.first); });
    if (found == std::end(kLastWords)) continue;
    // A job over its memory is then cancelled in plain words.
    if (state != "OUT_OF_MEMORY" || found->second != "CANCELLED") state = found->second;
  }
  return state;
}

}  // namespace

JobEnd end_of_job(const Entry* entry, const std::optional<std::string>& log) {
  std::vector<std::string> lines = split_list(log.value_or(""), '\n');
  const std::string logged = state_in(lines);
  // A task that is cancelled while it waits is forgotten at once, and has no log.
  std::string state = entry != nullptr ? entry->state : log ? logged : "CANCELLED";
  if (logged == "OUT_OF_MEMORY" && (state == "FAILED" || state == "CANCELLED")) state = logged;
  const std::string job = entry != nullptr ? "Slurm job " + entry->id : "its Slurm job";

  if (state == "CANCELLED")
    return {Outcome::cancelled, {NoticeCode::slurm_job_ended, job + " was cancelled"}};
  if (state == "TIMEOUT" || state == "DEADLINE") {
    return {Outcome::timeout,
            {NoticeCode::slurm_job_ended, fmt::format("{} reached its time limit ({})", job, state),
             "allow more: `trainmark resume RUN --retry-failed --time 4h`"}};
  }
  if (state == "OUT_OF_MEMORY") {
    return {
        Outcome::out_of_memory,
        {NoticeCode::slurm_job_ended, job + " was killed for exceeding its memory (OUT_OF_MEMORY)",
         "this is the host's memory, not a GPU's: ask for more with --sbatch=--mem=SIZE"}};
  }
  if (state == "FAILED") {
    const std::string how = entry != nullptr ? " (" + entry->exit.describe() + ")" : "";
    if (!log) {
      return {Outcome::failed,
              {NoticeCode::slurm_job_ended, fmt::format("{} failed{} and left no log", job, how),
               "the store must lie on a file system that the compute nodes share"}};
    }
    lines.erase(lines.begin(), lines.end() - static_cast<long>(std::min<size_t>(lines.size(), 2)));
    return {Outcome::failed,
            {NoticeCode::slurm_job_ended,
             fmt::format("{} failed{}{}{}", job, how, lines.empty() ? "" : ": ",
                         shorten(printable(join(lines, "; ")), 400))}};
  }
  if (state.empty() || state == "COMPLETED") {
    return {Outcome::failed,
            {NoticeCode::slurm_job_ended, job + " ended, but its results never appeared",
             "if the shared file system is slow, raise --file-delay"},
            true};
  }
  return {Outcome::failed,
          {NoticeCode::slurm_job_ended, fmt::format("{} ended as {}", job, state)},
          true};
}

std::optional<JobEnd> end_of_pending(const Entry& entry) {
  // Not InvalidAccount, which 23.11 without accounting says of jobs that it starts later.
  constexpr std::string_view kHopeless[] = {"PartitionTimeLimit",
                                            "PartitionConfig",
                                            "DependencyNeverSatisfied",
                                            "BadConstraints",
                                            "InvalidQOS",
                                            "QOSNotAllowed",
                                            "AccountNotAllowed",
                                            "not permitted to use this partition",
                                            "PerJob",
                                            "PerNode",
                                            "QOSMin",
                                            "MaxMemPerLimit",
                                            "JobHoldMaxRequeue",
                                            "requeued held"};
  const auto given = [&](std::string_view words) { return contains(entry.reason, words); };
  const bool waits = entry.state == "PENDING" || entry.state == "REQUEUE_HOLD";
  if (!waits || std::ranges::none_of(kHopeless, given)) return std::nullopt;
  return JobEnd{
      Outcome::failed,
      {NoticeCode::slurm_job_ended, "Slurm would never start its job: " + entry.reason,
       given("Time") || given("Wall") ? "ask for less with --time"
                                      : "check --partitions, --qos, --account and --sbatch"}};
}

bool is_ordinary_wait(const std::string& reason) {
  constexpr std::string_view kOrdinary[] = {"",         "None",      "Resources",
                                            "Priority", "BeginTime", "Dependency",
                                            "Prolog",   "Cleaning",  "JobArrayTaskLimit"};
  // Slurm says the latter of any job that waits behind others for busy nodes.
  return std::ranges::count(kOrdinary, reason) > 0 ||
         reason.starts_with("ReqNodeNotAvail, May be reserved");
}

}  // namespace trainmark::slurm
