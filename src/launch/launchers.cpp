#include "launch/launchers.h"

#include "base/text.h"
#include "launch/local/local_launcher.h"
#include "launch/slurm/queued_jobs.h"
#include "launch/slurm/slurm_launcher.h"
#include "launch/slurm/slurm_placement.h"

namespace trainmark {

std::unique_ptr<Launcher> make_launcher(const Settings& settings, const LaunchOptions& options) {
  switch (settings.launcher.kind) {
    case LauncherKind::slurm:
      return make_slurm_launcher(settings, options.typed);
    case LauncherKind::local:
      break;
  }
  return make_local_launcher(settings, options.echo);
}

std::unique_ptr<Placement> make_placement(const LauncherChoice& launcher) {
  switch (launcher.kind) {
    case LauncherKind::slurm:
      return std::make_unique<SlurmPlacement>(launcher);
    case LauncherKind::local:
      break;
  }
  return std::make_unique<Placement>();
}

Table queued_jobs(const RunFolder& folder) { return slurm_queue_states(folder); }

void check_no_jobs_queued(const RunFolder& folder) {
  if (has_slurm_jobs(folder)) {
    throw InputError("run " + folder.id() + " still has Slurm jobs", "cancel it first");
  }
}

std::string cancel_run(const RunFolder& folder) {
  switch (folder.read_plan().suite.settings.launcher.kind) {
    case LauncherKind::slurm:
      return fmt::format("cancelled {} of run {}; what is finished is stored, and `resume` goes on",
                         plural(cancel_slurm_jobs(folder), "Slurm job"), folder.id());
    case LauncherKind::local:
      break;
  }
  return cancel_local_run(folder)
             ? fmt::format("told run {} to stop; `resume` goes on with it", folder.id())
             : fmt::format("run {} is not running", folder.id());
}

}  // namespace trainmark
