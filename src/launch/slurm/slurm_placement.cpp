#include "launch/slurm/slurm_placement.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/text.h"
#include "core/command_line.h"
#include "launch/slurm/node.h"
#include "os/files.h"
#include "training/point.h"

namespace trainmark {
namespace {

int64_t slurm_number(const char* name, int64_t fallback) {
  return parse_integer(variable(name).value_or("")).value_or(fallback);
}

/// Old versions of Slurm only list them.
int64_t gpus_on_node() {
  const auto listed = std::ssize(split_list(variable("SLURM_JOB_GPUS").value_or("")));
  return slurm_number("SLURM_GPUS_ON_NODE", listed);
}

/// The job's tasks on the node that has the fewest, from a list such as "2(x3),1".
int64_t least_tasks_on_a_node() {
  std::vector<int64_t> counts;
  for (const std::string& group : split_list(variable("SLURM_TASKS_PER_NODE").value_or(""))) {
    counts.push_back(parse_integer(split(group, '(').front()).value_or(1));
  }
  return counts.empty() ? 1 : std::ranges::min(counts);
}

bool uses(const Trial& trial, std::initializer_list<std::string_view> programs) {
  return std::ranges::any_of(split_words(trial.command.value_or("")), [&](const Path& word) {
    return is_among(word.stem().string(), programs);
  });
}

/// Such a command is run once, and reaches the other nodes by itself.
bool starts_own_ranks(const Trial& trial) {
  return uses(trial, {"mpirun", "mpiexec", "srun", "horovodrun"});
}

bool is_free(uint16_t port) {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

/// By the job's id, since jobs can share a node, and below the ports that the kernel hands out.
uint16_t rendezvous_port() {
  constexpr int64_t kFirst = 15'000;
  constexpr int64_t kCount = 14'000;
  const auto nth = [job = slurm_number("SLURM_JOB_ID", 0)](int64_t tries) {
    return static_cast<uint16_t>(kFirst + (job + tries * 997) % kCount);
  };
  int64_t tries = 0;
  while (tries < 100 && !is_free(nth(tries))) ++tries;
  return nth(tries);
}

/// What torchrun's flags take; it also reads each from the variable with PET_ in front.
Properties rendezvous(int64_t nodes, int64_t processes_per_node) {
  utsname system{};
  uname(&system);
  Properties variables{{"MASTER_ADDR", variable("TRAINMARK_MASTER_ADDR").value_or(system.nodename)},
                       {"MASTER_PORT", std::to_string(rendezvous_port())},
                       {"NNODES", std::to_string(nodes)},
                       {"NPROC_PER_NODE", std::to_string(processes_per_node)}};
  for (const auto& [name, value] : Properties(variables)) {
    // On one node a bare torchrun keeps its meaning, and only gets a port of its own.
    if (nodes > 1 || name == "MASTER_PORT") variables.set("PET_" + name, value);
  }
  return variables;
}

/// The batch script mostly runs on the first node of the allocation, but need not.
int64_t own_node_number() {
  const Output names = capture({.words = {"scontrol", "show", "hostnames"}}, Seconds(30));
  const std::vector<std::string> nodes = split_list(names.out, '\n');
  const auto own = std::ranges::find(nodes, variable("SLURMD_NODENAME").value_or(""));
  return own == nodes.end() ? 0 : own - nodes.begin();
}

void start_on_every_node(const NodeOrders& orders, Program& program) {
  std::vector<std::string> words{"srun",
                                 fmt::format("--nodes={}", orders.nodes),
                                 fmt::format("--ntasks={}", orders.nodes),
                                 "--ntasks-per-node=1",
                                 "--kill-on-bad-exit=1",
                                 "--wait=0",
                                 "--export=ALL",
                                 "--mpi=none",
                                 "--quiet"};
  // Not every srun takes this over from sbatch. It confines the step, whose one task on a node
  // stands for all that the job has there.
  if (const int64_t cpus = slurm_number("SLURM_CPUS_PER_TASK", 0); cpus > 0) {
    words.push_back(fmt::format("--cpus-per-task={}", cpus * least_tasks_on_a_node()));
  }
  for (std::string& word : node_words(orders, program.words)) words.push_back(std::move(word));
  program.words = std::move(words);
}

}  // namespace

void SlurmPlacement::place_worker(const Attempt& attempt, Program& program) const {
  const TrainingPoint point(attempt.trial.parameters);
  const DeviceUse use{point.on_gpu() ? DeviceUse::Kind::gpu : DeviceUse::Kind::cpu,
                      point.devices / nodes_, point.precision};
  for (const auto& entry : rendezvous(nodes_, use.count)) program.variables.push_back(entry);
  program.words.insert(program.words.begin() + 1, {"-m", "torch.distributed.run"});
  start_on_every_node({attempt.folder, nodes_, own_node_number(), use}, program);
}

Properties SlurmPlacement::variables(const Trial& trial) const {
  Properties variables = rendezvous(nodes_, std::max<int64_t>(gpus_on_node(), 1));
  if (uses(trial, {"srun"})) {
    // After `sbatch --export=NONE` srun would drop the workload's variables, and ours.
    variables.set("SLURM_EXPORT_ENV", "ALL");
    // The srun of 22.05 and 23.02 reads the job's CPUs only under this name.
    const auto cpus = variable("SLURM_CPUS_PER_TASK");
    if (cpus && !variable("SRUN_CPUS_PER_TASK")) variables.set("SRUN_CPUS_PER_TASK", *cpus);
  }
  if (starts_own_ranks(trial)) return variables;
  variables.set("NODE_RANK", "0");
  if (nodes_ == 1) return variables;
  // A script that is started without torchrun is one rank on each node.
  variables.merge({{"WORLD_SIZE", std::to_string(nodes_)}, {"LOCAL_RANK", "0"}});
  for (const std::string& name : node_variables()) variables.set(name, "${" + name + "}");
  return variables;
}

void SlurmPlacement::place_command(const Attempt& attempt, Program& program) const {
  if (!spans_nodes() || starts_own_ranks(attempt.trial)) return;
  std::erase_if(program.variables,
                [](const auto& entry) { return entry.second == "${" + entry.first + "}"; });
  start_on_every_node({attempt.folder, nodes_, own_node_number()}, program);
}

void SlurmPlacement::kill_elsewhere(const Attempt& attempt) const {
  if (spans_nodes() && !starts_own_ranks(attempt.trial)) kill_on_nodes(attempt, nodes_);
}

Telemetry SlurmPlacement::telemetry(const Attempt& attempt, Telemetry own) const {
  if (!spans_nodes()) return own;
  // One node's figures would pass for those of all.
  if (starts_own_ranks(attempt.trial)) return {.hardware = own.hardware};
  return gather_nodes(attempt, nodes_, own);
}

}  // namespace trainmark
