#include "report/views/doctor_view.h"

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

std::string checks_table(const std::vector<Check>& checks, const Style& style) {
  // A terminal's table cuts long cells, and a cure must be whole to be pasted.
  const bool cures_below = style.format == Format::table;
  Table table{.columns = {{"Section"}, {"Item"}, {"Available"}, {"Detail"}}};
  if (!cures_below) table.columns.push_back({"Cure"});
  std::string cures;
  for (const Check& check : checks) {
    Row row{{check.section, check.name, check.available ? "yes" : "no", check.detail}};
    if (!cures_below) {
      row.cells.push_back(check.cure);
    } else if (!check.cure.empty()) {
      cures += fmt::format("  {}: {}\n", check.name, printable(check.cure));
    }
    table.rows.push_back(std::move(row));
  }
  return render_table(table, style) + (cures.empty() ? "" : "\nTo get what is missing:\n" + cures);
}

}  // namespace

std::string render_diagnosis(const Diagnosis& diagnosis, const Style& style) {
  return style.format == Format::json ? diagnosis_json(diagnosis)
                                      : checks_table(diagnosis.checks, style);
}

}  // namespace trainmark
