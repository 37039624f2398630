#include "extract/general/general_reader.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.h"
#include "extract/lines/excerpt.h"

namespace trainmark {
namespace {

/// For each stream. A cell takes 16 bytes.
constexpr size_t kMostCells = 400'000;
/// A bar without a label that is faster than this counts bytes or rows.
constexpr double kMostStepsPerSecond = 1000;

/// How well a table shows that it is the speed of training, from least to most.
enum class Evidence {
  none,
  uncounted_doubt,
  bare_bar,
  doubtful_lines,  ///< Only one, or all under headings of evaluation.
  clock,
  uncounted_lines,
  bar_beside_losses,
  bar_of_training,
  lines_beside_losses,
  lines_with_loss,
};

struct Candidate {
  const StepTable* table = nullptr;
  TableSpeed found;
  Evidence evidence = Evidence::none;

  [[nodiscard]] auto claim() const {
    return std::tuple(evidence, !table->is_bar && table->says_training, table->seconds,
                      table->steps);
  }
};

bool has_loss(const StepTable& table) { return table.find(Role::loss) != nullptr; }

/// Another bar began anew for each of this one's steps.
bool counts_epochs(const StepTable& bar, const std::vector<StepTable>& tables) {
  return bar.passes == 1 && std::ranges::any_of(tables, [&](const StepTable& inner) {
           return &inner != &bar && inner.has_counter && inner.passes > 1 && inner.total > 1 &&
                  (inner.is_bar ? inner.label != BarLabel::other
                                : inner.steps > 2 * inner.passes) &&
                  inner.passes + 1 >= bar.steps && inner.passes <= bar.steps + 1;
         });
}

/// The lines of losses count epochs alone, and as many as the bar has steps.
bool keeps_pace_with_epochs(const StepTable& bar, const std::vector<StepTable>& tables) {
  return bar.passes == 1 && bar.steps > 2 && !has_loss(bar) &&
         std::ranges::any_of(tables, [&](const StepTable& lines) {
           return !lines.has_counter && has_loss(lines) && lines.rows.back().epoch > 1 &&
                  std::abs(lines.rows.back().epoch - bar.rows.back().step) <= 1;
         });
}

/// Whether the bar is a pass over the data before training, which scores or packs it.
bool is_preparation(const StepTable& bar, const std::vector<StepTable>& tables) {
  return !has_loss(bar) && bar.losses_inside == 0 &&
         std::ranges::any_of(tables, [&](const StepTable& later) {
           return later.losses_inside > 1 && later.first_order > bar.last_order;
         });
}

/// A bar without a label can be that of training only if the losses did not all come before it, and
/// count the same steps.
bool fits_the_losses(const StepTable& bar, const std::vector<StepTable>& tables) {
  return std::ranges::none_of(tables, has_loss) ||
         std::ranges::any_of(tables, [&](const StepTable& lines) {
           if (!has_loss(lines) || lines.is_bar || lines.last_order < bar.first_order) return false;
           return !lines.has_counter || lines.total == bar.total ||
                  (lines.rows.back().step <= bar.total &&
                   lines.rows.back().step >= 0.8 * bar.total);
         });
}

Evidence evidence_of_bar(const Candidate& candidate, const std::vector<StepTable>& tables) {
  const StepTable& bar = *candidate.table;
  const std::optional<Speed>& speed = candidate.found.speed;
  if (!speed || counts_epochs(bar, tables) || keeps_pace_with_epochs(bar, tables) ||
      is_preparation(bar, tables))
    return Evidence::none;
  if (bar.label == BarLabel::training) return Evidence::bar_of_training;
  if (speed->unit != "it/s" || usual_pace(*speed) < 1 / kMostStepsPerSecond) return Evidence::none;
  if (bar.losses_inside > (bar.label == BarLabel::other ? 1 : 0))
    return Evidence::bar_beside_losses;
  const bool follows_evaluation = bar.rows.front().evaluations.count > 0;
  if (follows_evaluation && std::ranges::none_of(tables, has_loss)) return Evidence::none;
  return bar.label == BarLabel::none && fits_the_losses(bar, tables) ? Evidence::bare_bar
                                                                     : Evidence::none;
}

Evidence evidence_of_lines(const Candidate& candidate, bool log_has_loss) {
  const StepTable& lines = *candidate.table;
  if (!candidate.found.speed && candidate.found.doubt.empty()) return Evidence::none;
  if (!has_loss(lines) && !lines.says_training && (!log_has_loss || lines.counter.empty())) {
    return Evidence::none;
  }
  // `Epoch 3` tells of the run, but a counter that never rises may count anything.
  if (lines.has_counter && lines.steps_back + 1 == lines.steps) {
    return has_loss(lines) && lines.steps == 1 ? Evidence::doubtful_lines : Evidence::none;
  }
  if (lines.passes_of_evaluation == lines.passes && !lines.says_training) {
    return Evidence::doubtful_lines;
  }
  if (!candidate.found.speed && !lines.has_counter) return Evidence::uncounted_doubt;
  if (!candidate.found.is_printed && candidate.found.flags.size() < 2) return Evidence::clock;
  if (!lines.has_counter) return Evidence::uncounted_lines;
  return has_loss(lines) ? Evidence::lines_with_loss : Evidence::lines_beside_losses;
}

std::string example_of(const StepTable& table) {
  return table.columns.empty() ? "" : shorten(quotable(table.columns.back().line), 160);
}

bool are_rivals(const Candidate& best, const Candidate& other) {
  if (other.evidence != best.evidence || !best.found.speed || !other.found.speed) return false;
  if (other.found.speed->unit != best.found.speed->unit) return false;
  // Training takes longer than what goes with it, but it need not print more lines.
  const bool is_minor =
      best.table->is_bar
          ? 3 * (other.table->seconds + 1) < 2 * (best.table->seconds + 1)
          : other.table->steps < 3 || other.table->says_training != best.table->says_training;
  if (is_minor) return false;
  const double ratio = usual_pace(*best.found.speed) / usual_pace(*other.found.speed);
  return ratio < 1 / 1.1 || ratio > 1.1;
}

void warn_of_assumptions(Speed& speed, Evidence evidence) {
  if (evidence == Evidence::bare_bar) {
    speed.warnings.push_back({NoticeCode::reading_assumed,
                              "the progress bar has no label, and is taken as that of training"});
  }
  if (speed.unit.empty()) {
    speed.warnings.push_back({NoticeCode::reading_assumed,
                              "the unit of throughput is unknown, and so is whether it is that of "
                              "one device or of all"});
  } else if (speed.scope == Scope::unknown) {
    speed.warnings.push_back({NoticeCode::reading_assumed,
                              "it is unknown whether throughput is that of one device or of all"});
  }
}

}  // namespace

GeneralReader::GeneralReader(bool keeps_all)
    : streams_{{{TableKeeper(keeps_all ? SIZE_MAX : kMostCells),
                 TableKeeper(keeps_all ? SIZE_MAX : kMostCells)}}} {}

void GeneralReader::close() {
  for (TableKeeper& stream : streams_) stream.close();
}

GeneralReader::Choice GeneralReader::choose(bool trusts_bars) const {
  const bool log_has_loss = std::ranges::any_of(
      streams_, [](const TableKeeper& s) { return std::ranges::any_of(s.tables(), has_loss); });
  std::vector<Candidate> all;
  for (const TableKeeper& stream : streams_) {
    for (const StepTable& table : stream.tables()) {
      if (trusts_bars && !table.is_bar) continue;
      Candidate candidate{&table, speed_of(table)};
      candidate.evidence = table.is_bar ? evidence_of_bar(candidate, stream.tables())
                                        : evidence_of_lines(candidate, log_has_loss);
      if (trusts_bars && candidate.found.speed) candidate.evidence = Evidence::bar_of_training;
      if (candidate.found.speed || candidate.evidence != Evidence::none) {
        all.push_back(std::move(candidate));
      }
    }
  }
  if (all.empty()) return {};
  Candidate& best = *std::ranges::max_element(all, {}, &Candidate::claim);
  TableSpeed& found = best.found;
  if (best.evidence == Evidence::none) found.doubt = "nothing shows that this speed is of training";
  if (!found.doubt.empty()) {
    return {{.doubt = found.doubt + ", in: " + example_of(*best.table), .flags = found.flags}};
  }
  for (const Candidate& other : all) {
    if (!are_rivals(best, other)) continue;
    found.flags.insert(found.flags.end(), other.found.flags.begin(), other.found.flags.end());
    return {{.doubt = fmt::format("two lines could each give the speed: {}; and: {}",
                                  example_of(*best.table), example_of(*other.table)),
             .flags = found.flags}};
  }
  if (found.speed) warn_of_assumptions(*found.speed, best.evidence);
  return {std::move(found), best.table};
}

std::optional<Losses> GeneralReader::losses(const StepTable* preferred) const {
  const StepTable::Column* column = preferred != nullptr ? preferred->loss() : nullptr;
  const StepTable* owner = preferred;
  if (preferred == nullptr || !has_loss(*preferred)) {
    // One line alone may be a summary, whose loss is the mean of the run.
    std::pair<bool, size_t> most{false, 0};
    for (const TableKeeper& stream : streams_) {
      for (const StepTable& table : stream.tables()) {
        const StepTable::Column* loss = table.loss();
        if (loss == nullptr || (table.is_bar && table.label != BarLabel::training)) continue;
        const std::pair claim(table.has_counter && !table.counter.empty(), loss->count);
        if (loss->count < 2 || claim <= most) continue;
        most = claim;
        column = loss;
        owner = &table;
      }
    }
  }
  if (column == nullptr) return std::nullopt;
  Losses losses{.last = column->last,
                .not_finite = column->not_finite,
                .source = source_of(fmt::format("\"{}\"", column->kind->label), column->line)};
  for (size_t row = 0; row < column->cells.size(); ++row) {
    if (!column->has(row)) continue;
    losses.printed.add(column->cells[row].value);
    if (owner->has_counter && owner->passes == 1) losses.steps.push_back(owner->rows[row].step);
  }
  return losses;
}

const StepTable* GeneralReader::table_with(
    const std::function<bool(std::string_view)>& is_line) const {
  const StepTable* longest = nullptr;
  for (const TableKeeper& stream : streams_) {
    for (const StepTable& table : stream.tables()) {
      if (longest != nullptr && table.steps <= longest->steps) continue;
      if (std::ranges::any_of(table.columns, is_line, &StepTable::Column::line)) longest = &table;
    }
  }
  return longest;
}

}  // namespace trainmark
