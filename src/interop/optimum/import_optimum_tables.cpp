// The CSV files of optimum-benchmark 0.0.1: one job's results, and the summary of many.
#include <cmath>

#include "base/csv.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "interop/import_records.h"

namespace trainmark {
namespace {

/// The cells of one row, by their headings.
struct Cells {
  const CsvTable& table;
  const CsvRow& row;
  const std::string& file;

  [[nodiscard]] size_t column(std::string_view heading) const {
    if (const auto found = table.column(heading)) return *found;
    throw InputError(fmt::format("there is no column \"{}\"", heading), "", {file});
  }

  [[nodiscard]] std::string text(std::string_view heading) const {
    return table.column(heading) ? row.cells[column(heading)] : "";
  }

  [[nodiscard]] InputError not_a(std::string_view heading, std::string_view kind) const {
    return InputError(fmt::format("\"{}\" under \"{}\" is not {}", text(heading), heading, kind),
                      "", {file, row.line});
  }

  [[nodiscard]] std::string count(std::string_view heading) const {
    const double number = table.number(row, column(heading)).value_or(0);
    if (!(number >= 1 && number < 1e9) || number != std::floor(number))
      throw not_a(heading, "a count");
    return fmt::format("{:.0f}", number);
  }

  void read_rate(std::string_view heading, Attempt& attempt) const {
    const auto rate = table.number(row, column(heading));
    if (text(heading).empty() || (rate && std::isnan(*rate))) {
      attempt.outcome = Outcome::no_metric;
      attempt.reason = {NoticeCode::metric_missing,
                        fmt::format("line {} has no throughput", row.line)};
    } else if (rate && *rate > 0 && std::isfinite(*rate)) {
      attempt.metrics =
          rates_of(standard_metric("samples_per_second", *rate), attempt.trial.parameters);
    } else {
      throw not_a(heading, "a rate");
    }
  }
};

/// A summary says how a job trained only through its name, such as "fp16+peft+bnb-4bit+dp=2".
void read_experiment_name(const std::string& name, Properties& axes) {
  const Properties methods{{"peft", "lora"}, {"bnb-4bit", "qlora"}, {"gptq-4bit", "gptq-lora"}};
  Properties said{{"method", "full"}};
  for (const std::string& part : split(lowercase(name), '+')) {
    const std::string word = part.substr(0, part.find('='));
    if (word == "fp16" || word == "bf16" || word == "fp32") {
      said.set("precision", word);
    } else if (methods.has(word) && contains(lowercase(name), "peft")) {
      if (word != "peft" || said.get("method") == "full") said.set("method", methods.get(word));
    } else if (word == "dp" || word == "fsdp" || word.starts_with("zero")) {
      if (word != "dp" || !said.has("parallel")) said.set("parallel", word == "dp" ? "ddp" : word);
    } else {
      return axes.set("experiment", name);
    }
  }
  if (axes.get("devices") == "1" && !said.has("parallel")) said.set("parallel", "none");
  axes.merge(said);
}

ImportedAttempt read_summary_row(const Cells& cells) {
  ImportedAttempt record{.recipe = cells.text("Experiment Name"),
                         .experiment = record.recipe,
                         .environment = {{"imported from", "optimum-benchmark"}}};
  Attempt& attempt = record.attempt;
  attempt.outcome = Outcome::ok;
  Properties& axes = attempt.trial.parameters;
  axes = {{"model", cells.row.cells[cells.column("Model")]},
          {"method", "unknown"},
          {"seq", cells.count("Sequence Length")},
          {"batch", cells.count("Per Process Batch Size")},
          {"devices", cells.count("Num CUDAs")}};
  if (axes.get("model").empty()) throw cells.not_a("Model", "a model");
  read_experiment_name(cells.row.cells[cells.column("Experiment Name")], axes);
  // A Python list of all the machine's GPUs.
  const std::vector<std::string> quoted = split(cells.text("GPUs"), '\'');
  attempt.hardware = quoted.size() > 2 ? quoted[1] : cells.text("GPU Name");
  cells.read_rate("Training Throughput (samples/s)", attempt);
  return record;
}

}  // namespace

ImportedAttempt read_optimum_row(const Json& config, std::string_view csv,
                                 const std::string& file) {
  const CsvTable table(csv, file);
  if (table.rows().size() != 1) throw InputError("one row of results was expected", "", {file});
  ImportedAttempt record = read_optimum_config(config, file);
  Cells{table, table.rows()[0], file}.read_rate("training.throughput(samples/s)", record.attempt);
  return record;
}

ImportedAttempts read_optimum_summary(std::string_view csv, const std::string& file) {
  const CsvTable table(csv, file);
  if (table.rows().empty()) throw NoResult("this table has no rows", "", {file});
  ImportedAttempts records;
  for (const CsvRow& row : table.rows()) records.push_back(read_summary_row({table, row, file}));
  return records;
}

}  // namespace trainmark
