#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/formats/formats.h"

namespace trainmark {
namespace {

std::string paragraph(std::string_view text, size_t width, size_t indent = 0, size_t hang = 0) {
  std::string lines;
  for (const std::string& line : wrap(text, width - indent - hang)) {
    lines += std::string(lines.empty() ? indent : indent + hang, ' ') + line + '\n';
  }
  return lines;
}

std::string statements(const std::vector<Statement>& all, std::string_view lead, size_t width) {
  std::string text;
  for (const Statement& statement : all) {
    text += paragraph(std::string(lead) + statement.text, width, 0, 2);
    for (const std::string& detail : statement.details) text += paragraph(detail, width, 2, 2);
    // A path is there to be copied, so it is never broken.
    if (!statement.logs.empty()) text += "  logs: " + printable(statement.logs) + '\n';
  }
  return text;
}

/// As many tables as it takes to show all columns, each led by the first.
std::vector<Table> folded(const Table& table, size_t width) {
  const auto width_of = [&](size_t at) {
    size_t widest = at == 0 ? 0 : std::min<size_t>(display_width(table.columns[at].heading), 30);
    for (const Row& row : table.rows) widest = std::max(widest, display_width(row.cells[at]));
    return widest;
  };
  const size_t first = std::min(width_of(0), width / 2);
  std::vector<Table> parts;
  size_t used = width;
  for (size_t at = 1; at < table.columns.size(); ++at) {
    const size_t needed = width_of(at) + 2;
    if (used + needed > width) {
      Table& part = parts.emplace_back(Table{{table.columns[0]}});
      for (const Row& row : table.rows) part.rows.push_back({{row.cells[0]}});
      used = first;
    }
    used += needed;
    parts.back().columns.push_back(table.columns[at]);
    for (size_t row = 0; row < table.rows.size(); ++row) {
      parts.back().rows[row].cells.push_back(table.rows[row].cells[at]);
    }
  }
  for (Table& part : parts) {
    std::erase_if(part.rows, [](const Row& row) {
      return std::all_of(row.cells.begin() + 1, row.cells.end(),
                         [](const auto& cell) { return cell == "-"; });
    });
  }
  return parts;
}

/// Neighbours differ in their shade, so that it needs no colour.
const char* fill_of(size_t part) {
  constexpr const char* kFills[] = {"░", "▓", "█", "=", "▒", "·"};
  return kFills[part % std::size(kFills)];
}

std::string bars_text(const StackedChart& chart, size_t width) {
  const double longest = std::ranges::max(chart.stacks, {}, &Stack::total).total();
  const double cells = static_cast<double>(std::clamp<size_t>(width, 30, 76) - 12);
  std::string text;
  for (const Stack& stack : chart.stacks) {
    if (chart.stacks.size() > 1) text += paragraph(stack.label, width);
    double sum = 0;
    long drawn = 0;
    for (size_t part = 0; part < stack.values.size() && longest > 0; ++part) {
      sum += stack.values[part];
      for (; drawn < std::lround(cells * sum / longest); ++drawn) text += fill_of(part);
    }
    text += ' ' + stack.text + '\n';
  }
  return text;
}

std::string section_text(const Section& section, const Style& style) {
  std::vector<std::string> tables;
  if (section.folds) {
    for (const Table& part : folded(section.table, style.width)) {
      tables.push_back(render_table(part, style));
    }
  } else if (!section.chart.stacks.empty()) {
    Table keyed = section.table;
    for (size_t part = 0; part < keyed.rows.size(); ++part) {
      keyed.rows[part].cells.front().insert(0, std::string(fill_of(part)) + ' ');
    }
    tables = {bars_text(section.chart, style.width), render_table(keyed, style)};
  } else {
    tables.push_back(render_table(section.table, style));
  }
  return paragraph(section.title, style.width) + join(tables, "\n") +
         paragraph(join(section.legend, " "), style.width);
}

std::string setup_text(const Properties& environment, size_t width) {
  std::vector<std::string> facts;
  for (const auto& [name, value] : environment) {
    if (name != "host") facts.push_back(fmt::format("{} {}", name, value));
  }
  return facts.empty() ? "" : paragraph("Setup: " + join(facts, "; "), width, 0, 2);
}

}  // namespace

std::string terminal_report(const Result& result, const View& view, const Style& style) {
  const size_t width = style.width;
  const std::string joint = view.title.empty() || view.constants.empty() ? "" : ": ";
  std::vector<std::string> blocks{paragraph(view.title + joint + view.constants, width, 0, 2)};
  for (const Section& section : view.sections) blocks.push_back(section_text(section, style));
  std::string& plan = blocks.emplace_back();
  for (const Statement& entry : view.plan) {
    plan += printable(entry.text) + '\n';
    for (const std::string& command : entry.details) {
      for (const std::string& line : split(command, '\n')) plan += "    " + printable(line) + '\n';
    }
  }
  blocks.push_back(statements(view.failures, "", width));
  blocks.push_back(statements(view.warnings, "warning: ", width));
  if (result.suite.traits().compares_variations && view.plan.empty()) {
    blocks.push_back(setup_text(result.run.environment, width));
  }
  blocks.push_back(statements(view.answer, "", width));
  if (!view.command.empty() && result.suite.traits().is_runnable) {
    const std::string lead = view.is_dry_run ? "Run it with:" : "Repeat with:";
    const std::string command = format_command(view.command, width - lead.size() - 1);
    blocks.back() += lead + ' ' + command + '\n';
  }
  std::erase(blocks, "");
  return join(blocks, "\n");
}

}  // namespace trainmark
