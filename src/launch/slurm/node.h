#pragma once

// One node's part in an attempt that spans several. srun starts it, and it talks to the agent only
// through its arguments and files in the attempt's folder.

#include <string>
#include <vector>

#include "core/attempt.h"
#include "probe/telemetry.h"

namespace trainmark {

/// The variables that differ from node to node, and so are expanded there.
[[nodiscard]] const std::vector<std::string>& node_variables();

struct NodeOrders {
  std::string folder;  ///< The attempt's.
  int64_t nodes = 1;
  int64_t head = 0;  ///< Slurm's number for the agent's node, which gets rank 0.
  DeviceUse use;     ///< Of one node.
};

/// The words that run `program` under `run_node`.
[[nodiscard]] std::vector<std::string> node_words(const NodeOrders& orders,
                                                  const std::vector<std::string>& program);

/// Runs the program with NODE_RANK set, samples this node's devices meanwhile, and writes what they
/// said. Returns the program's exit status.
[[nodiscard]] int run_node(const std::string& orders, std::vector<std::string> program);

/// Tells each node to kill its program, and waits until they have.
void kill_on_nodes(const Attempt& attempt, int64_t nodes);

/// The telemetry of all nodes together, with rates over the window of the agent's `own`. What any
/// node does not tell is unknown.
[[nodiscard]] Telemetry gather_nodes(const Attempt& attempt, int64_t nodes, const Telemetry& own);

}  // namespace trainmark
