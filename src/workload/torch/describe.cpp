#include "workload/torch/describe.h"

#include "base/json.h"
#include "core/codec.h"
#include "os/signals.h"
#include "workload/torch/emulated_gpu.h"
#include "workload/torch/worker_session.h"

namespace trainmark {

TRAINMARK_JSON_FIELDS(GpuFacts, FIELD(name) FIELD(uuid) FIELD(memory_bytes))
TRAINMARK_JSON_FIELDS(Inventory, FIELD(versions) FIELD(gpus) FIELD(gpu_fault) FIELD(gpu_cure)
                                     FIELD(bf16) FIELD(threads))
TRAINMARK_JSON_FIELDS(ModelFacts,
                      FIELD(id) FIELD(task) FIELD(has_tokens) FIELD(max_context) FIELD(attention)
                          FIELD(layers) FIELD(heads) FIELD(kv_heads) FIELD(has_tp_plan)
                              FIELD(is_rotary) FIELD(media_tokens) FIELD(has_images)
                                  FIELD(image_size) FIELD(audio_seconds) FIELD(experts)
                                      FIELD(splits_context))

Json describe_models(const Settings& settings, const std::vector<ModelWorkload>& models,
                     WorkerParent& parent) {
  const TemporaryFolder logs;
  const Extractor extractor({});
  Sampler sampler;
  sampler.begin({.kind = DeviceUse::Kind::cpu}, parent.pids());
  Watch watch(logs.path(), extractor, sampler, {});
  // The parent that this starts can then serve the emulations too.
  const Properties variables =
      settings.gpu.empty() ? Properties() : emulation_of_target(settings).variables;
  Json request = new_request("describe");
  request["models"] = models;

  Json events = Json::array();
  Attempt attempt;
  const auto listener = [&](const Json& event) {
    events.push_back(event);
    return Json();
  };
  const Placement here;
  WorkerSession worker(settings.python, variables, here, parent, watch, settings.fresh);
  worker.ask(request, listener, attempt);
  throw_if_interrupted();
  if (attempt.outcome == Outcome::ok) return events;
  const Notice& reason = attempt.reason;
  if (worker.refused_model().empty()) throw InputError(reason.cause, reason.hint);
  throw ModelError(reason.cause, reason.hint, worker.refused_model());
}

Inventory inventory_from(const Json& events) {
  Inventory inventory;
  for (const Json& event : events) {
    if (event.at("event") == "machine") event.get_to(inventory);
    if (event.at("event") != "model") continue;
    ModelFacts& facts = inventory.models.emplace_back(event.get<ModelFacts>());
    if (const auto config = field_or<Json>(event, "config"); !config.is_null()) {
      facts.config = dump_json(config);
    }
  }
  return inventory;
}

}  // namespace trainmark
