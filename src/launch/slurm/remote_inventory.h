#pragma once

#include "core/suite.h"
#include "launch/slurm/client.h"
#include "launch/slurm/options.h"
#include "training/inventory.h"

namespace trainmark::slurm {

/// What a login node can know. Slurm tells whether there are GPUs. The worker describes the models
/// where PyTorch is installed here, and otherwise their configs must do.
[[nodiscard]] Inventory remote_inventory(const Settings& settings, const Options& options,
                                         const Site& site,
                                         const std::vector<ModelWorkload>& models);

}  // namespace trainmark::slurm
