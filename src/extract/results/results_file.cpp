#include "extract/results/results_file.h"

#include <algorithm>
#include <cmath>

#include "base/csv.h"
#include "base/json.h"
#include "base/json_text.h"
#include "base/text.h"
#include "extract/lines/log_number.h"
#include "extract/results/sample_rows.h"
#include "os/files.h"

namespace trainmark {
namespace {

constexpr size_t kMostKeysListed = 60;
constexpr std::ptrdiff_t kMostValues = 5'000'000;
constexpr const char* kTrainingLoss = "train_loss";

std::optional<double> number_in(const Json& json) {
  if (json.is_number()) return json.get<double>();
  return json.is_string() ? read_log_number(json.get_ref<const std::string&>()) : std::nullopt;
}

/// Text that is no number may stand for none, as "n/a" and "#DIV/0!" do. If it has digits, leaving
/// it out would change the result unseen.
void refuse_digits(std::string_view text, const Place& place) {
  bool has_digit = text.find_first_of("0123456789") != std::string_view::npos;
  for (const char* wide : {"０", "１", "２", "３", "４", "５", "６", "７", "８", "９"}) {
    has_digit = has_digit || contains(text, wide);
  }
  if (!has_digit || text.starts_with('#')) return;
  throw InputError(fmt::format("\"{}\" is not a number", shorten(printable(text), 40)),
                   "write the number alone, without a unit or a remark", place);
}

/// Adds what stands at a dotted key. Names may hold dots themselves. A list gives each of its
/// items, or the one whose number the key has there.
void collect(const Json& json, std::string_view key, Samples& samples) {
  const auto after = [&](size_t length) { return key.substr(std::min(length + 1, key.size())); };
  if (json.is_array()) {
    const std::string_view part = key.substr(0, key.find('.'));
    const auto size = static_cast<int64_t>(json.size());
    if (const auto place = parse_integer(part); place && *place >= -size && *place < size) {
      return collect(json[(*place + size) % size], after(part.size()), samples);
    }
    for (const Json& item : json) collect(item, key, samples);
  } else if (json.is_object()) {
    for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
      if (!key.starts_with(name) || (key.size() > name.size() && key[name.size()] != '.')) continue;
      collect(value, after(name.size()), samples);
    }
  } else if (const auto number = key.empty() ? number_in(json) : std::nullopt) {
    samples.add(*number);
  } else if (key.empty() && json.is_string()) {
    refuse_digits(json.get_ref<const std::string&>(), {});
  }
}

void list_keys(const Json& json, const std::string& key, std::vector<std::string>& keys) {
  if (keys.size() > kMostKeysListed) return;
  if (json.is_array()) {
    for (const Json& item : json) list_keys(item, key, keys);
  } else if (json.is_object()) {
    for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
      list_keys(value, key.empty() ? name : fmt::format("{}.{}", key, name), keys);
    }
  } else if (number_in(json)) {
    add_once(keys, key);
  }
}

/// A title can look like a row of headings. The true one is known by a key that is asked for.
CsvTable table_with_keys(std::string_view text, const std::string& file,
                         const std::map<std::string, Samples>& wanted) {
  CsvTable table(text, file);
  const auto is_column = [&](const auto& entry) { return table.column(entry.first).has_value(); };
  if (std::ranges::any_of(wanted, is_column)) return table;
  const auto is_key = [&](const std::string& cell) { return wanted.contains(cell); };
  for (const CsvRow& row : table.rows()) {
    if (std::ranges::none_of(row.cells, is_key)) continue;
    for (int line = 1; line < row.line; ++line) take_line(text);
    return {std::string(row.line - 1, '\n').append(text), file};  // Lines keep their numbers.
  }
  return table;
}

bool is_json_lines(std::string_view text) {
  text = trim(text);
  const std::string_view first = trim(take_line(text));
  return first.starts_with('{') && first.ends_with('}') && trim(text).starts_with('{');
}

}  // namespace

