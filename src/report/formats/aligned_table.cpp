#include "report/formats/aligned_table.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/wrapping.h"

namespace trainmark {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kMarkOfBest = 2;
/// Other columns give way before text is wrapped to less than this.
constexpr size_t kComfortable = 24;
/// A column that is this expendable goes before any heading is wrapped.
constexpr int kLesserColumn = 3;

/// A column of the table, and the room that it has.
struct Slot {
  size_t column = 0;
  size_t width = 0;
  // What it can be narrowed to, in falling order.
  size_t comfortable = 0;
  size_t least = 0;  ///< A very long word overflows this.
};
using Slots = std::vector<Slot>;

size_t longest_word(std::string_view text) {
  size_t longest = 0;
  for (const std::string& word : unbreakable_words(text)) {
    longest = std::max(longest, display_width(word));
  }
  return longest;
}

Slot slot_for(const Table& table, size_t at) {
  const Column& column = table.columns[at];
  size_t cells = 1;
  size_t words = 1;
  for (const Row& row : table.rows) {
    if (at >= row.cells.size()) continue;
    cells = std::max(cells, display_width(printable(row.cells[at])));
    words = std::max(words, longest_word(row.cells[at]));
  }
  const size_t heading = std::max(longest_word(column.heading), longest_word(column.note));
  return {.column = at,
          .width = std::max({cells, display_width(printable(column.heading)),
                             display_width(printable(column.note))}),
          .comfortable =
              std::max({heading, words, column.numeric ? cells : std::min(cells, kComfortable)}),
          .least = std::max(heading, column.numeric ? cells : std::min(words, kComfortable))};
}

size_t room_for(const Slots& slots, size_t Slot::*size) {
  size_t sum = 0;
  for (const Slot& slot : slots) sum += slot.*size + kGap;
  return sum - std::min(sum, kGap);
}

void drop_expendable(const Table& table, Slots& slots, size_t room) {
  const auto rank = [&](const Slot& slot) {
    return std::pair(table.columns[slot.column].expendable, slot.column);
  };
  while (room_for(slots, &Slot::width) > room) {
    const auto victim = std::ranges::max_element(slots, {}, rank);
    const bool fits_wrapped = room_for(slots, &Slot::comfortable) <= room;
    if (rank(*victim).first < (fits_wrapped ? kLesserColumn : 1)) return;
    slots.erase(victim);
  }
}

/// The columns of each table. Keys that would leave no room for figures are not repeated.
std::vector<Slots> folded(const Slots& slots, size_t keys, size_t room) {
  Slots lead(slots.begin(), slots.begin() + static_cast<ptrdiff_t>(std::min(keys, slots.size())));
  while (lead.size() > 1 && 4 * room_for(lead, &Slot::least) > 3 * room) lead.pop_back();
  std::vector<Slots> parts{lead};
  for (size_t at = lead.size(); at < slots.size(); ++at) {
    const bool fits = room_for(parts.back(), &Slot::least) + kGap + slots[at].least <= room;
    if (!fits && parts.back().size() > lead.size()) parts.push_back(lead);
    parts.back().push_back(slots[at]);
  }
  return parts;
}

void narrow(Slots& slots, size_t room) {
  for (Slot& slot : slots) slot.width = std::min(slot.width, std::max(room, slot.least));
  for (size_t Slot::*floor : {&Slot::comfortable, &Slot::least}) {
    const auto width_if_spare = [&](const Slot& slot) {
      return slot.width > slot.*floor ? slot.width : 0;
    };
    while (room_for(slots, &Slot::width) > room) {
      Slot& widest = *std::ranges::max_element(slots, {}, width_if_spare);
      if (width_if_spare(widest) == 0) break;
      --widest.width;
    }
  }
}

class AlignedTable {
 public:
  AlignedTable(const Table& table, const Style& style, Slots slots, size_t gutter)
      : table_(table), style_(style), slots_(std::move(slots)), gutter_(gutter) {}

  /// A further part leaves out the rows that have nothing in its columns.
  [[nodiscard]] std::string render(bool is_first_part) const {
    std::vector<Lines> headings;
    std::vector<Lines> rules;
    for (const Slot& slot : slots_) {
      const Column& column = table_.columns[slot.column];
      headings.push_back(wrap_words(column.heading, slot.width));
      for (const std::string& line : wrap_words(column.note, slot.width)) {
        headings.back().push_back(line);
      }
      rules.push_back({std::string(slot.width, '-')});
    }
    std::string text = band(headings, {}, "1") + band(rules, {}, "2");
    for (const Row& row : table_.rows) {
      std::vector<Lines> cells;
      bool has_figures = false;
      for (const Slot& slot : slots_) {
        if (slot.column >= row.cells.size()) break;
        const std::string& cell = row.cells[slot.column];
        cells.push_back(wrap_words(cell, slot.width));
        has_figures = has_figures || (slot.column >= table_.keys && cell != "-");
      }
      if (is_first_part || has_figures) text += band(cells, row, row.best ? "1;32" : "");
    }
    return text;
  }

 private:
  using Lines = std::vector<std::string>;

  /// The lines of one row.
  [[nodiscard]] std::string band(const std::vector<Lines>& cells, const Row& row,
                                 std::string_view colour) const {
    size_t height = 1;
    for (const Lines& cell : cells) height = std::max(height, cell.size());
    Lines lines;
    for (size_t index = 0; index < height; ++index) {
      lines.push_back(padded(row.best && index == 0 ? "*" : "", gutter_, false));
      size_t end = gutter_;
      for (size_t at = 0; at < cells.size(); ++at) {
        const Slot& slot = slots_[at];
        const std::string part = index < cells[at].size() ? cells[at][index] : "";
        lines.back() += padded(part, slot.width, table_.columns[slot.column].numeric) + "  ";
        end += slot.width + kGap;
        if (display_width(part) > slot.width) lines.emplace_back(end, ' ');
      }
      if (index == 0) lines.back() += remark_after(row, end);
    }
    std::string text;
    for (std::string& line : lines) {
      line.erase(line.find_last_not_of(' ') + 1);
      if (line.empty() && !text.empty()) continue;
      const bool coloured = style_.colour && !colour.empty();
      text += coloured ? fmt::format("\x1b[{}m{}\x1b[0m\n", colour, line) : line + '\n';
    }
    return text;
  }

  /// As many of its words as the line has room for.
  [[nodiscard]] std::string remark_after(const Row& row, size_t used) const {
    const Lines lines = wrap_words(row.remark, style_.width - std::min(style_.width, used + 2));
    return lines.empty() ? "" : lines.front() + (lines.size() > 1 ? " …" : "");
  }

  const Table& table_;
  const Style& style_;
  Slots slots_;
  size_t gutter_;
};

}  // namespace

std::string aligned_table(const Table& table, const Style& style) {
  const size_t gutter = std::ranges::any_of(table.rows, &Row::best) ? kMarkOfBest : 0;
  const size_t room = style.width - gutter;
  Slots slots;
  for (size_t at = 0; at < table.columns.size(); ++at) slots.push_back(slot_for(table, at));
  if (style.detail <= Detail::brief) drop_expendable(table, slots, room);
  std::vector<std::string> parts;
  for (Slots& part : folded(slots, table.keys, room)) {
    narrow(part, room);
    parts.push_back(AlignedTable(table, style, std::move(part), gutter).render(parts.empty()));
  }
  return join(parts, "\n");
}

}  // namespace trainmark
