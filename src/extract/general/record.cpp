#include "extract/general/record.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.h"
#include "extract/failures/traceback.h"

namespace trainmark {
namespace {

constexpr size_t kMostKinds = 4096;
constexpr size_t kLongestLead = 160;
constexpr size_t kMostValues = 32;
/// A time above this is a date, in seconds since 1970, or in milliseconds.
constexpr double kEarliestDate = 1e9;

bool is_count(const Field& field) {
  return field.form == Field::Form::number && field.number.value >= 0 &&
         field.number.value == std::floor(field.number.value);
}

/// The role of a field, with its number in seconds if that is a date.
Role role_of(const Field& field, const FieldKind& kind, Printed& number) {
  const Role role = kind.role;
  const bool is_time = role == Role::duration || role == Role::pace || role == Role::remaining;
  switch (field.form) {
    case Field::Form::none:
      return Role::none;
    case Field::Form::moment:
      return role == Role::remaining ? Role::none : Role::moment;
    case Field::Form::clock:
      if (is_time) return role;
      return field.text.size() >= 8 && field.text[2] == ':' && role == Role::none ? Role::moment
                                                                                  : Role::none;
    case Field::Form::number:
      break;
  }
  if (role == Role::loss) return role;
  if (!std::isfinite(number.value) || number.value < 0) return Role::none;
  if (role == Role::duration && number.value > kEarliestDate) {
    if (number.value > 1000 * kEarliestDate) number = {number.value / 1000, number.rounding / 1000};
    return Role::moment;
  }
  // 5000/6000 tok/s are two rates, and nothing says of what.
  if (role == Role::rate && field.has_total) return Role::none;
  const bool is_bare = kind.name.empty() || kind.phase != Phase::unknown || kind.has_unknown_label;
  if (role == Role::none && field.has_total && field.unit.empty() && is_bare) {
    return is_count(field) && field.number.value <= field.total ? Role::step : Role::none;
  }
  return role != Role::step || is_count(field) ? role : Role::none;
}

}  // namespace

bool LineRecord::has(Role role) const {
  return std::ranges::find(values, role, &Value::role) != values.end();
}

bool LineRecord::has_figure() const {
  return std::ranges::any_of(values, [](const Value& value) { return value.role != Role::moment; });
}

bool LineRecord::is_evaluation() const {
  return phase == Phase::evaluation ||
         (has_evaluation && !has(Role::loss) && phase != Phase::training);
}

void LineRecord::clear() {
  // The memory of these two serves the next line.
  std::vector<Value> kept_values = std::move(values);
  std::string kept_line = std::move(line);
  kept_values.clear();
  kept_line.clear();
  *this = {.values = std::move(kept_values), .line = std::move(kept_line)};
}

const std::shared_ptr<const FieldKind>& RecordParser::kind_of(const Field& field) {
  const std::string_view lead =
      field.lead.substr(field.lead.size() - std::min(field.lead.size(), kLongestLead));
  const std::string_view unit = field.unit.substr(0, kLongestLead);
  key_.assign(lead).append(1, '\n').append(unit);
  if (const auto known = known_.find(key_); known != known_.end()) return known->second;
  FieldKind kind{meaning_of(lead, unit)};
  const std::string_view name = name_in(lead);
  if (!name.empty()) kind.before = lead.substr(name.data() - lead.data());
  kind.unit = unit;
  kind.label = name.empty() || unit.empty() ? std::string(name).append(unit)
                                            : fmt::format("{} ({})", name, unit);
  return known_[key_] = std::make_shared<const FieldKind>(std::move(kind));
}

/// The count of a bar is followed at once by its clock or its rate. Keras prints a duration first,
/// and its bar is read as any other line is.
std::optional<size_t> RecordParser::find_bar(std::string_view line) const {
  for (size_t at = 0; at + 1 < fields_.size(); ++at) {
    const Field& count = fields_[at];
    const Field& next = fields_[at + 1];
    if (count.form != Field::Form::number) continue;
    const bool has_clock = next.form == Field::Form::clock;
    if (has_clock && next.lead.ends_with(" [") && next.lead.size() < 16 &&
        (count.has_total || !count.unit.empty() || next.lead.size() > 2) &&
        is_among(line.substr(next.text.data() + next.text.size() - line.data(), 1), {"<", ","})) {
      return at;
    }
    const FieldKind& kind = **kinds_[at + 1];
    if (count.has_total && kind.name.empty() &&
        (has_clock || is_among(next.unit, {"it/s", "s/it"}))) {
      const bool is_drawn = contains(line, "━") || contains(line, "█") || contains(line, "──");
      return is_drawn ? std::optional(at) : std::nullopt;
    }
  }
  return std::nullopt;
}

void RecordParser::read_bar(size_t count, LineRecord& record) const {
  record.step = fields_[count].number.value;
  record.total = fields_[count].total;
  record.counter.clear();
  // The label ends at the percentage, where there is one.
  size_t end = 0;
  while (end < count && !fields_[end + 1].lead.starts_with('%')) ++end;
  if ((*kinds_[end])->has_epoch_label) record.epoch.reset();
  bool has_chore = false;
  for (size_t at = 0; at <= end; ++at) {
    has_chore = has_chore || (*kinds_[at])->has_chore;
    if ((*kinds_[at])->phase != Phase::unknown && (*kinds_[at])->role != Role::loss &&
        !(*kinds_[at])->trains_in_passing) {
      record.phase = (*kinds_[at])->phase;
    }
    // YOLO begins the label with 3/100.
    if (at == 0 && end > 0 && fields_[0].has_total && (*kinds_[0])->name.empty()) {
      record.epoch = fields_[0].number.value;
    }
  }
  const FieldKind& label = **kinds_[end];
  const bool has_loss = record.has(Role::loss);
  // A bar over the epochs says nothing of steps.
  const bool counts_bytes =
      std::ranges::any_of(fields_, [](const Field& field) { return field.unit.ends_with("B/s"); });
  if (((has_chore || counts_bytes) && !has_loss) || label.has_epoch_label)
    record.phase = Phase::chore;
  if (record.phase == Phase::training || has_loss || record.epoch) {
    record.bar = BarLabel::training;
  } else {
    record.bar = label.has_unknown_label ? BarLabel::other : BarLabel::none;
  }
}

/// A word such as "Validation" speaks for the rest of the line. Behind the training loss it only
/// leads in further figures, and the line stays one of training.
void RecordParser::read_phase(size_t at, LineRecord& record) {
  const FieldKind& kind = **kinds_[at];
  const bool is_counter = kind.role == Role::step || kind.role == Role::epoch ||
                          (kind.role == Role::none && fields_[at].has_total);
  if (record.has(Role::loss) && !kind.lead_names_mode) {
    if (kind.group_phase != Phase::unknown) group_phase_ = kind.group_phase;
    return;
  }
  if (kind.lead_phase != Phase::unknown) record.phase = kind.lead_phase;
  if (is_counter && kind.phase != Phase::unknown) record.phase = kind.phase;
  // A heading, such as "Running validation".
  if (fields_.size() == 1 && kind.phase != Phase::unknown) record.phase = kind.phase;
  if (record.phase == Phase::unknown && kind.has_chore && !record.step) record.phase = Phase::chore;
}

void RecordParser::read_field(size_t at, LineRecord& record) {
  const Field& field = fields_[at];
  const FieldKind& kind = **kinds_[at];
  Value value{.number = field.number, .is_clock = field.form != Field::Form::number};
  value.role = role_of(field, kind, value.number);
  const double number = value.number.value;
  // In `loss 40 3.25` the step stands between the name and its value.
  if (const Field& next = fields_[std::min(at + 1, fields_.size() - 1)];
      value.role == Role::loss && is_count(field) && !contains(field.text, ".") &&
      next.lead == " " && next.unit.empty() && next.form == Field::Form::number) {
    value.number = next.number;
    if (!record.step) std::tie(record.step, record.counter) = std::pair(number, "step");
  }
  if (value.role == Role::epoch) {
    if (!record.epoch) record.epoch = number;
  } else if (value.role == Role::rank) {
    if (record.rank < 0 && number < INT32_MAX) record.rank = static_cast<int>(number);
  } else if (value.role == Role::step) {
    // Of two bare counters the first is the epoch: [3/90][10/500].
    if (kind.merit == 0 && counter_merit_ == 0 && !record.epoch) record.epoch = record.step;
    if (kind.merit <= counter_merit_ && counter_merit_ > 0) {
      if (!record.inner_step && kind.merit > 1) record.inner_step = number;
      return;
    }
    if (counter_merit_ > 1) record.inner_step = record.step;
    counter_merit_ = kind.merit;
    record.step = number;
    record.total = field.total;
    record.counter = kind.role == Role::step ? kind.step_word : "";
  } else if ((kind.phase == Phase::unknown ? group_phase_ : kind.phase) == Phase::evaluation &&
             value.role != Role::moment) {
    record.has_evaluation = record.has_evaluation || value.role != Role::none;
    if (value.role != Role::duration || kind.phase != Phase::evaluation) return;
    record.evaluation_seconds = number * (value.is_clock || kind.seconds == 0 ? 1 : kind.seconds);
  } else if (value.role != Role::none && record.values.size() < kMostValues) {
    if (value.role == Role::loss && record.phase == Phase::chore) record.phase = Phase::unknown;
    if (value.role == Role::loss && kind.phase == Phase::training) record.phase = kind.phase;
    value.kind = *kinds_[at];
    // One in brackets is the mean of the first, and one behind val_loss is of evaluation.
    value.is_second = value.role == Role::rate && !record.has_evaluation &&
                      field.lead.find('(') == std::string_view::npos &&
                      std::ranges::any_of(record.values, [&](const Value& earlier) {
                        return earlier.role == Role::rate && earlier.kind->label == kind.label;
                      });
    record.values.push_back(std::move(value));
  }
}

std::string_view RecordParser::parse(std::string_view line, LineRecord& record) {
  record.clear();
  if (known_.size() > kMostKinds) known_.clear();
  split_fields(line, fields_);
  kinds_.clear();
  for (const Field& field : fields_) kinds_.push_back(&kind_of(field));
  counter_merit_ = -1;
  group_phase_ = Phase::unknown;
  record.rank = rank_of(line);

  const std::optional<size_t> bar = find_bar(line);
  size_t end = line.size();
  if (bar && fields_[*bar + 1].lead.ends_with('[')) {
    end = std::min(line.find(']', fields_[*bar + 1].text.data() - line.data()), end - 1) + 1;
  }
  for (size_t at = 0; at < fields_.size() && fields_[at].lead.data() < line.data() + end; ++at) {
    const Field& field = fields_[at];
    if (field.lead.data() + field.lead.size() > line.data() + end) break;
    const bool is_in_bar = bar && at >= *bar;
    if (!is_in_bar) read_phase(at, record);
    if (is_in_bar && field.form == Field::Form::clock && (*kinds_[at])->name.empty()) {
      // The first is the time gone, and the second the time left.
      if (record.has(Role::duration)) continue;
      record.values.push_back({*kinds_[at], Role::duration, field.number, true});
    } else if (at != bar) {
      read_field(at, record);
    }
  }
  if (bar) read_bar(*bar, record);
  record.line = line.substr(0, end);
  return line.substr(end);
}

}  // namespace trainmark
