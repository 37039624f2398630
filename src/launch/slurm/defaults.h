#pragma once

#include <string>
#include <vector>

#include "core/properties.h"

namespace trainmark::slurm {

/// The options that the site and the user have set for every run, in slurm.conf files and in
/// $SBATCH_PARTITION. `names` are those that a file may set. Throws InputError with the place.
[[nodiscard]] Properties default_options(const std::vector<std::string>& names);

/// Raw options add up, with the later winning in sbatch; any other replaces the earlier.
void lay_over(Properties& options, const std::string& name, const std::string& value);

}  // namespace trainmark::slurm
