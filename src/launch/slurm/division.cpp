#include "launch/slurm/division.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "core/command_line.h"
#include "frontend/command_text.h"
#include "plan/jobs.h"
#include "training/point.h"

namespace trainmark::slurm {
namespace {

constexpr int64_t kDefaultMinutes = 60;
constexpr int64_t kStartMinutes = 5;
/// Slurm's own default is one CPU a task, which would starve a GPU.
constexpr int64_t kCpusPerDevice = 4;

int64_t share_of(int64_t total, int64_t nodes) { return (total + nodes - 1) / nodes; }

std::vector<std::string> command_words(const Trial& trial) {
  return expanded_words(trial.command.value_or(""), variable);
}

/// The number after the first of these flags; 1 without one.
int64_t count_after(const std::vector<std::string>& words, const std::vector<std::string>& flags) {
  for (size_t at = 0; at < words.size(); ++at) {
    const std::vector<std::string> halves = split(words[at], '=');
    if (std::ranges::count(flags, replace_all(halves.front(), "_", "-")) == 0) continue;
    const std::string& count =
        halves.size() > 1 ? halves[1] : words[std::min(at + 1, words.size() - 1)];
    return std::max<int64_t>(parse_integer(count).value_or(1), 1);
  }
  return 1;
}

int64_t tasks_of_srun(std::vector<std::string> words, int64_t nodes) {
  for (std::string& word : words) {
    if (word.starts_with("-n") && parse_integer(word.substr(2))) word.insert(2, "=");  // -n4
  }
  const int64_t all = count_after(words, {"-n", "--ntasks"});
  // Beside a total, the number for a node is only a limit.
  return all > 1 ? all : nodes * count_after(words, {"--ntasks-per-node"});
}

int64_t processes_of(const Trial& trial, int64_t nodes) {
  const std::vector<std::string> words = command_words(trial);
  if (words.empty()) return 1;
  if (words.front() == "srun") return tasks_of_srun(words, nodes);
  return std::max(trial.replicas, mpirun_processes(words).value_or(1));
}

int64_t gpus_on_each_node(const Trial& trial, const Options& options, const Partition* partition) {
  if (trial.is_model()) {
    const TrainingPoint point(trial.parameters);
    return point.on_gpu() ? share_of(point.devices, options.nodes) : 0;
  }
  // A command does not say what it needs: one GPU for each process, where there are GPUs.
  // torchrun and deepspeed count a node's ranks, and accelerate those of all nodes.
  const std::vector<std::string> words = command_words(trial);
  const int64_t wanted =
      std::max({share_of(processes_of(trial, options.nodes), options.nodes),
                count_after(words, {"--nproc-per-node", "--num-gpus"}),
                share_of(count_after(words, {"--num-processes"}), options.nodes)});
  return options.gpus_per_node.value_or(partition ? std::min(wanted, partition->most_gpus)
                                                  : wanted);
}

/// Null if it is not known.
const Partition* partition_of(const Trial& trial, const Options& options, const Site& site) {
  const std::string named = trial.parameters.get(kPartitionAxis);
  const bool needs_gpus = trial.is_model() ? TrainingPoint(trial.parameters).on_gpu()
                                           : options.gpus_per_node > 0 || options.asks_for_gpus();
  return site.find(named.empty() && needs_gpus ? site.gpu_route : named);
}

void check_partitions(const Options& options, const Site& site) {
  std::vector<std::string> known;
  known.reserve(site.partitions.size());
  for (const Partition& partition : site.partitions) known.push_back(partition.name);
  for (const std::string& name : options.partitions) {
    if (known.empty() || site.find(name) != nullptr) continue;
    throw InputError("Invalid partition name specified: " + name, suggest(name, known));
  }
}

void add_axes(Suite& suite, const Options& options) {
  // The trials of a run that is repeated have these already.
  if (options.nodes > 1) {
    for (Trial& trial : suite.trials) trial.parameters.set("nodes", std::to_string(options.nodes));
  }
  if (options.partitions.empty() || suite.trials.front().parameters.has(kPartitionAxis)) return;
  if (suite.trials.size() * options.partitions.size() > kMostTrials) {
    throw InputError(
        fmt::format("the axes make more than the limit of {} trials", format_number(kMostTrials)));
  }
  const std::vector<Trial> plain = std::exchange(suite.trials, {});
  for (const std::string& partition : options.partitions) {
    for (Trial trial : plain) {
      trial.origin = suite.trials.size();
      trial.parameters.set(kPartitionAxis, partition);
      if (options.partitions.size() > 1) {
        trial.name += fmt::format("{}partition={}", trial.name.empty() ? "" : " ", partition);
        if (!trial.cell.empty()) trial.cell += " partition=" + partition;
      }
      suite.trials.push_back(std::move(trial));
    }
  }
}

std::optional<std::string> obstacle(const Trial& trial, const Options& options, const Site& site) {
  const int64_t devices = count_of(trial.parameters, "devices");
  if (trial.is_model() && devices % options.nodes != 0) {
    return fmt::format("{} cannot be shared among {} nodes; --devices counts those of all nodes",
                       plural(devices, "device"), options.nodes);
  }
  const Partition* partition = partition_of(trial, options, site);
  if (partition == nullptr) return std::nullopt;
  if (options.nodes > partition->nodes) {
    return fmt::format("it needs {}, and partition {} has {}", plural(options.nodes, "node"),
                       partition->name, partition->nodes);
  }
  const int64_t gpus = gpus_on_each_node(trial, options, partition);
  if (gpus > partition->most_gpus && site.counts_gpus() && !options.asks_for_gpus()) {
    return fmt::format("it needs {} on a node, and those of partition {} have {}",
                       plural(gpus, "GPU"), partition->name, partition->most_gpus);
  }
  return std::nullopt;
}

void settle_the_impossible(Suite& suite, const Options& options, const Site& site) {
  std::optional<std::string> first;
  bool any_left = false;
  for (Trial& trial : suite.trials) {
    if (trial.verdict != Outcome::planned) continue;
    const std::optional<std::string> cause = obstacle(trial, options, site);
    any_left = any_left || !cause;
    if (!cause) continue;
    trial.verdict = Outcome::unsupported;
    trial.reason = {NoticeCode::cluster_limit, *cause};
    if (!first) first = cause;
  }
  if (first && !any_left) throw InputError("no trial can run on this cluster: " + *first);
}

/// Each partition is cut on its own, so that `needs` links no trials across them.
std::vector<Job> cut(const Suite& suite) {
  std::map<std::string, std::vector<size_t>> by_partition;
  for (const Trial& trial : suite.trials) {
    by_partition[trial.parameters.get(kPartitionAxis)].push_back(&trial - suite.trials.data());
  }
  std::vector<Job> jobs;
  for (const auto& [partition, places] : by_partition) {
    Suite part{.kind = suite.kind, .workloads = suite.workloads, .settings = suite.settings};
    for (const size_t place : places) part.trials.push_back(suite.trials[place]);
    for (Job& job : make_jobs(part, Grain::fine)) {
      for (size_t& trial : job.trials) trial = places[trial];
      jobs.push_back(std::move(job));
    }
  }
  put_in_order(jobs);
  return jobs;
}

}  // namespace

std::vector<Job> divide(Suite& suite, const Options& options, const Site& site) {
  if (suite.traits().predicts) {
    throw InputError("fit runs nothing on a device, so it needs no --slurm",
                     "name the cluster's GPU with --gpu");
  }
  if (suite.traits().measures_commits && options.partitions.size() > 1) {
    throw InputError("commits take turns within one job", "name one partition in --partitions");
  }
  check_partitions(options, site);
  add_axes(suite, options);
  settle_the_impossible(suite, options, site);
  std::vector<Job> jobs = cut(suite);
  int64_t count = 0;
  for (const Job& job : jobs) {
    if (job.repeat > 0U) break;  // Later repeats come last, and are skipped with their first.
    if (!options.max_num_jobs || !has_work(suite, job) || ++count <= *options.max_num_jobs)
      continue;
    for (const size_t place : job.trials) {
      Trial& trial = suite.trials[place];
      if (trial.verdict != Outcome::planned) continue;
      trial.verdict = Outcome::skipped;
      trial.reason = {NoticeCode::cluster_limit,
                      fmt::format("beyond --max-num-jobs {}", *options.max_num_jobs)};
    }
  }
  return jobs;
}

bool has_work(const Suite& suite, const Job& job) {
  return std::ranges::any_of(
      job.trials, [&](size_t place) { return suite.trials[place].verdict == Outcome::planned; });
}

Request request_of(const Suite& suite, const Job& job, const Options& options, const Site& site) {
  Request request{.partition = suite.trials[job.trials.front()].parameters.get(kPartitionAxis),
                  .nodes = options.nodes,
                  .names_gpus = site.counts_gpus()};
  const Partition* partition = partition_of(suite.trials[job.trials.front()], options, site);
  for (const size_t place : job.trials) {
    const Trial& trial = suite.trials[place];
    if (trial.verdict != Outcome::planned) continue;
    request.gpus = std::max(request.gpus, gpus_on_each_node(trial, options, partition));
    request.tasks =
        std::max(request.tasks, share_of(processes_of(trial, options.nodes), options.nodes));
  }
  const int64_t devices =
      std::max({request.gpus, request.tasks, share_of(job.devices, options.nodes)});
  int64_t cpus_each = kCpusPerDevice;
  request.minutes = kDefaultMinutes;
  if (const auto timeout = suite.settings.timeout) {
    const auto attempts = static_cast<double>(expected_attempts(suite, job));
    request.minutes = std::max(
        request.minutes, static_cast<int64_t>(timeout->count() * attempts / 60) + kStartMinutes);
  }
  if (partition != nullptr) {
    // No more than the devices' share of the node, which would keep others from the rest of it.
    const int64_t sharers = std::max(devices, partition->most_gpus);
    cpus_each = std::clamp<int64_t>(partition->least_cpus / sharers, 1, kCpusPerDevice);
    request.minutes = std::min(request.minutes, partition->most_minutes.value_or(request.minutes));
  }
  request.cpus = std::max<int64_t>(cpus_each * devices / request.tasks, 1);
  request.minutes = options.minutes.value_or(request.minutes);
  return request;
}

}  // namespace trainmark::slurm
