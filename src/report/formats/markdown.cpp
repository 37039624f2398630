#include "base/text.h"
#include "report/formats/escape.h"
#include "report/formats/formats.h"

namespace trainmark {
namespace {

std::string markdown_paragraph(std::string_view text) {
  return text.empty() ? "" : escape_markdown(text) + '\n';
}

/// Without the folders of logs, which mean nothing where Markdown is pasted.
std::string list(std::string_view title, const std::vector<Statement>& statements) {
  std::string text;
  for (const Statement& statement : statements) {
    text += "- " + markdown_paragraph(statement.text);
    for (const auto* details : {&statement.details, &statement.background}) {
      for (const std::string& detail : *details) text += "  - " + markdown_paragraph(detail);
    }
  }
  return text.empty() ? "" : fmt::format("**{}**\n\n{}", title, text);
}

}  // namespace

std::string markdown_report(const Result& result, const View& view) {
  std::vector<std::string> blocks;
  if (!view.title.empty()) blocks.push_back("### " + markdown_paragraph(view.title));
  blocks.push_back(list("Summary", view.answer));
  blocks.push_back(markdown_paragraph(view.constants));
  for (const Section& section : view.sections) {
    blocks.push_back(markdown_paragraph(section.title));
    blocks.push_back(render_table(section.table, {Format::md}));
    blocks.push_back(markdown_paragraph(join(section.legend, " ")));
  }
  if (!view.plan.empty()) {
    Table plan{{{"trial"}, {"command"}}};
    for (const Statement& entry : view.plan) {
      plan.rows.push_back({{entry.text, join(entry.details, " ")}});
    }
    blocks.push_back(render_table(plan, {Format::md}));
  }
  blocks.push_back(list("Without a result", view.failures));
  blocks.push_back(list("Warnings", view.warnings));
  blocks.push_back(list("Notes", view.notes));
  std::vector<Statement> setup;
  for (const auto& [name, value] : result.run.environment) {
    if (name != "host") setup.push_back({fmt::format("{}: {}", name, value)});
  }
  blocks.push_back(list("Hardware and software", setup));
  if (!view.command.empty()) {
    blocks.push_back("**Command**\n\n" + markdown_code(format_command(view.command, 100)));
  }
  std::erase(blocks, "");
  return join(blocks, "\n");
}

}  // namespace trainmark
