#include "workload/torch/calibrating.h"

#include "base/json.h"
#include "base/text.h"
#include "predict/calibration.h"
#include "probe/host.h"
#include "training/device_file.h"

namespace trainmark {

Telemetry calibrate_machine(WorkerClient& worker, const AttemptContext& context, Attempt& attempt) {
  Json measured;
  const auto listener = [&](const Json& event) {
    if (event.at("event") == "calibration") measured = event;
    if (event.at("event") == "progress") {
      context.progress.status(
          fmt::format("kernels {:.0f}%", 100 * event.at("share").get<double>()));
    }
    return Json();
  };
  worker.ask(trial_request("calibrate", context.suite, attempt.trial), listener, attempt);
  Telemetry telemetry = context.placement.telemetry(attempt, context.sampler.finish());
  if (attempt.outcome != Outcome::ok) return telemetry;

  Calibration found =
      judge_calibration(measured, telemetry.hardware, usable_memory().value_or(gibibytes(1024)));
  const Properties made_with{{"torch", measured.at("torch").get<std::string>()},
                             {"date", format_time(attempt.started).substr(0, 10)}};
  attempt.settings.set("device_file", write_device_file(found.device, made_with));
  attempt.settings.set("held_against", found.held_against);
  attempt.metrics = std::move(found.metrics);
  attempt.warnings = std::move(found.warnings);
  return telemetry;
}

}  // namespace trainmark
