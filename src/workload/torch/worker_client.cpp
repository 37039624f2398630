#include "workload/torch/worker_client.h"

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "training/axes.h"

namespace trainmark {

Json new_request(const char* op) {
  constexpr int kProtocol = 1;
  return {{"protocol", kProtocol}, {"op", op}};
}

Json trial_request(const char* op, const Suite& suite, const Trial& trial) {
  const ModelWorkload* model = suite.workloads.at(trial.workload).model();
  const auto targets = trial.parameters.find("lora-targets");
  Json request = new_request(op);
  request["model"] = model != nullptr ? Json(*model) : Json();
  request["device"] = trial.parameters.get("device", "cpu");
  request["memory_limit"] = suite.settings.memory_limit;
  request["trial"] = axes_for_worker(trial.parameters);
  request["trial"]["lora_targets"] = targets ? Json(split_list(*targets)) : Json();
  return request;
}

Notices warnings_in(const Json& event) {
  Notices warnings;
  for (const Json& warning : field_or<Json>(event, "warnings")) {
    warnings.push_back(
        {notice_code_named(warning.at("code").get<std::string>()), warning.at("text")});
  }
  return warnings;
}

}  // namespace trainmark
