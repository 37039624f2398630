#pragma once

#include <cstdlib>
#include <map>
#include <optional>
#include <string>

#include "os/process.h"

namespace trainmark {

/// Changes environment variables, and puts them back as they were when it is destroyed.
class ScopedVariables {
 public:
  ScopedVariables() = default;
  ScopedVariables(const ScopedVariables&) = delete;
  ScopedVariables& operator=(const ScopedVariables&) = delete;
  ~ScopedVariables() {
    for (const auto& [name, value] : before_) apply(name, value);
  }

  /// Without a value, unsets it.
  void set(const std::string& name, const std::optional<std::string>& value) {
    before_.try_emplace(name, variable(name));
    apply(name, value);
  }

 private:
  static void apply(const std::string& name, const std::optional<std::string>& value) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  std::map<std::string, std::optional<std::string>> before_;
};

}  // namespace trainmark
