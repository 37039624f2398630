#include "workload/executor.h"

#include <algorithm>

#include "base/text.h"
#include "core/metric_table.h"
#include "emulator/card.h"
#include "os/process.h"
#include "workload/torch/measuring.h"

namespace trainmark {
namespace {

std::optional<Seconds> sooner(std::optional<Seconds> a, std::optional<Seconds> b) {
  return a && b ? std::min(a, b) : std::max(a, b);
}

void refuse_shared_device(Notice intruder, Attempt& attempt) {
  intruder.hint = "wait until the device is free, or accept a warning with --isolation warn";
  attempt.fail({Outcome::failed, std::move(intruder)});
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
  const bool is_emulated =
      variable(emulator::kCardVariable) || use.variables.has(emulator::kCardVariable);
  if (is_emulated && use.kind != DeviceUse::Kind::cpu) {
    attempt.warnings.push_back(
        {NoticeCode::emulated, "the GPU is emulated, so there is no time and no loss"});
  }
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

}  // namespace

Runner& Executor::runner_for(const Suite& suite, const Attempt& attempt) {
  const Workload& workload = suite.workloads.at(attempt.trial.workload);
  if (const CommandWorkload* command = workload.command()) {
    if (suite.traits().predicts) return emulated_script_;
    if (attempt.action == Action::match) return script_match_;
    return command->observation ? static_cast<Runner&>(script_) : command_;
  }
  if (workload.model() != nullptr) return torch_;
  throw Error(fmt::format("the run does not say what \"{}\" runs", workload.name));
}

const Extractor& Executor::extractor_of(const Suite& suite, size_t workload) {
  constexpr size_t kMostKept = 64;  // Each takes over 100 KB.
  if (extractors_.size() >= kMostKept && !extractors_.contains(workload)) extractors_.clear();
  const CommandWorkload* command = suite.workloads.at(workload).command();
  return extractors_.try_emplace(workload, command ? command->metrics : MetricPlan()).first->second;
}

bool Executor::prepare_commit(const Suite& suite, Options options, Attempt& attempt) {
  const CommandWorkload* command = suite.workloads.at(attempt.trial.workload).command();
  if (command == nullptr) return true;
  size_t programs = 0;
  const auto run = [&](Program program) -> std::optional<Failure> {
    const Path logs = Path(attempt.folder) / "build" / std::to_string(++programs);
    make_folder(logs);
    progress_.status(shell_join(program.words));
    const Extractor failures_only{MetricPlan()};
    const std::vector<pid_t> spared = worker_parent().pids();
    static_cast<void>(sampler_.begin({.kind = DeviceUse::Kind::cpu}, spared));
    Watch watch(logs, failures_only, sampler_,
                {.timeout = suite.settings.timeout, .echo = options.echo});
    program.out = watch.out();
    program.err = watch.err();
    Attempt ran;
    try {
      Process process(program);
      while (!process.poll() && watch.wait()) {
      }
      const std::optional<Exit> exit = process.poll();
      watch.end_processes(spared);
      watch.finish({exit}, ran);
      // A build may print errors that it recovers from.
      if (exit && exit->code == 0) ran.outcome = Outcome::ok;
    } catch (const Error& refusal) {
      ran.fail({Outcome::failed, {NoticeCode::cannot_start, refusal.what()}});
    }
    static_cast<void>(sampler_.finish());
    return ran.outcome == Outcome::ok ? std::nullopt
                                      : std::optional(Failure{ran.outcome, ran.reason});
  };
  return checkouts_.prepare(*command, suite.settings.python, run, attempt);
}

void Executor::clean_up(const Path& job) {
  Checkouts::remove(job);
  std::error_code ignored;
  std::filesystem::remove_all(exports_of(job), ignored);
}

void Executor::execute(const Suite& suite, const Proposal& proposal, Options options,
                       Attempt& attempt) {
  const Settings& settings = suite.settings;
  const Workload& workload = suite.workloads.at(attempt.trial.workload);
  if (!prepare_commit(suite, options, attempt)) return;
  Runner& runner = runner_for(suite, attempt);
  DeviceUse use = runner.devices(attempt);
  use.variables = workload.variables;
  const std::vector<pid_t> spared = worker_parent().pids();
  const auto intruder = sampler_.begin(use, spared);
  if (intruder && settings.refuse_shared_devices && attempt.action == Action::measure) {
    attempt.hardware = sampler_.finish().hardware;
    return refuse_shared_device(*intruder, attempt);
  }
  const bool is_timed = attempt.action != Action::predict && !suite.traits().predicts;
  Watch watch(attempt.folder, extractor_of(suite, attempt.trial.workload), sampler_,
              {.timeout = sooner(settings.timeout, workload.timeout),
               .stall_timeout = settings.stall_timeout,
               .echo = options.echo,
               .under_scheduler = placement_.has_scheduler(),
               .is_timed = is_timed,
               .may_start_again = options.restarts < 2,
               .pauses_children = attempt.action == Action::match,
               .is_users_program = workload.command() != nullptr});
  const AttemptContext context{suite,  proposal,         placement_,
                               watch,  sampler_,         progress_,
                               spared, options.restarts, Path(attempt.folder).parent_path()};
  if (const auto telemetry = runner.run(context, attempt))
    add_telemetry(*telemetry, settings, use, attempt);
}

}  // namespace trainmark
