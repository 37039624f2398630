#pragma once

#include <string>
#include <vector>

#include "interop/optimum/hydra_config.h"

namespace trainmark {

/// One job's config under the names of optimum-benchmark's current layout, whichever it is written
/// in, with the built-in defaults filled in. It collects what cannot be honoured.
class OptimumKeys {
 public:
  explicit OptimumKeys(HydraConfig config);

  /// Null where the key is not set. Throws InputError.
  [[nodiscard]] Yaml read(const std::string& key);
  /// In lower case; empty where it is not set.
  [[nodiscard]] std::string word(const std::string& key);
  [[nodiscard]] bool is_on(const std::string& key);
  [[nodiscard]] int64_t count(const std::string& key, int64_t fallback, int64_t least = 1);
  [[nodiscard]] std::vector<std::string> keys(const std::string& parent) const;
  /// Whether the key, or one below it, has a value.
  [[nodiscard]] bool is_set(const std::string& key) const;
  /// Puts a file's content in the place of its name.
  void replace(const std::string& key, const Yaml& value);

  /// Counts the key as read if it has this value.
  void accept(const std::string& key, std::string_view value);
  /// Says that the keys below this one have no effect in this job.
  void pass_over(const std::string& parent);
  /// Makes the job unsupported. `why` may be empty.
  void refuse(const std::string& key, const std::string& why = {});
  /// Refuses each key that was not read, unless it is harmless or asks for what is done anyway.
  /// Throws InputError for one that is a slip for another.
  void refuse_unread();
  /// One line that names the keys refused; empty if there is none.
  [[nodiscard]] std::string refusal() const;

  /// The config as JSON text, without Hydra's own keys and without tokens.
  [[nodiscard]] std::string to_json();

 private:
  /// As the config spells it.
  [[nodiscard]] std::string own_name(const std::string& key) const;
  [[nodiscard]] std::string current_name(const std::string& own) const;
  void check_spelling(const std::string& own) const;

  HydraConfig config_;
  HydraConfig defaults_;
  std::vector<std::pair<std::string, std::string>> renamed_;  ///< Current name and own.
  std::vector<std::string> refusals_;
};

}  // namespace trainmark
