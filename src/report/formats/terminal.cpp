#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/wrapping.h"
#include "report/formats/formats.h"

namespace trainmark {
namespace {

std::string paragraph(std::string_view text, size_t width, size_t indent = 0, size_t hang = 0) {
  std::string lines;
  for (const std::string& line : wrap_words(text, width - indent - hang)) {
    lines += std::string(lines.empty() ? indent : indent + hang, ' ') + line + '\n';
  }
  return lines;
}

std::string statements(const std::vector<Statement>& all, const Style& style,
                       std::string_view lead = "", bool stand_out = false) {
  const size_t width = style.width;
  std::string text;
  for (const Statement& statement : all) {
    std::string sentence = paragraph(std::string(lead) + statement.text, width, 0, 2);
    if (stand_out && style.colour && !sentence.empty()) {
      sentence.insert(sentence.size() - 1, "\x1b[0m").insert(0, "\x1b[1m");
    }
    text += sentence;
    for (const std::string& detail : statement.details) text += paragraph(detail, width, 2, 2);
    if (style.detail > Detail::brief) {
      for (const std::string& detail : statement.background) text += paragraph(detail, width, 2, 2);
    }
    // A path is there to be copied, so it is never broken.
    if (!statement.logs.empty()) text += "  logs: " + printable(statement.logs) + '\n';
  }
  return text;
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
  if (!section.chart.stacks.empty()) {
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

std::string plan_text(const std::vector<Statement>& plan) {
  std::string text;
  for (const Statement& entry : plan) {
    text += printable(entry.text) + '\n';
    for (const std::string& command : entry.details) {
      for (const std::string& line : split(command, '\n')) text += "    " + printable(line) + '\n';
    }
  }
  return text;
}

/// What only a verbose report or a dry run ends with.
std::string origin_text(const Result& result, const View& view, const Style& style) {
  const SuiteTraits& traits = result.suite.traits();
  if (style.detail <= Detail::brief && !view.is_dry_run) return "";
  std::string text;
  if (traits.compares_variations && view.plan.empty()) {
    text += setup_text(result.run.environment, style.width);
  }
  if (view.command.empty() || !traits.is_runnable) return text;
  const std::string lead = view.is_dry_run ? "Run it with:" : "Repeat with:";
  return text + lead + ' ' + format_command(view.command, style.width - lead.size() - 1) + '\n';
}

}  // namespace

std::string terminal_report(const Result& result, const View& view, const Style& style) {
  std::vector<std::string> blocks{statements(view.answer, style, "", true)};
  const bool has_tables = style.detail > Detail::answer;
  if (has_tables) {
    const std::string joint = view.title.empty() || view.constants.empty() ? ""
                              : view.constants.starts_with("on ")          ? " "
                                                                           : ": ";
    blocks.push_back(paragraph(view.title + joint + view.constants, style.width, 0, 2));
    for (const Section& section : view.sections) blocks.push_back(section_text(section, style));
    blocks.push_back(plan_text(view.plan));
  }
  blocks.push_back(statements(view.failures, style));
  blocks.push_back(statements(view.warnings, style, "warning: "));
  if (has_tables) {
    blocks.push_back(statements(view.notes, style) + paragraph(view.more, style.width) +
                     origin_text(result, view, style));
  }
  std::erase(blocks, "");
  return join(blocks, "\n");
}

}  // namespace trainmark
