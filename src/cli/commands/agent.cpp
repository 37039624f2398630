#include "cli/command.h"
#include "launch/batch_job.h"
#include "launch/local/service.h"

namespace trainmark {
namespace {

int agent_command(const Arguments& arguments) {
  const auto& words = arguments.operands;
  if (words.size() == 2) {
    run_stored_job(RunFolder(std::filesystem::absolute(words[0])), read_count("JOB", words[1], 0));
  } else {
    serve_launcher();
  }
  return 0;
}

// Launchers start this; people do not.
const Registration kAgent([] {
  return Command{"agent", "", {"[RUN_FOLDER JOB]", "the job to run here", 0, 2},
                 {},      "", agent_command};
});

}  // namespace
}  // namespace trainmark
