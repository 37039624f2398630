#include "launch/slurm/remote_inventory.h"

#include <algorithm>

#include "base/text.h"
#include "launch/local/local_launcher.h"
#include "os/terminal.h"
#include "probe/environment.h"
#include "training/config_facts.h"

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

/// Sites name their types as they like: "v100", "volta", "quadro_rtx_6000", "2080ti".
bool has_bf16(const std::string& gpu_type) {
  std::string type = lowercase(gpu_type);
  std::erase_if(type, [](char c) { return c == '_' || c == '-' || c == ' '; });
  const auto is_in_type = [&](const char* word) { return contains(type, word); };
  constexpr const char* kBeforeAmpere[] = {
      "kepler", "k20",  "k40",   "k80",  "maxwell", "m40",     "m60",     "pascal", "p100",
      "p40",    "p4",   "p6000", "gtx",  "1080",    "titan",   "volta",   "v100",   "turing",
      "t4",     "2060", "2070",  "2080", "rtx4000", "rtx5000", "rtx6000", "rtx8000"};
  constexpr const char* kLaterOfSameNumber[] = {"ada", "pro", "blackwell"};
  return std::ranges::none_of(kBeforeAmpere, is_in_type) ||
         std::ranges::any_of(kLaterOfSameNumber, is_in_type);
}

}  // namespace

Inventory remote_inventory(const Settings& settings, const Options& options, const Site& site,
                           const std::vector<ModelWorkload>& models) {
  Inventory inventory{.is_local = false, .bf16 = has_bf16(options.gpu_type)};
  bool any_gpu = site.partitions.empty();
  for (const std::string& name :
       options.partitions.empty() ? std::vector{site.gpu_route} : options.partitions) {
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
