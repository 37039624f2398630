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
#include "os/lock.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "plan/early_stop.h"
#include "probe/slots.h"
#include "training/point.h"
#include "workload/torch/describe.h"

namespace trainmark {
namespace {

/// A share of the machine, with its agent once that is needed.
struct AgentSlot {
  Slot slot;
  std::unique_ptr<Process> process;
  Channel channel;
  std::optional<size_t> job;

  void send(const Json& request, const std::string& directory = {}) {
    if (!process) {
      Ends ends = make_socket_pair();
      process = std::make_unique<Process>(
          Program{.words = {own_program(), "agent"},
                  .variables = {slot.variables.begin(), slot.variables.end()},
                  .directory = directory,
                  .err = STDERR_FILENO,
                  .channel = ends.theirs.get(),
                  .cores = slot.cores,
                  .cleans_up = true,
                  .pauses_with_us = true});
      channel = Channel(std::move(ends.ours));
    }
    channel.send(request);
  }
};

bool uses_gpus(const Suite& suite) {
  return std::any_of(suite.trials.begin(), suite.trials.end(), [](const Trial& trial) {
    return trial.is_model() ? TrainingPoint(trial.parameters).on_gpu() : has_gpus();
  });
}

class LocalLauncher : public Launcher {
 public:
  LocalLauncher(Settings settings, bool echo) : settings_(std::move(settings)), echo_(echo) {}
  ~LocalLauncher() override { dismiss(); }

  Inventory describe(const std::vector<ModelWorkload>& models) override {
    watch_signals();
    adopt_orphans();
    AgentSlot& agent = agents_.front();
    agent.send({{"op", "describe"},
                {"python", settings_.python},
                {"fresh", settings_.fresh},
                {"models", models}});
    while (true) {
      throw_if_interrupted();
      if (const auto answer = agent.channel.receive()) {
        if (answer->contains("events")) return inventory_from(answer->at("events"));
        if (answer->contains("model")) {
          throw ModelError(answer->at("error"), answer->at("hint"), answer->at("model"));
        }
        throw InputError(answer->at("error"), answer->at("hint"));
      }
      if (agent.channel.fd() < 0) throw Error("the agent ended while it read the models");
      wait_readable({agent.channel.fd()}, std::nullopt);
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
    early_stop_.emplace(plan.suite);
    agents_.clear();
    for (Slot& slot : slots_for(plan.suite)) agents_.push_back({std::move(slot)});
  }

  [[nodiscard]] size_t free_slots() const override {
    return std::count_if(agents_.begin(), agents_.end(),
                         [](const AgentSlot& agent) { return !agent.job; });
  }

  void submit(const Job& job) override {
    if (skip_if_stopped(job)) return;
    AgentSlot& agent =
        *std::find_if(agents_.begin(), agents_.end(), [](const AgentSlot& s) { return !s.job; });
    agent.send({{"op", "run"}, {"folder", folder_}, {"job", job.id}, {"echo", echo_}}, directory_);
    agent.job = job.id;
  }

  std::vector<Event> wait() override {
    std::vector<int> channels;
    for (const AgentSlot& agent : agents_) channels.push_back(agent.job ? agent.channel.fd() : -1);
    wait_readable(channels, Seconds(pending_.empty() ? 1 : 0));
    std::vector<Event> events = std::exchange(pending_, {});
    for (AgentSlot& agent : agents_) collect(agent, events);
    for (const Event& event : events) {
      if (early_stop_ && event.attempt) early_stop_->observe(*event.attempt);
    }
    return events;
  }

  void cancel() override { dismiss(); }

 private:
  /// Each job's planner sees only its own failures, so the run's are counted here.
  bool skip_if_stopped(const Job& job) {
    if (!early_stop_ || !early_stop_->reason()) return false;
    JobRecord record(*suite_, job, RunFolder(folder_).job(job.id));
    record.record({Outcome::skipped, *early_stop_->reason()}, record.attempt_count());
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
    return split_machine(suite.settings.jobs, devices, uses_gpus(suite));
  }

  void collect(AgentSlot& agent, std::vector<Event>& events) {
    while (agent.job) {
      if (const auto message = agent.channel.receive()) {
        if (events.emplace_back(message->get<Event>()).kind == Event::Kind::ended)
          agent.job.reset();
      } else if (agent.channel.fd() < 0) {
        events.push_back({Event::Kind::ended, *agent.job, "its agent was killed"});
        agent.job.reset();
        agent.process.reset();
        orphans_ = true;
      } else {
        break;
      }
    }
  }

  /// Lets each agent store its attempt as cancelled and end its processes, then ends what is left.
  void dismiss() {
    for (AgentSlot& agent : agents_) {
      agent.channel = Channel();
      if (agent.process) agent.process->signal(SIGTERM);
    }
    const Stopwatch clock;
    for (AgentSlot& agent : agents_) {
      while (agent.process && !agent.process->poll() && clock.elapsed() < Seconds(10)) {
        wait_readable({}, Seconds(0.05));
      }
      if (agent.process)
        orphans_ = orphans_ || agent.process->poll().value_or(Exit{0, SIGKILL}).signal != 0;
      agent.process.reset();
    }
    if (orphans_) end_descendants({}, Seconds(0));
  }

  Settings settings_;
  bool echo_;
  bool orphans_ = false;  ///< An agent was killed, so its processes have come to us.
  const Suite* suite_ = nullptr;
  std::optional<EarlyStop> early_stop_;
  std::vector<Event> pending_;
  std::string folder_;
  std::string directory_;
  std::vector<AgentSlot> agents_{1};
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
