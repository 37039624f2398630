#include "store/store.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <numeric>

#include "base/text.h"
#include "os/terminal.h"
#include "store/format.h"
#include "store/index.h"

namespace trainmark {
namespace {

/// Holds the highest id that was ever removed, so that no id comes to mean another run.
constexpr const char* kRemoved = "last-removed";

int64_t last_removed(const Path& root) {
  return parse_integer(try_read_file(root / kRemoved).value_or("")).value_or(0);
}

}  // namespace

Store::Store(const Path& root) : root_(std::filesystem::absolute(root).lexically_normal()) {
  upgrade_store(root_);
}

Store::~Store() = default;

std::vector<int64_t> Store::run_ids() const {
  std::vector<int64_t> ids;
  if (!is_store(root_)) return ids;
  for (const std::string& name : list_folder(root_ / "runs")) {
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
  folder.write_plan(plan);
  return folder;
}

RunFolder Store::add(Run& run) {
  RunFolder folder = reserve(run.suite);
  run.info.id = folder.id();
  JobFolder job = folder.job(0);
  for (Attempt& attempt : run.attempts) {
    attempt.folder = job.begin_attempt();
    JobFolder::record(attempt);
  }
  job.conclude(run.findings);
  Job all{.trials = std::vector<size_t>(run.suite.trials.size())};
  std::iota(all.trials.begin(), all.trials.end(), size_t{0});
  folder.write_plan({run.info, run.suite, {all}});  // Last, so that half a run is never seen.
  index(folder);
  return folder;
}

RunFolder Store::find(const std::string& reference) {
  const std::vector<int64_t> ids = run_ids();
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
  for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
    if (reference != "last" && reference != std::to_string(*id)) continue;
    if (folder_of(*id).has_plan()) return folder_of(*id);
  }
  const std::vector<RunSummary> runs = list();
  if (runs.empty()) {
    throw InputError(fmt::format("no run \"{}\": {} holds no runs", reference, root_.string()),
                     "name another store with --store or $TRAINMARK_STORE");
  }
  std::vector<std::string> names{"last"};
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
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

void Store::remove(const RunFolder& folder) {
  const int64_t id = parse_integer(folder.id()).value_or(0);
  {
    const Descriptor lock = folder.own();
    write_file_atomically(root_ / kRemoved, std::to_string(std::max(id, last_removed(root_))));
  }
  std::filesystem::remove_all(folder.path());  // Removes links, and never what they lead to.
  with_index([&](Index& index) { index.forget(id); });
}

}  // namespace trainmark
