#include "launch/slurm/node.h"

#include <unistd.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/command_line.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "probe/sampler.h"

namespace trainmark {
namespace {

/// A node does not know when the steps are steady, so it reports in slices of this length, which
/// is enough for any sensor.
constexpr Seconds kSlice{1.1};
/// How long the agent waits for a report that a shared file system shows late.
constexpr Seconds kReportPatience{20};

using Slices = std::vector<Telemetry>;

Path report_file(const Path& folder, int64_t rank) {
  return folder / fmt::format("node-{}.json", rank);
}

Path kill_file(const Path& folder) { return folder / "kill"; }

/// The slices that lie within the window. The last slice of a report is the one to ask for what
/// holds for the whole attempt.
Slices slices_within(const Slices& report, const Telemetry& window) {
  Slices inside;
  std::ranges::copy_if(report, std::back_inserter(inside), [&](const Telemetry& slice) {
    return slice.from >= window.from && slice.to <= window.to && slice.gpus == report.back().gpus &&
           slice.to - slice.from >= kSlice.count() - 0.05;
  });
  return inside;
}

std::optional<double> mean_of(const Slices& slices, std::optional<double> Telemetry::*rate) {
  double sum = 0;
  double length = 0;
  for (const Telemetry& slice : slices) {
    if (!(slice.*rate)) return std::nullopt;
    sum += *(slice.*rate) * (slice.to - slice.from);
    length += slice.to - slice.from;
  }
  return length > 0 ? std::optional(sum / length) : std::nullopt;
}

std::optional<double> plus(std::optional<double> a, std::optional<double> b) {
  return a && b ? std::optional(*a + *b) : std::nullopt;
}

}  // namespace

void to_json(Json& json, const Notice& notice) { write_field(json, "", notice); }
void from_json(const Json& json, Notice& notice) { read_field(json, "", notice); }
TRAINMARK_JSON_FIELDS(DeviceUse, FIELD(kind) FIELD(count) FIELD(precision))
TRAINMARK_JSON_FIELDS(NodeOrders, FIELD(folder) FIELD(nodes) FIELD(head) FIELD(use))
TRAINMARK_JSON_FIELDS(Telemetry,
                      FIELD(hardware) FIELD(gpus) FIELD(uuids) FIELD(peak_memory) FIELD(capacity)
                          FIELD(from) FIELD(to) FIELD(utilization) FIELD(watts) FIELD(peak_flops)
                              FIELD(warnings) FIELD(intruder))

const std::vector<std::string>& node_variables() {
  static const std::vector<std::string> names{
      "NODE_RANK",       "PET_NODE_RANK",       "RANK", "SLURM_NODEID", "SLURM_PROCID",
      "SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES"};
  return names;
}

std::vector<std::string> node_words(const NodeOrders& orders,
                                    const std::vector<std::string>& program) {
  std::vector<std::string> words{own_program(), "node", "--", dump_json(orders)};
  words.insert(words.end(), program.begin(), program.end());
  return words;
}

int run_node(const std::string& orders_text, std::vector<std::string> program) {
  const auto orders = parse_json(orders_text, "the node's orders").get<NodeOrders>();
  const int64_t number = read_count("$SLURM_NODEID", variable("SLURM_NODEID").value_or(""), 0);
  const int64_t rank = (number - orders.head + orders.nodes) % orders.nodes;
  Properties own;
  for (const char* name : {"NODE_RANK", "PET_NODE_RANK", "RANK"})
    own.set(name, std::to_string(rank));
  for (std::string& word : program) {
    word = expand_variables(word, [&](const std::string& name) -> std::optional<std::string> {
      if (std::ranges::count(node_variables(), name) == 0) return std::nullopt;
      return own.has(name) ? own.find(name) : variable(name);
    });
  }

  watch_signals();
  adopt_orphans();
  Sampler sampler;
  sampler.begin(orders.use, {});
  Process process({.words = program,
                   .variables = {own.begin(), own.end()},
                   .out = STDOUT_FILENO,
                   .err = STDERR_FILENO});
  Slices report;
  bool kills = false;
  for (Stopwatch slice; !process.poll() && interruption() == 0 && !kills;) {
    wait_readable({}, Sampler::kPeriod);
    kills = try_read_file(kill_file(orders.folder)).has_value();
    sampler.sample();
    if (slice.elapsed() < kSlice) continue;
    report.push_back(sampler.finish());
    sampler.begin_steady();
    slice = Stopwatch();
  }
  const std::optional<Exit> exit = process.poll();
  report.push_back(sampler.finish());
  if (kills) kill_descendants({});
  write_file_atomically(report_file(orders.folder, rank), dump_json(report) + "\n", false);
  end_descendants({}, Seconds(2));
  if (kills) return 0;  // Else srun would end the other nodes before they have reported.
  return exit ? exit->code : 128 + interruption();
}

void kill_on_nodes(const Attempt& attempt, int64_t nodes) {
  write_file(kill_file(attempt.folder), "");
  const Stopwatch clock;
  for (int64_t rank = 0; rank < nodes; ++rank) {
    while (!try_read_file(report_file(attempt.folder, rank)) && clock.elapsed() < kReportPatience &&
           interruption() == 0) {
      wait_readable({}, Seconds(0.05));
    }
  }
}

Telemetry gather_nodes(const Attempt& attempt, int64_t nodes, const Telemetry& own) {
  Telemetry all{.from = own.from, .to = own.to, .utilization = 0, .watts = 0};
  std::vector<std::string> hardware;
  bool knows_memory = true;
  const Stopwatch clock;
  for (int64_t rank = 0; rank < nodes; ++rank) {
    const Path file = report_file(attempt.folder, rank);
    std::optional<std::string> text;
    while (!(text = try_read_file(file)) && attempt.outcome == Outcome::ok &&
           clock.elapsed() < kReportPatience && interruption() == 0) {
      wait_readable({}, Seconds(0.2));
    }
    if (!text) {
      Telemetry none{.hardware = own.hardware};
      if (attempt.outcome == Outcome::ok) {
        none.warnings.push_back(
            {NoticeCode::node_silent, fmt::format("node {} did not report on its devices", rank)});
      }
      return none;
    }
    const auto report = parse_json(*text, file).get<Slices>();
    const Telemetry& whole = report.at(report.size() - 1);
    add_once(hardware, whole.hardware);
    all.gpus += whole.gpus;
    all.uuids.insert(all.uuids.end(), whole.uuids.begin(), whole.uuids.end());
    knows_memory = knows_memory && whole.peak_memory;
    all.peak_memory = std::max(all.peak_memory, whole.peak_memory);
    all.capacity = rank == 0 ? whole.capacity : std::min(all.capacity, whole.capacity);
    all.peak_flops = whole.peak_flops;

    Slices inside = slices_within(report, own);
    all.utilization = plus(all.utilization, mean_of(inside, &Telemetry::utilization));
    all.watts = plus(all.watts, mean_of(inside, &Telemetry::watts));
    inside.push_back(whole);
    for (const Telemetry& slice : inside) {
      const std::string node = fmt::format("node {}: ", rank);
      for (const Notice& warning : slice.warnings)
        add_once(all.warnings, {warning.code, node + warning.cause});
      if (slice.intruder && !all.intruder) {
        all.intruder = {slice.intruder->code, node + slice.intruder->cause};
      }
    }
  }
  all.hardware = join(hardware, ", ");
  if (hardware.size() > 1) all.peak_flops.reset();
  if (!knows_memory) all.peak_memory.reset();
  if (all.utilization) *all.utilization /= static_cast<double>(nodes);
  if (all.watts) all.joules = *all.watts * (own.to - own.from);
  return all;
}

}  // namespace trainmark
