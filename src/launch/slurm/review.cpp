#include "launch/slurm/review.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "launch/slurm/script.h"
#include "os/terminal.h"

namespace trainmark::slurm {
namespace {

using Arrays = std::map<Request, std::vector<size_t>>;

void show_plan(const Arrays& arrays, const Options& options) {
  size_t count = 0;
  double gpu_hours = 0;
  double node_hours = 0;
  for (const auto& [request, jobs] : arrays) {
    say(fmt::format("{} on {}: {}, {}{}, at most {} each", plural(jobs.size(), "job"),
                    request.partition.empty() ? "the default partition" : request.partition,
                    plural(request.nodes, "node"), plural(request.gpus, "GPU"),
                    request.nodes > 1 ? " a node" : "", plural(request.minutes, "minute")));
    const double hours = static_cast<double>(jobs.size() * request.nodes * request.minutes) / 60;
    count += jobs.size();
    node_hours += hours;
    gpu_hours += hours * static_cast<double>(request.gpus);
  }
  const auto cost = [&](int64_t times) {
    const auto hours = [&](double once) {
      return format_number(once * static_cast<double>(times));
    };
    return fmt::format("{} GPU-hours ({} node-hours)", hours(gpu_hours), hours(node_hours));
  };
  say(fmt::format("In all {}, for at most {}.", plural(count, "job"), cost(1)));
  if (options.retries > 0) {
    say(fmt::format("If every job were cut short and used all its --retries {}: {}.",
                    options.retries, cost(1 + options.retries)));
  }
  if (options.asks_for_gpus() || options.passes({"--exclusive"})) {
    say("These figures leave out the GPUs that --sbatch asks for.");
  }
}

void show_scripts(const RunPlan& plan, const Arrays& arrays, const Options& options,
                  const Site& site) {
  const auto largest = static_cast<size_t>(std::max<int64_t>(
      std::min(site.largest_array, options.max_jobs.value_or(site.largest_array)), 1));
  for (const auto& [request, jobs] : arrays) {
    const size_t shown = std::min(largest, jobs.size());
    const Submission submission{"trainmark-NAME",
                                request,
                                {jobs.begin(), jobs.begin() + shown},
                                "RUN_FOLDER",
                                plan.info.directory};
    say("");
    say("$ sbatch " + shell_join(sbatch_options(submission, options)));
    for (const std::string& line : split(job_script(submission, options), '\n')) say(line);
    if (shown < jobs.size()) say(plural(jobs.size() - shown, "more job") + " follow alike.");
  }
}

/// A test also fails for nodes that are drained for now, or for a quota that is full. Any other
/// refusal, such as that of a site's filter, would meet the jobs too.
bool will_last(const Answer& answer) {
  const std::string text = lowercase(answer.text);
  const auto is_said = [&](const char* words) { return contains(text, words); };
  if (answer.kind != Answer::Kind::refused) return false;
  if (!answer.hint.empty() ||
      std::ranges::any_of(std::array{"invalid", "perjob", "memory specification"}, is_said))
    return true;
  return std::ranges::none_of(
      std::array{"not available", "busy", "drained", "job submit limit", "immediate"}, is_said);
}

void try_requests(const Arrays& arrays, const Options& options) {
  for (const auto& [request, jobs] : arrays) {
    std::vector<std::string> words = resource_options(request, options);
    words.insert(words.end(), {"--test-only", "--wrap=true"});
    const Answer answer = submit(words);
    if (!will_last(answer)) return;
    if (&jobs == &arrays.rbegin()->second) {
      throw InputError("Slurm refuses the jobs: " + answer.text,
                       (answer.hint.empty() ? "" : answer.hint + "; ") + "they ask for " +
                           shell_join(resource_options(request, options)));
    }
  }
}

}  // namespace

void review(const RunPlan& plan, const Options& options, const Site& site, bool dry_run) {
  Arrays arrays;
  for (const Job& job : plan.jobs) {
    if (has_work(plan.suite, job)) {
      arrays[request_of(plan.suite, job, options, site)].push_back(job.id);
    }
  }
  if (arrays.empty()) return;
  show_plan(arrays, options);
  const char* winner =
      options.asks_for_gpus() ? "--sbatch or slurm.conf asks for the GPUs" : "Slurm lists no GPUs";
  if (options.asks_for_gpus() || !site.counts_gpus()) {
    if (!options.gpu_type.empty()) warn(fmt::format("--gpu-type has no effect, as {}", winner));
  }
  if (options.asks_for_gpus() && options.gpus_per_node)
    warn(fmt::format("--gpus-per-node has no effect, as {}", winner));
  if (dry_run) return show_scripts(plan, arrays, options, site);
  try_requests(arrays, options);
  if (options.yes) return;
  const std::optional<bool> agreed = confirm("Submit them?");
  if (!agreed) {
    throw InputError("nothing was submitted: there is no terminal to ask on",
                     "add --yes to submit without the question");
  }
  if (!*agreed) throw InputError("nothing was submitted");
}

}  // namespace trainmark::slurm
