#include "workload/torch/torch_runner.h"

#include "training/device_table.h"
#include "training/point.h"
#include "workload/torch/calibrating.h"
#include "workload/torch/emulating.h"
#include "workload/torch/measuring.h"
#include "workload/torch/model_match.h"
#include "workload/torch/tracing.h"
#include "workload/torch/worker_session.h"

namespace trainmark {

DeviceUse TorchRunner::devices(const Attempt& attempt) const {
  if (attempt.action == Action::predict) return {.kind = DeviceUse::Kind::cpu};
  const TrainingPoint point(attempt.trial.parameters);
  return {point.on_gpu() ? DeviceUse::Kind::gpu : DeviceUse::Kind::cpu, point.devices,
          point.precision};
}

std::optional<Telemetry> TorchRunner::run(const AttemptContext& context, Attempt& attempt) {
  const Settings& settings = context.suite.settings;
  const bool forked_so_far = parent_.refusal().empty();
  Properties variables = context.workload().variables;
  std::optional<Emulation> emulation;
  if (context.suite.traits().predicts && TrainingPoint(attempt.trial.parameters).on_gpu()) {
    const Settings own = settings_for(context.suite, attempt.trial);
    if (!emulations_.contains(own.gpu)) emulations_[own.gpu] = emulation_of_target(own);
    emulation = emulations_.at(own.gpu);
    // Other variables would need a new fork parent. So traces get the emulator's too, and a GPU
    // that cannot be emulated keeps those of the one before.
    if (!emulation->variables.empty()) emulator_variables_ = emulation->variables;
    variables.merge(emulator_variables_);
  }
  // After two restarts the fork parent is not trusted, and the attempt gets a fresh process.
  WorkerSession worker(settings.python, variables, context.placement, parent_, context.watch,
                       settings.fresh || context.restarts > 1);
  std::optional<Telemetry> telemetry;
  if (attempt.action == Action::predict) {
    if (attempt.forecast) {
      emulate(worker, context.suite, attempt);
    } else {
      predict(worker, context.suite, emulation, attempt);
    }
    static_cast<void>(context.sampler.finish());
  } else if (context.suite.traits().calibrates) {
    telemetry = calibrate_machine(worker, context, attempt);
  } else if (attempt.action == Action::match) {
    match_models(worker, context, attempt);
    static_cast<void>(context.sampler.finish());
  } else {
    telemetry = measure_model(worker, context, attempt);
  }
  if (forked_so_far && !parent_.refusal().empty()) {
    context.progress.notice("each attempt imports anew, as forking is not safe: " +
                            parent_.refusal());
  }
  return telemetry;
}

}  // namespace trainmark
