#pragma once

#include <string>
#include <vector>

#include "core/run.h"
#include "os/files.h"

namespace trainmark {

/// VectorLM's own script leaves out so many steps.
constexpr size_t kVectorLmWarmup = 80;

struct DocumentText {
  std::string file;
  std::string text;
};

/// What some files and folders hold.
struct ImportedFiles {
  Run run;                              ///< The results of other tools; it may have no trial.
  std::vector<DocumentText> documents;  ///< Our own result documents, not yet read.
  std::vector<std::string> left_out;    ///< A line for each file that looked right and was not.
  /// Equal for the same content, whatever its paths and order.
  std::string fingerprint;
};

/// Knows a named file by its content, and searches a folder at any depth for the usual names.
/// Throws InputError for a damaged file, and for a path that holds no result.
[[nodiscard]] ImportedFiles read_imports(const std::vector<Path>& paths,
                                         size_t skip = kVectorLmWarmup);

}  // namespace trainmark
