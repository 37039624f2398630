#include "launch/local/local_launcher.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "launch/job_record.h"
#include "os/channel.h"
#include "os/clock.h"
#include "os/lock_holder.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "plan/early_stop.h"
#include "probe/slots.h"
#include "workload/torch/describe.h"

namespace trainmark {
namespace {

/// A share of the machine, with its agent once that is needed.
struct Seat {
  Slot slot;
  std::unique_ptr<Process> agent;
  Channel channel;
  std::optional<size_t> job;

  void send(const Json& request, const std::string& directory = {}) {
    if (!agent) {
      Ends ends = make_socket_pair();
      agent = std::make_unique<Process>(
          Program{.words = {own_program(), "agent"},
                  .variables = {slot.variables.begin(), slot.variables.end()},
                  .directory = directory,
                  .err = STDERR_FILENO,
                  .channel = ends.theirs.get(),
                  .cores = slot.cores,
                  .cleans_up = true});
      channel = Channel(std::move(ends.ours));
    }
    channel.send(request);
  }
};

bool uses_gpus(const Suite& suite) {
  return std::any_of(suite.trials.begin(), suite.trials.end(), [](const Trial& trial) {
    return trial.command ? has_gpus() : trial.parameters.get("device") == "cuda";
  });
}

class LocalLauncher : public Launcher {
 public:
  LocalLauncher(Settings settings, bool echo) : settings_(std::move(settings)), echo_(echo) {}
  ~LocalLauncher() override { dismiss(); }

  Inventory describe(const std::vector<ModelWorkload>& models) override {
    watch_signals();
    adopt_orphans();
    Seat& seat = seats_.front();
    seat.send({{"op", "describe"},
               {"python", settings_.python},
               {"fresh", settings_.fresh},
               {"models", models}});
    while (true) {
      throw_if_interrupted();
      if (const auto answer = seat.channel.receive()) {
        if (answer->contains("events")) return inventory_from(answer->at("events"));
        throw InputError(answer->at("error"), answer->at("hint"));
      }
      if (seat.channel.fd() < 0) throw Error("the agent ended while it read the models");
      wait_readable({seat.channel.fd()}, std::nullopt);
    }
  }

  std::vector<Job> divide(Suite& suite) override {
    if (settings_.jobs > 1) {
      suite.settings.jobs =
          std::min<int64_t>(settings_.jobs, std::ssize(make_jobs(suite, Grain::fine)));
      suite.settings.jobs = std::ssize(slots_for(suite));
      if (suite.settings.jobs < settings_.jobs) {
        warn(fmt::format("--jobs {}: there is work and room for {} at a time", settings_.jobs,
                         plural(suite.settings.jobs, "trial")));
      }
    }
    return make_jobs(suite, suite.settings.jobs > 1 ? Grain::fine : Grain::whole);
  }

  void review(const RunPlan& /*plan*/, bool /*dry_run*/) override {}

  void open(const RunFolder& folder, const RunPlan& plan) override {
    adopt_orphans();
    folder_ = folder.path();
    std::error_code ignored;
    if (std::filesystem::is_directory(plan.info.directory, ignored))
      directory_ = plan.info.directory;
    if (plan.suite.settings.jobs == 1) return;
    dismiss();  // The agent that described the models has the whole machine.
    suite_ = &plan.suite;
    brake_.emplace(plan.suite);
    seats_.clear();
    for (Slot& slot : slots_for(plan.suite)) seats_.push_back({std::move(slot)});
  }

  [[nodiscard]] size_t free_slots() const override {
    return std::count_if(seats_.begin(), seats_.end(), [](const Seat& seat) { return !seat.job; });
  }

  void submit(const Job& job) override {
    if (skip_if_braking(job)) return;
    Seat& seat = *std::find_if(seats_.begin(), seats_.end(), [](const Seat& s) { return !s.job; });
    seat.send({{"op", "run"}, {"folder", folder_}, {"job", job.id}, {"echo", echo_}}, directory_);
    seat.job = job.id;
  }

