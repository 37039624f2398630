#include "launch/local/service.h"

#include <fcntl.h>

#include "agent/agent.h"
#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "os/signals.h"
#include "workload/torch/describe.h"

namespace trainmark {
namespace {

constexpr int kLauncher = 3;

Json answer_describe(const Json& request, Agent& agent) {
  Settings settings;
  request.at("python").get_to(settings.python);
  request.at("fresh").get_to(settings.fresh);
  try {
    const auto models = request.at("models").get<std::vector<ModelWorkload>>();
    return {{"events", describe_models(settings, models, agent.worker_parent())}};
  } catch (const ModelError& refusal) {
    return {{"error", refusal.what()}, {"hint", refusal.hint()}, {"model", refusal.id()}};
  } catch (const Error& refusal) {
    return {{"error", refusal.what()}, {"hint", refusal.hint()}};
  }
}

}  // namespace

void serve_launcher() {
  if (fcntl(kLauncher, F_SETFD, FD_CLOEXEC) != 0)
    throw InputError("agent needs RUN_FOLDER and JOB");
  Channel launcher{Descriptor(kLauncher)};
  const Placement here;
  Agent agent(here, [&](const Event& event) {
    // The engine may be held up by a slow reader, and a running trial must not be.
    if (event.kind != Event::Kind::status || has_room(launcher.fd())) launcher.send(event);
  });
  std::optional<RunPlan> plan;
  while (launcher.fd() >= 0) {
    throw_if_interrupted();
    const auto request = launcher.receive();
    if (!request) {
      if (launcher.fd() >= 0) wait_readable({launcher.fd()}, std::nullopt);
    } else if (request->at("op") == "describe") {
      launcher.send(answer_describe(*request, agent));
    } else {
      Event ended{.kind = Event::Kind::ended, .job = request->at("job").get<size_t>()};
      try {
        const RunFolder folder(request->at("folder").get<std::string>());
        if (!plan) plan = folder.read_plan();
        agent.run(plan->suite, plan->jobs.at(ended.job), folder.job(ended.job),
                  request->at("echo"));
      } catch (const Error& fault) {
        ended.text = fault.what();
      }
      launcher.send(ended);
    }
  }
}

}  // namespace trainmark
