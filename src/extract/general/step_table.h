#pragma once

#include <array>
#include <string>
#include <vector>

#include "extract/general/record.h"

namespace trainmark {

/// How much evaluation a stream has told of so far.
struct Evaluations {
  size_t count = 0;
  double seconds = 0;
};

/// The records of one kind of line or one progress bar: a row for each step that was printed, and a
/// column for each field. A step counts once, though ranks repeat it or a bar draws it again.
class StepTable {
 public:
  struct Row {
    double step = 0;
    double inner_step = 0;
    double epoch = 0;
    Evaluations evaluations;
  };
  struct Column {
    std::shared_ptr<const FieldKind> kind;
    Role role = Role::none;
    bool is_clock = false;
    bool is_second = false;
    std::vector<Printed> cells;  ///< One for each row. Its rounding is negative where it is empty.
    size_t count = 0;            ///< Of the rows that had it, also those that were thinned out.
    size_t not_finite = 0;
    double last = 0;
    std::string line;  ///< The latest that had it.
    /// Where a step was printed again with another speed: that line, and the sum of the logarithms
    /// of the ratios. The sum stays near 0 for ranks of one run, and grows for two different
    /// models.
    std::string other_line;
    double other_speeds = 0;
    int rank = -1;  ///< The lowest that has printed it, which `last` and `line` are of.

    [[nodiscard]] bool has(size_t row) const { return cells[row].rounding >= 0; }
  };

  explicit StepTable(const LineRecord& first);

  /// Whether the record is of this kind of line.
  [[nodiscard]] bool takes(const LineRecord& record) const;
  /// `order` counts the records of the stream.
  void add(const LineRecord& record, double epoch, const Evaluations& evaluations, size_t order);
  /// The line before the next record was a heading of this.
  void note_heading(Phase phase) { heading_ = phase; }
  /// Another line printed a loss.
  void note_loss() { loss_is_waiting_ = true; }

  /// Drops every second run of rows, now and from now on.
  void thin_out();
  [[nodiscard]] size_t cells() const { return rows.size() * (columns.size() + 3); }

  [[nodiscard]] const Column* find(Role role) const;
  /// The whole loss, or the only part of it that is printed.
  [[nodiscard]] const Column* loss() const;

  bool is_bar = false;
  bool has_counter = false;
  std::string counter;
  double total = 0;
  BarLabel label = BarLabel::other;  ///< The most telling that it had.
  bool says_training = false;        ///< By that word, or by counting epochs beside its steps.
  std::vector<Row> rows;
  std::vector<Column> columns;
  size_t steps = 0;                 ///< Rows, with those that were thinned out.
  size_t passes = 1;                ///< One more each time that the counter began anew.
  size_t passes_of_evaluation = 0;  ///< Those that began under such a heading.
  size_t steps_back = 0;            ///< Times that it did so within an epoch.
  size_t losses_inside = 0;         ///< Times that a loss was printed between two of its steps.
  double seconds = 0;               ///< That a bar ran, over all passes.
  size_t first_order = 0;
  size_t last_order = 0;

 private:
  [[nodiscard]] bool repeats(const Row& row);
  [[nodiscard]] bool redraws(const Row& row, const LineRecord& record) const;
  void fill(const LineRecord& record, bool is_new, bool is_kept);

  Row latest_;
  bool latest_is_kept_ = false;
  std::array<Row, 32> recent_{};
  size_t steps_of_pass_ = 0;
  double first_step_ = 0;
  bool has_repeats_ = false;
  int rank_ = -1;
  double clock_ = 0;
  Phase heading_ = Phase::unknown;
  bool loss_is_waiting_ = false;
  size_t stride_ = 1;
};

}  // namespace trainmark
