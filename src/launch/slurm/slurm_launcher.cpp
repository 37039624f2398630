#include "launch/slurm/slurm_launcher.h"

#include "base/text.h"
#include "launch/slurm/dispatcher.h"
#include "launch/slurm/remote_inventory.h"
#include "launch/slurm/review.h"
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

}  // namespace trainmark