  std::vector<Event> wait() override {
    std::vector<int> channels;
    for (const Seat& seat : seats_) channels.push_back(seat.job ? seat.channel.fd() : -1);
    wait_readable(channels, Seconds(pending_.empty() ? 1 : 0));
    std::vector<Event> events = std::exchange(pending_, {});
    for (Seat& seat : seats_) collect(seat, events);
    for (const Event& event : events) {
      if (brake_ && event.attempt) brake_->observe(*event.attempt);
    }
    return events;
  }

  void cancel() override { dismiss(); }

 private:
  /// Each job's planner sees only its own failures, so the run's are counted here.
  bool skip_if_braking(const Job& job) {
    if (!brake_ || !brake_->reason()) return false;
    JobRecord record(*suite_, job, RunFolder(folder_).job(job.id));
    record.record({Outcome::skipped, brake_->reason()->cause, brake_->reason()->hint},
                  record.attempt_count());
    for (Attempt& attempt : record.news()) {
      pending_.push_back({Event::Kind::finished, job.id, "", std::move(attempt)});
    }
    if (!record.try_to_conclude()) return false;
    pending_.push_back({Event::Kind::ended, job.id});
    return true;
  }

  [[nodiscard]] static std::vector<Slot> slots_for(const Suite& suite) {
    int64_t devices = 1;
    for (const Trial& trial : suite.trials) {
      if (trial.verdict != Outcome::planned) continue;
      devices = std::max(devices, count_of(trial.parameters, "devices"));
    }
    std::vector<Slot> slots = split_machine(suite.settings.jobs, devices, uses_gpus(suite));
    if (slots.empty()) slots.emplace_back();
    return slots;
  }

  void collect(Seat& seat, std::vector<Event>& events) {
    while (seat.job) {
      if (const auto message = seat.channel.receive()) {
        if (events.emplace_back(message->get<Event>()).kind == Event::Kind::ended) seat.job.reset();
      } else if (seat.channel.fd() < 0) {
        events.push_back({Event::Kind::ended, *seat.job, "its agent was killed"});
        seat.job.reset();
        seat.agent.reset();
        orphans_ = true;
      } else {
        break;
      }
    }
  }

  /// Lets each agent store its attempt as cancelled and end its processes, then ends what is left.
  void dismiss() {
    for (Seat& seat : seats_) {
      seat.channel = Channel();
      if (seat.agent) seat.agent->signal(SIGTERM);
    }
    const Stopwatch clock;
    for (Seat& seat : seats_) {
      while (seat.agent && !seat.agent->poll() && clock.elapsed() < Seconds(10)) {
        wait_readable({}, Seconds(0.05));
      }
      if (seat.agent)
        orphans_ = orphans_ || seat.agent->poll().value_or(Exit{0, SIGKILL}).signal != 0;
      seat.agent.reset();
    }
    if (orphans_) end_descendants({}, Seconds(0));
  }

  Settings settings_;
  bool echo_;
  bool orphans_ = false;  ///< An agent was killed, so its processes have come to us.
  const Suite* suite_ = nullptr;
  std::optional<Brake> brake_;
  std::vector<Event> pending_;
  std::string folder_;
  std::string directory_;
  std::vector<Seat> seats_{1};
};

}  // namespace

std::unique_ptr<Launcher> make_local_launcher(const Settings& settings, bool echo) {
  return std::make_unique<LocalLauncher>(settings, echo);
}

bool cancel_local_run(const RunFolder& folder) {
  const Path lock = folder.lock_file();
  if (try_lock(lock)) return false;
  const std::optional<pid_t> engine = lock_holder(lock);
  if (!engine || kill(*engine, SIGTERM) != 0) {
    throw Error(
        fmt::format("run {} is running on another machine, or as another user", folder.id()),
        "cancel it there");
  }
  return true;
}

}  // namespace trainmark