ResultsFile::ResultsFile(const std::string& path, const MetricPlan& plan, bool is_old)
    : name_(Path(path).filename()) {
  for (const MetricRule& rule : plan.rules) {
    if (rule.source == Source::result_key) samples_[rule.text];
  }
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    fault_.emplace(
        path.empty() ? "no results file is named" : "the command wrote no " + name_,
        path.empty() ? "name it with --results-file"
        : name_ == "all_results.json"
            ? "the Trainer writes it only if the script calls trainer.save_metrics(\"train\", "
              "metrics); or read its log, with --preset auto in place of --target-metric-key"
            : "it was expected at " + path);
    return;
  }
  // Opening a pipe would wait for ever, with the command gone.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
    fault_.emplace(name_ + " is not a plain file");
    return;
  }
  if (is_old) {
    fault_.emplace(name_ + " is left from an earlier run: the command did not write it",
                   "have it written to {output_dir}, which is fresh for each attempt");
    return;
  }
  try {
    const std::string text = read_text_file(path);
    const bool is_json = trim(text).starts_with('{') || trim(text).starts_with('[');
    if (lowercase(name_).ends_with(".csv") || (!is_json && !contains(name_, ".json"))) {
      read_csv(text);
    } else if (is_json_lines(text)) {
      std::string_view lines = text;
      for (int line = 1; !lines.empty(); ++line) read_json(take_line(lines), line);
    } else {
      read_json(text, 1);
    }
  } catch (const InputError& fault) {
    const int line = fault.place().line;
    fault_.emplace(fmt::format("{}{}: {}", name_, line > 0 ? fmt::format(":{}", line) : "",
                               printable(fault.what())),
                   fault.hint());
  }
}

void ResultsFile::read_json(std::string_view text, int line) {
  if (trim(text).empty()) return;
  if (std::ranges::count(text, ',') > kMostValues) {
    throw InputError("the file has more than 5 million values",
                     "write the results to a file of their own");
  }
  Json json;
  try {
    json = parse_json(standard_json(text, name_, BareWords::quoted), name_);
  } catch (const InputError& fault) {
    throw InputError(fault.what(), fault.hint(), {name_, fault.place().line + line - 1});
  }
  samples_[kTrainingLoss];
  // A line of JSON lines that has "total" where earlier ones have a number, such as their step.
  const auto is_summary = [&](const auto& item) {
    return item.second.is_string() && is_summary_label(item.second.template get<std::string>()) &&
           std::ranges::count(keys_, item.first) > 0;
  };
  if (json.is_object() && std::ranges::any_of(json.get_ref<const Json::object_t&>(), is_summary)) {
    for (const auto& [key, samples] : samples_) warn_of_summaries(key, line);
    return;
  }
  for (auto& [key, samples] : samples_) collect(json, key, samples);
  list_keys(json, "", keys_);
}

void ResultsFile::warn_of_summaries(const std::string& key, int line) {
  warnings_.try_emplace(
      key,
      Notice{NoticeCode::captures_left_out,
             fmt::format("{}:{}: {} leaves out this row and its like, as a summary or a comment",
                         name_, line, key)});
}

void ResultsFile::read_csv(std::string_view text) {
  const CsvTable table = table_with_keys(text, name_, samples_);
  keys_ = table.header();
  for (auto& [key, samples] : samples_) {
    const auto column = table.column(key);
    if (!column) continue;
    const SampleRows rows = sort_rows(table, *column, name_);
    for (const CsvRow* row : rows.samples) {
      const std::string& cell = row->cells[*column];
      if (const auto number = table.number(*row, *column)) {
        samples.add(*number);
      } else if (std::ranges::count(table.header(), cell) > 0) {
        throw InputError("the headings come again in another order",
                         "write each table to a file of its own", {name_, row->line});
      } else {
        refuse_digits(cell, {name_, row->line});
      }
    }
    if (!rows.summaries.empty()) {
      warn_of_summaries(key, rows.summaries.front()->line);
    }
    if (samples.size() == 0) std::erase(keys_, table.header()[*column]);
  }
}

Reading ResultsFile::read(const MetricRule& rule, bool keep_values) const {
  if (fault_) return missing(rule, fault_->what(), fault_->hint());
  const Samples& samples = samples_.at(rule.text);
  if (samples.size() > 0) {
    Reading reading = read_series(rule, {{&samples}}, keep_values);
    if (warnings_.contains(rule.text)) reading.warnings.push_back(warnings_.at(rule.text));
    return reading;
  }
  std::vector<std::string> keys = keys_;
  const auto meant = closest(rule.text, keys);
  if (keys.size() > kMostKeysListed) {
    keys.resize(kMostKeysListed);
    keys.emplace_back("…");
  }
  return missing(rule,
                 printable(fmt::format("{} has no number under \"{}\"; it has {}", name_, rule.text,
                                       keys.empty() ? "none at all" : join(keys, ", "))),
                 meant ? printable(fmt::format("did you mean \"{}\"?", *meant)) : "");
}

std::optional<Failure> ResultsFile::divergence() const {
  const auto found = samples_.find(kTrainingLoss);
  if (found == samples_.end() || found->second.size() == 0) return std::nullopt;
  const auto last = first_not_finite({{&found->second}, found->second.size() - 1});
  if (!last) return std::nullopt;
  return not_finite(fmt::format("{} in {}", kTrainingLoss, name_), *last);
}

}  // namespace trainmark
