#include "store/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <numeric>

#include "base/text.h"
#include "os/lock.h"
#include "os/terminal.h"
#include "store/format.h"
#include "store/index.h"

namespace trainmark {
namespace {

/// Holds the highest id that was ever removed, so that no id comes to mean another run.
constexpr const char* kRemoved = "last-removed";

int64_t last_removed(const Path& root) {
  const auto id = parse_integer(read_if_present(root / kRemoved).value_or("0"));
  if (!id)
    warn(fmt::format("{} is damaged, so a removed run's id may be used again",
                     (root / kRemoved).string()));
  return id.value_or(0);
}

}  // namespace

Store::Store(const Path& root) : root_(std::filesystem::absolute(root).lexically_normal()) {
  upgrade_store(root_);
}

Store::~Store() = default;

std::vector<int64_t> Store::run_ids() const {
  std::vector<int64_t> ids;
  if (!is_store(root_)) return ids;
  for (const std::string& name : list_if_present(root_ / "runs")) {
    if (const auto id = parse_integer(name)) ids.push_back(*id);
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

RunFolder Store::folder_of(int64_t id) const {
  return RunFolder(root_ / "runs" / std::to_string(id));
}

void Store::with_index(const std::function<void(Index&)>& work) {
  const Path file = root_ / "index.sqlite";
  for (bool rebuilt = false;; rebuilt = true) {
    try {
      if (!index_) index_ = std::make_unique<Index>(file);
      return work(*index_);
    } catch (const DatabaseError& fault) {
      index_.reset();
      std::error_code ignored;
      if (rebuilt || !fault.damaged || !std::filesystem::remove(file, ignored)) break;
      warn(fmt::format("{} was damaged ({}), and is made anew", file.string(), fault.what()));
    }
  }
  index_ = std::make_unique<Index>(":memory:");
  work(*index_);
}

RunFolder Store::reserve(const Suite& suite) {
  make_store(root_);
  admit(root_, suite);
  const std::vector<int64_t> ids = run_ids();
  for (int64_t id = std::max(ids.empty() ? 0 : ids.back(), last_removed(root_)) + 1;; ++id) {
    RunFolder folder = folder_of(id);
    if (mkdir(folder.path().c_str(), 0777) == 0) return folder;
    if (errno != EEXIST) throw system_failure("cannot make a run in " + root_.string());
  }
}

RunFolder Store::create(RunPlan& plan) {
  RunFolder folder = reserve(plan.suite);
  plan.info.id = folder.id();
  plan.store = std::filesystem::canonical(root_);
  folder.write_plan(plan);
  return folder;
}

RunFolder Store::add(Run& run) {
  RunFolder folder = reserve(run.suite);
  run.info.id = folder.id();
  try {
    folder.discard();
    JobFolder job = folder.job(0);
    for (Attempt& attempt : run.attempts) {
      attempt.folder = job.begin_attempt();
      JobFolder::record(attempt);
    }
    job.conclude(run.findings);
    Job all{.trials = std::vector<size_t>(run.suite.trials.size())};
    std::iota(all.trials.begin(), all.trials.end(), size_t{0});
    // An import cannot be resumed, so all of it must be on the disk before its plan is.
    syncfs(Descriptor(open(folder.path().c_str(), O_RDONLY | O_CLOEXEC)).get());
    folder.write_plan({run.info, run.suite, {all}});  // Last, so that half a run is never seen.
  } catch (const Error&) {
    remove_tree(folder.path());
    throw;
  }
  index(folder);
  return folder;
}

Descriptor Store::hold() const {
  make_store(root_);
  return wait_for_lock(root_ / "lock");
}

RunFolder Store::find(const std::string& reference) {
  const auto number = parse_integer(reference);
  if (number && std::to_string(*number) == reference && is_store(root_) &&
      folder_of(*number).has_plan()) {
    return folder_of(*number);
  }
  std::vector<int64_t> ids = run_ids();
  while (!ids.empty() && !folder_of(ids.back()).has_plan()) ids.pop_back();
  if (reference == "last" && !ids.empty()) return folder_of(ids.back());
  const std::vector<RunSummary> runs = list();
  if (runs.empty()) {
    throw InputError(fmt::format("no run \"{}\": {} holds no runs", reference, root_.string()),
                     "name another store with --store or $TRAINMARK_STORE");
  }
  std::vector<std::string> names{"last"};
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    for (; !ids.empty() && ids.back() >= parse_integer(run->info.id); ids.pop_back()) {
      if (std::to_string(ids.back()) == run->info.id || !folder_of(ids.back()).has_plan()) continue;
      throw InputError(fmt::format("run {} cannot be read, and may be the latest named \"{}\"",
                                   ids.back(), reference),
                       "name the run by its id");
    }
    if (run->info.name == reference) return RunFolder(root_ / "runs" / run->info.id);
    if (run->info.name) names.push_back(*run->info.name);
  }
  throw InputError(
      fmt::format("no run \"{}\" in {}", reference, root_.string()),
      closest(reference, names) ? suggest(reference, names) : "`trainmark list` shows the runs");
}

std::vector<RunSummary> Store::list() {
  std::vector<RunFolder> folders;
  for (const int64_t id : run_ids()) {
    if (folder_of(id).has_plan()) folders.push_back(folder_of(id));
  }
  std::vector<RunSummary> runs;
  if (!is_store(root_)) return runs;
  with_index([&](Index& index) {
    index.synchronise(folders);
    runs = index.runs();
  });
  return runs;
}

void Store::index(const RunFolder& folder) {
  with_index([&](Index& index) { index.update(folder); });
}

void Store::index(const RunFolder& folder, const std::vector<Attempt>& attempts) {
  with_index([&](Index& index) { index.add(folder, attempts); });
}

void Store::repair_index() {
  if (is_store(root_)) with_index([](Index& index) { index.check(); });
}

void Store::remove(const RunFolder& folder) {
  const Descriptor store_lock = hold();
  const int64_t id = parse_integer(folder.id()).value_or(0);
  std::error_code ignored;
  if (const Descriptor lock = folder.own(); std::filesystem::is_symlink(folder.path(), ignored)) {
    retire(id);
  } else {
    folder.discard();
  }
  // Also what an earlier removal or import has left, when it was cut off.
  for (const int64_t each : run_ids()) {
    if (!folder_of(each).is_discarded()) continue;
    try {
      folder_of(each).clear();  // First, as a full disk has no room for the note of its id.
      retire(each);
    } catch (const Error& fault) {
      warn(fmt::format("run {} is gone, but its folder stays until a later remove: {}", each,
                       fault.what()));
    }
  }
  with_index([&](Index& index) { index.forget(id); });
}

void Store::retire(int64_t id) const {
  write_file_atomically(root_ / kRemoved, std::to_string(std::max(id, last_removed(root_))));
  remove_tree(folder_of(id).path());
}

}  // namespace trainmark
