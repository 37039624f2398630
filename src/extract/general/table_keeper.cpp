#include "extract/general/table_keeper.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace trainmark {
namespace {

constexpr size_t kMostTables = 32;
constexpr size_t kMostValuesOfRecord = 48;
constexpr size_t kLongestRest = 2000;
/// rich wraps a bar's figures on to lines that are indented at least so far.
constexpr size_t kIndentOfWrapping = 20;
constexpr size_t kRecordsBetweenChecks = 1024;

/// Takes the text up to the next object, where a state file has a whole list of them on one line.
std::string_view take_object(std::string_view& text) {
  size_t end = text.find("},");
  while (end != std::string_view::npos && !trim(text.substr(end + 2, 2)).starts_with('{')) {
    end = text.find("},", end + 2);
  }
  const std::string_view object = text.substr(0, end == std::string_view::npos ? end : end + 2);
  text.remove_prefix(object.size());
  return object;
}

}  // namespace

bool TableKeeper::see(std::string_view line) {
  bool is_progress = false;
  while (!line.empty()) {
    for (std::string_view text = take_object(line); !text.empty();) {
      const std::string_view rest = parser_.parse(text, line_);
      correct_old_keras(text);
      is_progress = take(text) || is_progress;
      // Bars can follow each other without end, and each would have all the rest split again.
      text = rest.size() < kLongestRest ? rest : std::string_view();
    }
  }
  return is_progress;
}

/// Keras before 2.3 announces its samples and counts them, but calls the time of one a step's.
void TableKeeper::correct_old_keras(std::string_view text) {
  if (constexpr std::string_view kStart = "Train on "; text.starts_with(kStart)) {
    text.remove_prefix(kStart.size());
    announced_samples_ = parse_number(text.substr(0, text.find(" samples")));
  }
  if (!line_.step || line_.total != announced_samples_) return;
  for (Value& value : line_.values) {
    if (value.role != Role::pace || value.kind->work != Word::step) continue;
    auto of_samples = std::make_shared<FieldKind>(*value.kind);
    of_samples->work = Word::samples;
    value.kind = std::move(of_samples);
  }
}

/// Some programs print a step's figures a line each, under a heading or in a JSON object.
bool TableKeeper::continues(std::string_view text) const {
  if (!is_open_ || line_.bar || open_.values.size() > kMostValuesOfRecord) return false;
  if (open_.bar && text.find_first_not_of(' ') < kIndentOfWrapping) return false;
  if (line_.phase != Phase::unknown && line_.phase != open_.phase &&
      (line_.phase != Phase::training || open_.phase != Phase::unknown)) {
    return false;
  }
  const bool has_figures = line_.has_figure();
  if (line_.step && (open_.step || has_figures)) return false;
  if (line_.epoch && (open_.epoch || has_figures || line_.step)) return false;
  // A heading such as `Epoch 2/5` is not indented, as a key of an object is.
  if ((line_.epoch || line_.step) && !text.starts_with(' ') && !text.starts_with('|')) return false;
  return std::ranges::none_of(line_.values, [&](const Value& value) {
    return value.role != Role::moment &&
           std::ranges::any_of(open_.values, [&](const Value& earlier) {
             return earlier.role == value.role && earlier.kind->label == value.kind->label;
           });
  });
}

bool TableKeeper::take(std::string_view text) {
  const bool says_something = line_.step || line_.epoch || line_.has_evaluation ||
                              line_.phase == Phase::evaluation || line_.has_figure();
  if (!says_something) {
    if (is_among(trim(text), {"}", "},"})) commit();
    return false;
  }
  if (!continues(text)) {
    commit();
    std::swap(open_, line_);
    is_open_ = true;
    was_counted_ = false;
    return note_progress();
  }
  if (line_.step) {
    open_.step = line_.step;
    open_.counter = line_.counter;
  }
  if (line_.epoch) open_.epoch = line_.epoch;
  if (line_.phase == Phase::training) open_.phase = line_.phase;
  open_.has_evaluation = open_.has_evaluation || line_.has_evaluation;
  open_.evaluation_seconds += line_.evaluation_seconds;
  if (open_.line.size() < kLongestRest) open_.line.append(" ").append(trim(line_.line));
  open_.values.insert(open_.values.end(), line_.values.begin(), line_.values.end());
  return note_progress();
}

bool TableKeeper::note_progress() {
  if (was_counted_ || open_.is_evaluation() || open_.phase == Phase::chore) return false;
  const bool has_loss = open_.has(Role::loss);
  const bool is_step = open_.bar    ? *open_.bar != BarLabel::other && open_.has_speed()
                       : open_.step ? has_loss || open_.has_speed()
                                    : has_loss && (open_.epoch || open_.has_speed());
  if (!is_step) return false;
  was_counted_ = true;
  went_back_ = went_back_ || (open_.step && !open_.bar && open_.step < counted_step_);
  return !open_.step || std::exchange(counted_step_, open_.step) != open_.step;
}

StepTable& TableKeeper::table_for(const LineRecord& record) {
  const auto known = std::ranges::find_if(tables_, [&](const auto& t) { return t.takes(record); });
  if (known != tables_.end()) return *known;
  if (tables_.size() == kMostTables) {
    tables_.erase(std::ranges::min_element(tables_, {}, [](const StepTable& table) {
      return std::tuple(table.loss() != nullptr && table.steps > 1, table.seconds, table.steps);
    }));
  }
  return tables_.emplace_back(record);
}

void TableKeeper::commit() {
  if (!std::exchange(is_open_, false)) return;
  const Phase heading = std::exchange(heading_, Phase::unknown);
  if (!open_.has_figure() && !open_.has_evaluation && !open_.step) {
    heading_ = open_.phase == Phase::unknown && open_.epoch ? Phase::training : open_.phase;
  }
  if (open_.is_evaluation()) {
    ++evaluations_.count;
    evaluations_.seconds += open_.evaluation_seconds;
    return;
  }
  if (open_.phase == Phase::chore) return;
  if (open_.epoch) epoch_ = *open_.epoch;
  const bool has_loss = open_.has(Role::loss);
  const bool is_timed = open_.has(Role::duration) || (open_.epoch && open_.has(Role::moment));
  if (!has_loss && !open_.has_speed() && !(open_.step && is_timed)) return;
  StepTable& own = table_for(open_);
  own.note_heading(heading);
  own.add(open_, epoch_, evaluations_, ++records_);
  for (StepTable& table : tables_) {
    if (has_loss && !open_.bar && table.is_bar) table.note_loss();
  }
  if (records_ % kRecordsBetweenChecks != 0) return;
  size_t cells = 0;
  for (const StepTable& table : tables_) cells += table.cells();
  if (cells > most_cells_) std::ranges::max_element(tables_, {}, &StepTable::cells)->thin_out();
}

}  // namespace trainmark
