#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/product.h"
#include "interop/optimum/hydra_config.h"
#include "interop/optimum/hydra_values.h"
#include "os/files.h"

namespace trainmark {

/// One `key=value` of one job.
struct Override {
  std::string prefix;  ///< "", "+", "++" or "~".
  std::string key;
  std::string text;  ///< The value as typed.
  Yaml value;
  bool is_swept = false;
};

/// Whether a word of the command line is `key=value`, `+key=value` or `~key`.
[[nodiscard]] bool is_override(const std::string& word);

/// The jobs of a config and its overrides, in Hydra's order.
class HydraJobs {
 public:
  /// The file's own sweep applies with `multirun`, or where the config sets `hydra.mode`. Throws
  /// InputError.
  HydraJobs(Path file, const std::vector<std::string>& overrides, bool multirun);

  [[nodiscard]] size_t size() const { return product_.size(); }
  [[nodiscard]] std::vector<Override> overrides(size_t job) const { return product_[job]; }
  /// The job's overrides, sorted and joined by commas.
  [[nodiscard]] std::string override_dirname(size_t job) const;
  /// Throws InputError.
  [[nodiscard]] HydraConfig config(size_t job);
  /// The config has a sweep, and this is no multirun.
  [[nodiscard]] bool skips_sweep() const { return skips_sweep_; }

 private:
  using Axes = std::vector<std::vector<Override>>;

  [[nodiscard]] Axes read_axes(const std::vector<std::string>& overrides, bool multirun);
  [[nodiscard]] HydraConfig apply(const std::vector<Override>& overrides);

  Path file_;
  std::map<std::string, HydraConfig> composed_;  ///< By the groups chosen.
  bool skips_sweep_ = false;
  Product<Override> product_;
};

}  // namespace trainmark
