#include "report/views/doctor_view.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"

namespace trainmark {
namespace {

std::string diagnosis_json(const Diagnosis& diagnosis) {
  Json gpus = Json::array();
  for (const Gpu& gpu : diagnosis.gpus) {
    gpus.push_back({{"index", gpu.index},
                    {"name", gpu.name},
                    {"uuid", text_or_null(gpu.uuid)},
                    {"card", gpu.card},
                    {"memory_bytes", gpu.memory},
                    {"interconnect", text_or_null(gpu.interconnect)}});
  }
  Json rows = Json::array();
  for (const Check& check : diagnosis.checks) {
    rows.push_back({{"section", check.section},
                    {"name", check.name},
                    {"available", check.available},
                    {"detail", check.detail},
                    {"cure", text_or_null(check.cure)}});
  }
  const Json document{
      {"schema", 1}, {"environment", diagnosis.environment}, {"gpus", gpus}, {"checks", rows}};
  return dump_json(document, 2) + "\n";
}

const Check* find_check(const std::vector<Check>& checks, std::string_view name) {
  const auto found = std::ranges::find(checks, name, &Check::name);
  return found == checks.end() ? nullptr : &*found;
}

/// Whether a model can be trained here, and on what.
std::string answer_of(const Diagnosis& diagnosis) {
  const Check* full = find_check(diagnosis.checks, "full");
  if (full != nullptr && full->available)
    return "Models can be measured here, " + full->detail + ".";
  return "Models cannot be measured here yet, but your own commands can.";
}

/// A line for each cure, after all that it cures. It is never broken, so that it can be pasted.
std::string cures_of(const std::vector<Check>& checks) {
  std::vector<std::pair<std::string, std::string>> cures;
  for (const Check& check : checks) {
    if (check.cure.empty()) continue;
    if (!cures.empty() && cures.back().second == check.cure) {
      cures.back().first += ", " + check.name;
    } else {
      cures.emplace_back(check.name, check.cure);
    }
  }
  std::string text = cures.empty() ? "" : "\nTo get what is missing:\n";
  for (const auto& [names, cure] : cures) text += fmt::format("  {}: {}\n", names, printable(cure));
  return text;
}

std::string checks_table(const Diagnosis& diagnosis, const Style& style) {
  const bool in_terminal = style.format == Format::table;
  Table table{.columns = {{"Section"}, {"Item"}, {"Available"}, {"Detail"}}};
  if (!in_terminal) table.columns.push_back({"Cure"});
  for (const Check& check : diagnosis.checks) {
    Row row{{check.section, check.name, check.available ? "yes" : "no", check.detail}};
    if (!in_terminal) row.cells.push_back(check.cure);
    table.rows.push_back(std::move(row));
  }
  const std::string text = render_table(table, style);
  return in_terminal ? answer_of(diagnosis) + "\n\n" + text + cures_of(diagnosis.checks) : text;
}

}  // namespace

std::string render_diagnosis(const Diagnosis& diagnosis, const Style& style) {
  return style.format == Format::json ? diagnosis_json(diagnosis) : checks_table(diagnosis, style);
}

}  // namespace trainmark
