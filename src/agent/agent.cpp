#include "agent/agent.h"

#include <sys/prctl.h>

#include "base/text.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "store/drift.h"
#include "workload/command/command_runner.h"
#include "workload/placement.h"
#include "workload/torch/measuring.h"
#include "workload/torch/tracing.h"
#include "workload/torch/worker_session.h"

namespace trainmark {
namespace {

DeviceUse use_of(const Workload& workload, const Proposal& proposal) {
  if (!workload.model) return {.variables = workload.variables};
  const Properties& parameters = proposal.attempt.trial.parameters;
  if (proposal.attempt.action == Action::predict) return {.kind = DeviceUse::Kind::cpu};
  return {parameters.get("device") == "cuda" ? DeviceUse::Kind::gpu : DeviceUse::Kind::cpu,
          count_of(parameters, "devices"), parameters.get("precision"), workload.variables};
}

std::optional<Seconds> sooner(std::optional<Seconds> a, std::optional<Seconds> b) {
  return a && b ? std::min(a, b) : std::max(a, b);
}

void refuse_shared_device(const std::string& intruder, Attempt& attempt) {
  attempt.outcome = Outcome::failed;
  attempt.cause = intruder;
  attempt.hint = "wait until the device is free, or accept a warning with --isolation warn";
  attempt.metrics.clear();
}

/// A rate of tokens over all devices, whether a model or a log gave it.
std::optional<double> token_rate(const Metrics& metrics) {
  for (const Metric& metric : metrics) {
    if (metric.unit == "tokens/s" && metric.scope == Scope::global) return metric.value;
  }
  return std::nullopt;
}

void add_telemetry(const Telemetry& telemetry, const Settings& settings, const DeviceUse& use,
                   Attempt& attempt) {
  attempt.hardware = telemetry.hardware;
  if (!telemetry.uuids.empty()) attempt.settings.set("gpu_uuids", join(telemetry.uuids, ","));
  attempt.warnings.insert(attempt.warnings.end(), telemetry.warnings.begin(),
                          telemetry.warnings.end());
  if (attempt.outcome != Outcome::ok) return;
  if (telemetry.intruder && settings.refuse_shared_devices) {
    return refuse_shared_device(*telemetry.intruder, attempt);
  }
  if (telemetry.intruder) attempt.warnings.push_back(*telemetry.intruder);
  const auto add = [&](const char* name, std::optional<double> value) {
    if (value && find_metric(attempt.metrics, name) == nullptr) {
      attempt.metrics.push_back(standard_metric(name, value));
    }
  };
  if (telemetry.peak_memory) add("peak_device_memory_bytes", telemetry.peak_memory->value());
  add("utilization", telemetry.utilization);
  add("power_watts", telemetry.watts);
  add("energy_joules", telemetry.joules);
  const auto tokens = token_rate(attempt.metrics);
  if (!(tokens > 0)) return;
  if (telemetry.watts) add("joules_per_token", *telemetry.watts / *tokens);
  if (settings.price) {
    const int64_t devices = std::max(use.count, telemetry.gpus);
    add("cost_per_billion_tokens",
        *settings.price * static_cast<double>(devices) / 3600 / *tokens * 1e9);
  }
}

/// The agent of a killed engine may still be writing its last attempt.
Descriptor wait_for_job(const JobFolder& folder) {
  make_folder(folder.path());
  while (true) {
    if (auto lock = try_lock(folder.lock_file())) return std::move(*lock);
    wait_readable({}, Seconds(0.02));
    throw_if_interrupted();
  }
}

}  // namespace

Agent::Agent(Observer observer) : observer_(std::move(observer)) {
  prctl(PR_SET_NAME,
        "trainmark-agent");  // So that it survives `killall -9 trainmark`, to clean up.
  watch_signals();
  adopt_orphans();
}

Agent::~Agent() {
  parent_.stop();
  end_descendants({}, Seconds(0));
}

void Agent::tell(Event::Kind kind, std::string text) {
  observer_({.kind = kind, .job = job_, .text = std::move(text), .remaining = remaining_});
}

void Agent::run(const Suite& suite, const Job& job, JobFolder folder, bool echo) {
  job_ = job.id;
  echo_ = echo;
  const Descriptor lock = wait_for_job(folder);
  const auto drift = drift_warning(folder);
  const std::unique_ptr<Planner> planner = make_planner(suite, job);
  for (const Attempt& earlier : folder.finished_attempts()) {
    if (earlier.outcome != Outcome::cancelled) planner->observe(earlier);
  }

  while (const auto proposal = planner->propose()) {
    throw_if_interrupted();
    remaining_ = planner->remaining();
    Attempt done = attempt(suite, *proposal, folder);
    if (drift && done.action == Action::measure) done.warnings.push_back(*drift);
    JobFolder::record(done);  // First, so that a crash below loses nothing.
    if (done.outcome != Outcome::cancelled) planner->observe(done);
    observer_({Event::Kind::finished, job_, "", std::move(done), planner->remaining()});
  }
  folder.conclude(planner->findings());
}

Attempt Agent::attempt(const Suite& suite, const Proposal& proposal, JobFolder& folder) {
  for (int lost_parents = 0;; ++lost_parents) {
    Attempt attempt = proposal.attempt;
    attempt.folder = folder.begin_attempt();
    attempt.started = unix_now();
    if (attempt.action == Action::record) return attempt;

    tell(Event::Kind::started,
         (attempt.action == Action::predict ? "predicting " : "") + shown_name(attempt.trial));
    const Stopwatch clock;
    try {
      execute(suite, proposal, suite.settings.fresh || lost_parents > 1, attempt);
      attempt.seconds = clock.elapsed();
      return attempt;
    } catch (const ParentLost&) {
      end_descendants({}, Seconds(0));
      throw_if_interrupted();
      tell(Event::Kind::notice, "the worker's parent died; the attempt starts again");
    }
  }
}

const Extractor& Agent::extractor_of(const Suite& suite, size_t workload) {
  constexpr size_t kMostKept = 64;  // Each takes over 100 KB.
  if (extractors_.size() >= kMostKept && !extractors_.contains(workload)) extractors_.clear();
  const auto& command = suite.workloads.at(workload).command;
  return extractors_.try_emplace(workload, command ? command->metrics : MetricPlan()).first->second;
}

void Agent::execute(const Suite& suite, const Proposal& proposal, bool fresh, Attempt& attempt) {
  const Settings& settings = suite.settings;
  const Workload& workload = suite.workloads.at(attempt.trial.workload);
  const DeviceUse use = use_of(workload, proposal);
  const auto intruder = sampler_.begin(use, parent_.pids());
  if (intruder && settings.refuse_shared_devices && attempt.action == Action::measure) {
    attempt.hardware = sampler_.finish().hardware;
    return refuse_shared_device(*intruder, attempt);
  }

  Watch watch(attempt.folder, extractor_of(suite, attempt.trial.workload), sampler_,
              {sooner(settings.timeout, workload.timeout), settings.stall_timeout, echo_,
               !settings.launcher.empty()});
  if (workload.command) {
    const auto peak_resident = run_command(suite, watch, parent_.pids(), attempt);
    return add_telemetry(placed_telemetry(settings, attempt, sampler_.finish(peak_resident)),
                         settings, use, attempt);
  }

  const bool forked_so_far = parent_.refusal().empty();
  WorkerSession worker(settings, workload.variables, parent_, watch, fresh);
  if (attempt.action == Action::predict) {
    predict(worker, suite, attempt);
    static_cast<void>(sampler_.finish());
  } else {
    const auto on_status = [&](const std::string& text) { tell(Event::Kind::status, text); };
    add_telemetry(measure_model(worker, sampler_, suite, proposal, on_status, attempt), settings,
                  use, attempt);
  }
  if (forked_so_far && !parent_.refusal().empty()) {
    tell(Event::Kind::notice,
         "each attempt imports anew, as forking is not safe: " + parent_.refusal());
  }
}

}  // namespace trainmark
