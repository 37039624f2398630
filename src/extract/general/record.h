#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "extract/general/fields.h"
#include "extract/general/meaning.h"

namespace trainmark {

/// A kind of field: what it means, and the text by which a pattern would find it.
struct FieldKind : Meaning {
  std::string label;  ///< The name, or else the unit.
  std::string before;
  std::string unit;
};

/// A number of a line that has a role.
struct Value {
  std::shared_ptr<const FieldKind> kind;
  Role role = Role::none;  ///< That of its kind, unless its form or its place says otherwise.
  Printed number;          ///< A clock is in seconds.
  bool is_clock = false;
  bool is_second = false;  ///< The line has another rate of this name before it.
};

/// What marks a progress bar as one of training.
enum class BarLabel { other, none, training };

/// What a line says, or several lines that list one step's figures.
struct LineRecord {
  std::optional<double> epoch;
  std::optional<double> step;
  std::optional<double> inner_step;  ///< A second counter, such as that of micro-batches.
  double total = 0;                  ///< Of steps, if it is printed.
  std::string counter;               ///< "step", "iter"…; empty for a bare 10/500.
  int rank = -1;
  std::vector<Value> values;  ///< Without those of evaluation.

  Phase phase = Phase::unknown;
  bool has_evaluation = false;  ///< Some field is of it, such as val_loss.
  double evaluation_seconds = 0;
  std::optional<BarLabel> bar;
  std::string line;  ///< The one with the speed, or else the first.

  [[nodiscard]] bool has(Role role) const;
  [[nodiscard]] bool has_speed() const { return has(Role::rate) || has(Role::pace); }
  [[nodiscard]] bool has_figure() const;  ///< Other than a timestamp.
  [[nodiscard]] bool is_evaluation() const;
  void clear();
};

/// Makes records of lines. It remembers what the names that it has met mean.
class RecordParser {
 public:
  /// Returns what follows a progress bar in the line, which is another line's text.
  std::string_view parse(std::string_view line, LineRecord& record);

 private:
  const std::shared_ptr<const FieldKind>& kind_of(const Field& field);
  [[nodiscard]] std::optional<size_t> find_bar(std::string_view line) const;
  void read_bar(size_t count, LineRecord& record) const;
  void read_phase(size_t at, LineRecord& record);
  void read_field(size_t at, LineRecord& record);

  std::unordered_map<std::string, std::shared_ptr<const FieldKind>> known_;
  std::string key_;
  std::vector<Field> fields_;
  std::vector<const std::shared_ptr<const FieldKind>*> kinds_;  ///< Of each field.
  int counter_merit_ = 0;
  Phase group_phase_ = Phase::unknown;  ///< Of the fields behind the training loss.
};

}  // namespace trainmark
