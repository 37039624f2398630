#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/execute.h"
#include "cli/output.h"
#include "core/codec.h"
#include "os/process.h"
#include "probe/diagnosis.h"
#include "probe/environment.h"

namespace trainmark {
namespace {

PythonState examine_python(const Arguments& arguments) {
  Settings settings;
  try {
    settings.python = read_python(arguments);
  } catch (const InputError&) {
    return {arguments.value("python").value_or(variable("TRAINMARK_PYTHON").value_or(""))};
  }
  PythonState python{settings.python, python_versions(settings.python)};
  if (!python.versions.has("torch") || !python.versions.has("transformers")) return python;
  try {
    python.inventory = Execution(arguments, settings).describe({});
  } catch (const Error& error) {
    python.fault = error.what();
  }
  return python;
}

std::string as_json(const Properties& environment, const GpuDriver& driver,
                    const std::vector<Check>& checks) {
  Json gpus = Json::array();
  for (const Gpu& gpu : visible_gpus(driver).gpus) {
    gpus.push_back({{"index", gpu.index},
                    {"name", gpu.name},
                    {"uuid", text_or_null(gpu.uuid)},
                    {"card", gpu.card},
                    {"memory_bytes", gpu.memory},
                    {"interconnect", text_or_null(gpu.interconnect)}});
  }
  Json rows = Json::array();
  for (const Check& check : checks) {
    rows.push_back({{"section", check.section},
                    {"name", check.name},
                    {"available", check.available},
                    {"detail", check.detail},
                    {"cure", text_or_null(check.cure)}});
  }
  const Json document{
      {"schema", 1}, {"environment", environment}, {"gpus", gpus}, {"checks", rows}};
  return dump_json(document, 2) + "\n";
}

std::string as_table(const std::vector<Check>& checks, const Style& style) {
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

int doctor_command(const Arguments& arguments) {
  const Style style = read_style(arguments, {Format::table, Format::md, Format::csv, Format::json});
  const PythonState python = examine_python(arguments);
  Properties environment = capture_environment({});
  const std::unique_ptr<GpuDriver> driver = open_gpu_driver();
  const std::vector<Check> checks = diagnose(environment, *driver, python);
  environment.merge(python.inventory ? python.inventory->versions : python.versions);
  deliver(arguments, style.format == Format::json ? as_json(environment, *driver, checks)
                                                  : as_table(checks, style));
  return 0;
}

const Registration kRegistration([] {
  return Command{
      .name = "doctor",
      .summary = "say what this machine has and what is missing",
      .flags = Flags{{"python", Takes::one, "PATH",
                      "the Python to look at (default $TRAINMARK_PYTHON, else the active one)"}} +
               output_flags(),
      .examples =
          "  trainmark doctor\n  trainmark doctor --python ~/envs/train/bin/python --format md",
      .run = doctor_command};
});

}  // namespace
}  // namespace trainmark
