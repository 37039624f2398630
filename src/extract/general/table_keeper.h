#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "extract/general/step_table.h"

namespace trainmark {

/// Sorts the lines of one stream into a table for each kind that may be of training.
class TableKeeper {
 public:
  /// Beyond `most_cells` the longest table is thinned out.
  explicit TableKeeper(size_t most_cells) : most_cells_(most_cells) {}

  /// True if the line told of a new step of training.
  bool see(std::string_view line);
  /// Call after the last line.
  void close() { commit(); }

  /// Whether the counter of steps has gone back since the last call.
  bool take_restart() { return std::exchange(went_back_, false); }

  [[nodiscard]] const std::vector<StepTable>& tables() const { return tables_; }

 private:
  void correct_old_keras(std::string_view text);
  bool take(std::string_view text);
  [[nodiscard]] bool continues(std::string_view text) const;
  bool note_progress();
  void commit();
  StepTable& table_for(const LineRecord& record);

  size_t most_cells_;
  RecordParser parser_;
  LineRecord line_;
  LineRecord open_;  ///< Later lines can still add to it.
  bool is_open_ = false;
  bool was_counted_ = false;
  std::optional<double> counted_step_;
  bool went_back_ = false;
  double epoch_ = 0;                ///< The latest that any line named.
  Phase heading_ = Phase::unknown;  ///< Of the record before, if it had no figure.
  Evaluations evaluations_;
  size_t records_ = 0;
  std::vector<StepTable> tables_;
  std::optional<double> announced_samples_;
};

}  // namespace trainmark
