#pragma once

#include <memory>

#include "launch/launcher.h"

namespace trainmark {

/// Runs jobs on a Slurm cluster by Settings::launcher, with the options of `this_invocation` laid
/// over those: --yes and --detach are never stored. Throws InputError for a wrong option.
[[nodiscard]] std::unique_ptr<Launcher> make_slurm_launcher(const Settings& settings,
                                                            const Properties& this_invocation);

}  // namespace trainmark
