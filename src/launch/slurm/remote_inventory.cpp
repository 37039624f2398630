#include "launch/slurm/remote_inventory.h"

#include <algorithm>

#include "base/text.h"
#include "launch/local/local_launcher.h"
#include "os/terminal.h"
#include "probe/environment.h"
#include "training/config_facts.h"
#include "training/device_table.h"

namespace trainmark::slurm {
namespace {

std::vector<ModelFacts> facts_of(const Settings& settings,
                                 const std::vector<ModelWorkload>& models) {
  const Properties versions = python_versions(settings.python);
  if (versions.has("torch") && versions.has("transformers")) {
    try {
      return make_local_launcher(settings, false)->describe(models).models;
    } catch (const ModelError&) {
      throw;  // An unknown or gated model would fail on the nodes too.
    } catch (const Error& fault) {
      warn(fmt::format("PyTorch does not work on this node: {}", fault.what()));
    }
  }
  std::vector<ModelFacts> facts;
  facts.reserve(models.size());
  for (const ModelWorkload& model : models) facts.push_back(facts_from_config(model));
  return facts;
}

bool has_bf16(const std::string& gpu_type) {
  // Sites call their types "v100" or "t4", which the table knows by size.
  return std::ranges::none_of(device_models(), [&](const DeviceModel& model) {
    return !model.has_bf16 && contains(lowercase(gpu_type), split(model.name, '-').front());
  });
}

}  // namespace

Inventory remote_inventory(const Settings& settings, const Options& options, const Site& site,
                           const std::vector<ModelWorkload>& models) {
  Inventory inventory{.is_local = false, .bf16 = has_bf16(options.gpu_type)};
  bool any_gpu = site.partitions.empty();
  for (const std::string& name :
       options.partitions.empty() ? std::vector<std::string>{""} : options.partitions) {
    const Partition* partition = site.find(name);
    if (partition == nullptr) continue;
    any_gpu = any_gpu || partition->most_gpus > 0;
    if (options.gpu_type.empty() && !std::ranges::all_of(partition->gpu_types, has_bf16)) {
      inventory.bf16 = false;
    }
  }
  if (any_gpu) inventory.gpus.push_back({.name = options.gpu_type});
  inventory.models = facts_of(settings, models);
  return inventory;
}

}  // namespace trainmark::slurm
