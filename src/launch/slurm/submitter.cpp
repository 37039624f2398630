#include "launch/slurm/submitter.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "launch/slurm/script.h"

namespace trainmark::slurm {

Submitter::Submitter(const RunFolder& folder, const RunPlan& plan, const Options& options)
    : folder_(folder), plan_(plan), options_(options), ledger_(folder) {
  if (contains(ledger_.folder().string(), "\\")) {
    throw InputError("Slurm cannot write logs under a path that has a backslash in it",
                     "name another folder with --store");
  }
  make_folder(ledger_.folder());
}

size_t Submitter::room(size_t queued) const {
  // The controller's limit is for all users, and sbatch blocks on reaching it.
  const int64_t fair = std::max<int64_t>(site_->most_jobs / 4, 1);
  const auto most = static_cast<size_t>(options_.max_jobs.value_or(fair));
  const auto array = static_cast<size_t>(std::max<int64_t>(site_->largest_array, 1));
  return std::min({most - std::min(most, queued), array, portion_});
}

std::optional<Submitter::Sent> Submitter::send(size_t queued) {
  if (backlog_.empty() || !pause_.is_over()) return std::nullopt;
  if (!site_) site_ = read_site(options_);
  const size_t most = room(queued);
  if (most == 0) return std::nullopt;

  const auto request = [&](size_t job) -> const Request& {
    const auto [entry, is_new] = requests_.try_emplace(job);
    if (is_new) entry->second = request_of(plan_.suite, plan_.jobs[job], options_, *site_);
    return entry->second;
  };
  uint64_t random = 0;  // Not from std::random_device, which would need glibc 2.36.
  const Descriptor source(open("/dev/urandom", O_RDONLY | O_CLOEXEC));
  if (read(source.get(), &random, 6) != 6) throw system_failure("cannot name the job");
  Submission submission{.name = fmt::format("trainmark-{}-{:012x}", folder_.id(), random),
                        .request = request(backlog_.front()),
                        .run_folder = ledger_.folder().parent_path(),
                        .directory = plan_.info.directory};
  Sent sent;
  std::deque<size_t> rest;
  for (const size_t job : backlog_) {
    if (submission.jobs.size() == most || request(job) != submission.request) {
      rest.push_back(job);
      continue;
    }
    sent.tickets.push_back({submission.name, submission.jobs.size(), job,
                            folder_.job(job).attempt_names().size(), getuid(), unix_now()});
    submission.jobs.push_back(job);
  }

  const Path script = ledger_.folder() / (submission.name + ".sh");
  write_file(script, job_script(submission, options_));
  std::vector<std::string> words = sbatch_options(submission, options_);
  words.push_back(script);
  ledger_.intend(sent.tickets);
  sent.answer = submit(words);

  Answer::Kind& kind = sent.answer.kind;
  // These words stand both for a full quota and for a job that is too big. Only a single job
  // beside an empty queue tells which.
  if (kind == Answer::Kind::refused && sent.answer.hint.empty() &&
      contains(sent.answer.text, "job submit limit") && queued + sent.tickets.size() > 1) {
    kind = Answer::Kind::full;
  }
  if (kind == Answer::Kind::accepted) {
    ledger_.accept(submission.name, sent.answer.text);
    for (Ticket& ticket : sent.tickets) ticket.accepted = true;
    pause_.restart({});
    if (portion_ < SIZE_MAX) ++portion_;
  } else if (kind != Answer::Kind::unknown) {
    ledger_.withdraw(submission.name);
    unlink(script.c_str());
  }
  if (kind == Answer::Kind::full || contains(sent.answer.text, "temporarily")) {
    portion_ = std::max<size_t>(sent.tickets.size() / 2, 1);
    if (sent.tickets.size() == 1) pause_.lengthen();
  }
  if (kind != Answer::Kind::full) backlog_ = std::move(rest);
  return sent;
}

}  // namespace trainmark::slurm
