#include "launch/slurm/node.h"

#include "cli/command.h"

namespace trainmark {
namespace {

int node_command(const Arguments& arguments) {
  const auto& words = arguments.operands;
  return run_node(words[0], {words.begin() + 1, words.end()});
}

// The agent starts this through srun; people do not.
const Registration kNode([] {
  return Command{"node", "", {"ORDERS PROGRAM...", "what to run on this node", 2, kAny},
                 {},     "", node_command};
});

}  // namespace
}  // namespace trainmark
