#pragma once

#include "analysis/compare/history.h"
#include "report/formats/table.h"
#include "store/store.h"

namespace trainmark {

// What commands do with runs that exist already.

/// The stored run that RUN means; nothing where it means a result document. Throws InputError.
[[nodiscard]] std::optional<RunFolder> find_stored_run(const Path& store,
                                                       const std::string& reference);

/// The result that RUN means: an id, a name, "last" or the path of a result document.
[[nodiscard]] Result load_result(const Path& store, const std::string& reference);

/// The newest `wanted` runs that fit the query. Older ones are not read.
[[nodiscard]] History read_history(Store& store, HistoryQuery query, int64_t wanted);

/// The unfinished jobs of the result's run, as its scheduler sees them. No rows if it has none.
[[nodiscard]] Table queue_states(const Path& store, const std::string& reference,
                                 const Result& result);

/// Deletes the runs with their logs. Throws InputError, and deletes none, if one is unknown or
/// busy.
void remove_runs(Store& store, const std::vector<std::string>& references);

/// Throws InputError for a run that cannot be resumed.
[[nodiscard]] Settings settings_to_resume(const RunFolder& folder);

}  // namespace trainmark
