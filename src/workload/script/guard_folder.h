#pragma once

#include "core/properties.h"
#include "os/files.h"

namespace trainmark {

/// The guard's notes on one run of a script, and that script's temporary folder. When it goes, it
/// removes every file that the script has made outside the caches of downloads.
class GuardFolder {
 public:
  GuardFolder();
  GuardFolder(const GuardFolder&) = delete;
  GuardFolder& operator=(const GuardFolder&) = delete;
  ~GuardFolder();

  /// What the guard needs to know. The script can always write in `ours`.
  [[nodiscard]] Properties variables(std::vector<Path> ours) const;

  [[nodiscard]] bool is_sealed() const;

 private:
  void remove_if_made(const Path& path) const;

  TemporaryFolder notes_;
};

}  // namespace trainmark
