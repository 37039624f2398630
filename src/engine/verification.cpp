#include "engine/verification.h"

#include <algorithm>

#include "base/text.h"
#include "core/metric_table.h"
#include "os/signals.h"

namespace trainmark {
namespace {

bool is_of_kind(const std::string& hardware, const DeviceModel& target) {
  const DeviceModel* row = find_device_model(hardware);
  return hardware == target.products.at(0) || (row != nullptr && row->name == target.name);
}

}  // namespace

Verification::Verification(RunRequest request, Settings settings, std::vector<DeviceModel> targets)
    : request_(std::move(request)), settings_(std::move(settings)), targets_(std::move(targets)) {
  // The name and the check belong to the run that plans.
  request_.name.reset();
  request_.check = RunRequest().check;
  settings_.gpu.clear();
  settings_.device_files = {};
  settings_.global_batch.reset();
  settings_.goal.reset();
}

void Verification::check() {
  machine_ = Execution(request_, settings_).describe({});
  if (std::ranges::any_of(targets_, [&](const auto& each) { return can_run(each, 1); })) return;
  throw InputError(
      fmt::format(
          "--verify measures on {}, which has {}",
          machine_.is_local ? "this machine" : "the cluster",
          machine_.gpus.empty() ? "no GPU" : "no GPU of --gpu, but " + machine_.gpus[0].name),
      "add --slurm with its partition, or leave out --verify");
}

const DeviceModel& Verification::target_of(const Trial& plan) const {
  return *std::ranges::find(targets_, plan.parameters.get("gpu"), &DeviceModel::name);
}

/// What a cluster's nodes have shows only once a job has run on them.
bool Verification::can_run(const DeviceModel& target, int64_t devices) const {
  if (target.is_cpu) return true;
  if (!machine_.is_local) return !machine_.gpus.empty();
  return devices <= std::ssize(machine_.gpus) && is_of_kind(machine_.gpus[0].name, target);
}

int Verification::measure(Result& plans, int64_t count) const {
  int status = 0;
  for (TrialResult& plan : plans.trials) {
    if (count == 0 || plan.outcome != Outcome::ok || interruption() != 0) break;
    if (can_run(target_of(plan.trial), count_of(plan.trial.parameters, "devices"))) {
      status = std::max(status, measure(plans.suite, plan));
      --count;
    } else {
      plan.warnings.push_back({NoticeCode::not_verified, "not measured: its devices are not here"});
    }
  }
  return status;
}

int Verification::measure(const Suite& planned, TrialResult& plan) const {
  const DeviceModel& target = target_of(plan.trial);
  Settings settings = settings_;
  if (Properties& options = settings.launcher.options;
      settings.launcher.is_remote() && !options.has("nodes")) {
    const int64_t node = devices_per_node(target);
    const int64_t devices = count_of(plan.trial.parameters, "devices");
    options.set("nodes", std::to_string((devices + node - 1) / node));
  }
  Suite suite{.kind = SuiteKind::model, .workloads = {planned.workloads.at(plan.trial.workload)}};
  Trial trial = plan.trial;
  trial.parameters.erase("gpu");
  suite.add(std::move(trial));
  Execution execution(request_, settings);
  const auto fail = [&](const std::string& cause) {
    plan.warnings.push_back({NoticeCode::not_verified, "not measured: " + cause});
    return interruption() != 0 ? 128 + interruption() : 1;
  };
  std::optional<Result> result;
  try {
    result = execution.run(std::move(suite));
  } catch (const InputError& refusal) {
    return fail(refusal.what());
  }
  const TrialResult& measured = result->trials.at(0);
  const Metric* step = find_metric(measured.metrics, "step_seconds");
  if (measured.outcome != Outcome::ok || step == nullptr || !step->value) {
    return fail(fmt::format("{}; see `trainmark show {}`", ending_of(measured), result->run.id));
  }
  if (!target.is_cpu && !is_of_kind(measured.hardware, target)) {
    return fail(
        fmt::format("run {} got {}, and not {}", result->run.id, measured.hardware, target.name));
  }
  plan.metrics.push_back(*step);
  plan.metrics.back().name = standard_metric("measured_step_seconds", {}).name;
  for (const Notice& warning : measured.warnings) add_once(plan.warnings, warning);
  return 0;
}

}  // namespace trainmark
