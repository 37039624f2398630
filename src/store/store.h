#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "store/run_folder.h"

namespace trainmark {

class Index;

/// A line of `list`.
struct RunSummary {
  RunInfo info;
  SuiteKind kind = SuiteKind::model;
  size_t attempts = 0;
  size_t ok_attempts = 0;
  bool finished = false;
};

/// Run folders, and the SQLite index over them. Trouble with the index is never fatal.
class Store {
 public:
  /// Touches nothing until a run is made. Throws InputError for a store of a newer format, and
  /// migrates an older one.
  explicit Store(const Path& root);
  ~Store();

  [[nodiscard]] const Path& root() const { return root_; }

  /// Gives the run the next id and writes its plan. Safe beside other processes.
  [[nodiscard]] RunFolder create(RunPlan& plan);

  /// Stores a run that is complete already, such as an import, and gives it its id.
  RunFolder add(Run& run);

  /// Keeps other imports and removals waiting while the descriptor lives.
  [[nodiscard]] Descriptor hold() const;

  /// By id, name (the latest of that name) or "last". Throws InputError.
  [[nodiscard]] RunFolder find(const std::string& reference);

  /// Oldest first.
  [[nodiscard]] std::vector<RunSummary> list();

  /// Brings the index up to date with this folder.
  void index(const RunFolder& folder);

  /// Indexes attempts that have just ended, of a run that `index` has seen.
  void index(const RunFolder& folder, const std::vector<Attempt>& attempts);

  /// Reads the whole index, and makes it anew if any part is damaged.
  void repair_index();

  void remove(const RunFolder& folder);

 private:
  [[nodiscard]] std::vector<int64_t> run_ids() const;
  [[nodiscard]] RunFolder folder_of(int64_t id) const;
  [[nodiscard]] RunFolder reserve(const Suite& suite);
  /// Deletes the folder, and sees to it that its id is not used again.
  void retire(int64_t id) const;
  /// Does the work on the index, on a new one if it is damaged, or else on one in memory.
  void with_index(const std::function<void(Index&)>& work);

  Path root_;
  std::unique_ptr<Index> index_;
};

}  // namespace trainmark
