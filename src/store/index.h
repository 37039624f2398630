#pragma once

#include <string>
#include <vector>

#include "store/database.h"
#include "store/store.h"

namespace trainmark {

/// The tables of docs/store.md. Everything in them can be made again from the run folders.
class Index {
 public:
  explicit Index(const std::string& path);

  /// Reads every page. Throws DatabaseError.
  void check();

  /// Reads what the index lacks of this run. Throws Error if its plan is damaged.
  void update(const RunFolder& folder);
  void add(const RunFolder& folder, const std::vector<Attempt>& attempts);
  void forget(int64_t id);

  /// Makes it hold just these runs, reading only those that may have changed.
  void synchronise(const std::vector<RunFolder>& folders);

  [[nodiscard]] std::vector<RunSummary> runs();

 private:
  void insert(int64_t run, const Attempt& attempt);
  void erase(int64_t id);

  Database database_;
};

}  // namespace trainmark
