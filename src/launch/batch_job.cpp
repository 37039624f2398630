#include "launch/batch_job.h"

#include "agent/agent.h"
#include "base/text.h"
#include "launch/launchers.h"
#include "os/terminal.h"
#include "probe/environment.h"

namespace trainmark {

void run_stored_job(const RunFolder& folder, size_t job) {
  const RunPlan plan = folder.read_plan();
  if (job >= plan.jobs.size())
    throw InputError(fmt::format("run {} has no job {}", folder.id(), job));
  Properties environment = capture_environment(plan.info.directory);
  environment.merge(python_versions(plan.suite.settings.python));
  folder.job(job).record_environment(environment);

  const std::unique_ptr<Placement> placement = make_placement(plan.suite.settings.launcher);
  Agent agent(*placement, [](const Event& event) {
    if (event.kind == Event::Kind::notice) warn(event.text);
    if (event.attempt) {
      say(fmt::format("{}: {}", shown_name(event.attempt->trial), name_of(event.attempt->outcome)));
    }
  });
  agent.run(plan.suite, plan.jobs[job], folder.job(job), false);
}

}  // namespace trainmark
