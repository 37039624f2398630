#pragma once

#include "interop/import_files.h"
#include "store/store.h"

namespace trainmark {

/// One run of all that was read, made by this command line. A lone result document keeps its own
/// command and date, so that it can still be repeated.
[[nodiscard]] Run combine_imports(ImportedFiles files, const std::vector<std::string>& argv,
                                  std::optional<std::string> name);

/// Stores the run, unless the store has these results already, and says which. Returns where they
/// are.
[[nodiscard]] RunFolder store_once(Store& store, Run& run);

}  // namespace trainmark
