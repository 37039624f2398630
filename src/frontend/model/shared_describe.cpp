#include "frontend/model/shared_describe.h"

#include <map>
#include <tuple>
#include <utility>

namespace trainmark {
namespace {

using Question = std::tuple<std::string, std::string, bool, std::string>;

Question question_about(const ModelWorkload& model) {
  return {model.id, model.task, model.trust_remote_code, model.options.key()};
}

}  // namespace

Inventory describe_blindly(const std::vector<ModelWorkload>& models) {
  Inventory inventory{.is_local = false};
  for (const ModelWorkload& model : models) {
    inventory.models.push_back({.id = model.id, .config = model.config, .task = model.task});
  }
  return inventory;
}

Describe describe_together(const std::vector<ModelStudy>& studies, const Describe& describe) {
  std::vector<ModelWorkload> distinct;
  std::map<Question, size_t> places;
  // Only add_models knows which models it will ask about, so a dry run of it collects them.
  for (const ModelStudy& study : studies) {
    Suite scratch;
    add_models(scratch, study, [&](const std::vector<ModelWorkload>& models) {
      for (const ModelWorkload& model : models) {
        if (places.emplace(question_about(model), distinct.size()).second)
          distinct.push_back(model);
      }
      return describe_blindly(models);
    });
  }
  if (distinct.empty()) return describe_blindly;
  Inventory machine = describe(distinct);
  std::vector<ModelFacts> facts = std::exchange(machine.models, {});
  return [machine, facts, places](const std::vector<ModelWorkload>& models) {
    Inventory inventory = machine;
    for (const ModelWorkload& model : models) {
      inventory.models.push_back(facts.at(places.at(question_about(model))));
    }
    return inventory;
  };
}

}  // namespace trainmark
