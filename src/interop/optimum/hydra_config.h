#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/yaml.h"

namespace trainmark {

/// Whether the dotted key is `parent` or lies below it.
[[nodiscard]] bool is_within(std::string_view key, std::string_view parent);

/// A Hydra config as its leaves, by dotted key. It notes which of them were read, so that none can
/// be passed over unseen.
class HydraConfig {
 public:
  static constexpr size_t kMostKeys = 2000;

  /// Mappings merge deeply, and anything else replaces. The empty key is the root.
  void merge(const std::string& key, const Yaml& value);
  /// Takes each of the other's leaves whose key is free here.
  void fill_from(const HydraConfig& other);
  void remove(const std::string& key);

  /// Whether there is a leaf at this key or below it.
  [[nodiscard]] bool has(const std::string& key) const;
  /// The leaves below a key, in the order first set.
  [[nodiscard]] std::vector<std::string> keys(const std::string& parent = {}) const;
  /// A leaf as it was written; null where there is none.
  [[nodiscard]] Yaml written(const std::string& key) const;

  /// A leaf with its ${…} resolved; null where there is none. Throws InputError.
  [[nodiscard]] Yaml read(const std::string& key);
  void pass_over(const std::string& key) { read_.insert(key); }
  [[nodiscard]] bool was_read(const std::string& key) const { return read_.contains(key); }

 private:
  struct Leaf {
    Yaml value;
    size_t order = 0;
  };

  Yaml resolve(const std::string& key, const Yaml& value, int depth);
  Yaml look_up(const std::string& key, const Yaml& value, const std::string& name, int depth);

  std::map<std::string, Leaf> leaves_;
  std::set<std::string> read_;
  size_t merged_ = 0;
  size_t lookups_ = 0;
};

}  // namespace trainmark
