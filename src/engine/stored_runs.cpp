#include "engine/stored_runs.h"

#include <algorithm>
#include <map>

#include "analysis/document/document.h"
#include "launch/launchers.h"
#include "os/terminal.h"

namespace trainmark {

std::optional<RunFolder> find_stored_run(const Path& store, const std::string& reference) {
  std::error_code ignored;
  const Path path = reference;
  const bool exists = std::filesystem::exists(path, ignored);
  if (exists && reference.ends_with(".json")) return std::nullopt;
  try {
    return Store(store).find(reference);
  } catch (const InputError&) {
    const bool is_file = exists && !std::filesystem::is_directory(path, ignored);
    if (is_file || path.extension() == ".json") return std::nullopt;
    throw;
  }
}

Result load_result(const Path& store, const std::string& reference) {
  if (const auto folder = find_stored_run(store, reference)) return summarise(folder->read());
  return read_document(read_text_file(reference, gibibytes(1)), reference);
}

History read_history(Store& store, HistoryQuery query, int64_t wanted) {
  HistoryBuilder builder(std::move(query));
  std::vector<RunSummary> runs = store.list();
  // An imported run can be older than its id says.
  std::ranges::stable_sort(runs, {}, [](const RunSummary& run) { return run.info.created; });
  for (; wanted > 0 && !runs.empty(); runs.pop_back()) {
    if (builder.add(summarise(store.find(runs.back().info.id).read()))) --wanted;
  }
  History history = std::move(builder).finish();
  history.unread_runs = runs.size();
  return history;
}

Table queue_states(const Path& store, const std::string& reference, const Result& result) {
  if (!result.suite.settings.launcher.is_remote()) return {};
  const std::optional<RunFolder> stored = find_stored_run(store, reference);
  return stored ? queued_jobs(*stored) : Table();
}

void remove_runs(Store& store, const std::vector<std::string>& references) {
  // All are found, and seen to be idle, before any goes.
  std::map<std::string, RunFolder> folders;
  for (const std::string& reference : references) {
    const RunFolder folder = store.find(reference);
    static_cast<void>(folder.own());
    check_no_jobs_queued(folder);
    folders.emplace(folder.id(), folder);
  }
  for (const auto& [id, folder] : folders) {
    store.remove(folder);
    say("removed run " + id);
  }
}

Settings settings_to_resume(const RunFolder& folder) {
  const RunPlan plan = folder.read_plan();
  if (!plan.info.fingerprint.empty()) {
    throw InputError("run " + folder.id() + " was imported, so there is nothing to go on with");
  }
  return plan.suite.settings;
}

}  // namespace trainmark
