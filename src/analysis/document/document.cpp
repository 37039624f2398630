#include "analysis/document/document.h"

#include <algorithm>

#include "analysis/document/redaction.h"
#include "analysis/grouping.h"
#include "base/json.h"
#include "base/text.h"
#include "base/version.h"
#include "core/codec.h"
#include "core/users_metric.h"

namespace trainmark {
namespace {

constexpr int kSchema = 1;

Json metric_json(const Metric& metric) {
  Json json = Json::object();
  json["value"] = metric.value;
  json["low"] = metric.low;
  json["high"] = metric.high;
  json["n"] = metric.n;
  json["over"] = metric.over;
  json["unit"] = metric.unit;
  json["scope"] = metric.scope;
  json["better"] = metric.better;
  if (!metric.source.empty()) json["source"] = metric.source;
  if (!metric.values.empty()) json["values"] = metric.values;
  return json;
}

Json attempt_json(const Attempt& attempt) {
  Json json = Json::object();
  json["outcome"] = attempt.outcome;
  json["seconds"] = attempt.seconds;
  Json& metrics = json["metrics"] = Json::object();
  for (const Metric& metric : attempt.metrics) metrics[metric.name] = metric.value;
  json["cause"] = text_or_null(attempt.reason.cause);
  json["cause_code"] = text_or_null(std::string(name_of(attempt.reason.code)));
  json["started"] = attempt.started;
  json["exit_code"] = attempt.exit_code;
  json["warmup_steps"] = attempt.warmup_steps;
  json["steps"] = attempt.steps;
  json["settings"] = attempt.settings;
  json["folder"] = text_or_null(attempt.folder);
  if (!attempt.losses.empty()) json["losses"] = attempt.losses;
  if (attempt.cut_short) json["cut_short"] = true;
  if (attempt.action == Action::record) json["ran"] = false;
  if (attempt.forecast) json["forecast"] = *attempt.forecast;
  return json;
}

/// Writes nested objects and arrays one entry a line, and whole values on one line: a document
/// stays short and gives small differences in git, and no tree of it all is ever built.
class Writer {
 public:
  void open(std::string_view key, char bracket) {
    begin(key);
    text_ += bracket;
    closers_ += bracket == '{' ? '}' : ']';
    first_ = true;
  }

  void put(std::string_view key, const Json& value) {
    begin(key);
    text_ += dump_json(value);
  }

  void close() {
    const char closer = closers_.back();
    closers_.pop_back();
    if (!first_) text_.append("\n").append(2 * closers_.size(), ' ');
    text_ += closer;
    first_ = false;
  }

  /// Gives each of the first `depth` levels of the value lines of their own.
  void spread(std::string_view key, const Json& value, int depth) {
    if (depth == 0 || !value.is_structured()) return put(key, value);
    open(key, value.is_object() ? '{' : '[');
    for (const auto& item : value.items()) spread(item.key(), item.value(), depth - 1);
    close();
  }

  [[nodiscard]] std::string finish() { return std::move(text_ += '\n'); }

 private:
  void begin(std::string_view key) {
    if (closers_.empty()) return;
    text_.append(first_ ? "\n" : ",\n").append(2 * closers_.size(), ' ');
    if (closers_.back() == '}') text_.append(dump_json(key)).append(": ");
    first_ = false;
  }

  std::string text_;
  std::string closers_;
  bool first_ = true;
};

void write_trial(Writer& writer, const TrialResult& row) {
  writer.open("", '{');
  writer.put("name", row.trial.name);
  writer.put("parameters", row.trial.parameters);
  if (!row.trial.implied.empty()) writer.put("implied", row.trial.implied);
  writer.put("command", row.trial.command);
  writer.put("outcome", row.outcome);
  writer.put("cause", text_or_null(row.reason.cause));
  writer.put("hint", text_or_null(row.reason.hint));
  writer.put("cause_code", text_or_null(std::string(name_of(row.reason.code))));
  writer.put("best", row.best);
  writer.put("diff_percent", row.diff_percent);
  writer.put("hardware", text_or_null(row.hardware));
  if (!row.run.empty()) writer.put("run", row.run);
  writer.put("origin", row.trial.origin);
  if (!row.metrics.empty()) writer.put("first_metric", row.metrics.front().name);
  writer.open("metrics", '{');
  for (const Metric& metric : row.metrics) writer.put(metric.name, metric_json(metric));
  writer.close();
  writer.open("attempts", '[');
  for (const Attempt& attempt : row.attempts) writer.put("", attempt_json(attempt));
  writer.close();
  if (row.trial.is_script()) writer.spread("advice", row.advice, 1);
  Json warnings;
  write_field(warnings, "warnings", row.warnings);
  for (const auto& field : warnings.items()) writer.put(field.key(), field.value());
  writer.close();
}

/// The object or array at `key`, or an empty one where the key is absent or null.
template <typename Part>
const Part& part_of(const Json& json, const char* key) {
  static const Part none;
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? none : found->get_ref<const Part&>();
}

size_t read_count_field(const Json& json, const char* key) {
  const auto count = field_or<double>(json, key);
  if (count < 0 || count > 1e15) throw InputError(fmt::format("\"{}\" is not a count", key));
  return static_cast<size_t>(count);
}

Metric read_metric(const std::string& name, const Json& json) {
  Metric metric{.name = name};
  json.at("value").get_to(metric.value);
  read_field(json, "low", metric.low);
  read_field(json, "high", metric.high);
  metric.n = read_count_field(json, "n");
  read_field(json, "over", metric.over);
  read_field(json, "unit", metric.unit);
  read_field(json, "scope", metric.scope);
  read_field(json, "source", metric.source);
  metric.better = field_or(json, "better", usual_direction(name, metric.unit));
  for (const Json& value : part_of<Json::array_t>(json, "values")) {
    metric.values.push_back(value.is_null() ? NAN : value.get<double>());
  }
  return metric;
}

Attempt read_attempt(const Json& json, const TrialResult& row) {
  Attempt attempt{.trial = row.trial, .hardware = row.hardware};
  json.at("outcome").get_to(attempt.outcome);
  read_field(json, "seconds", attempt.seconds);
  read_field(json, "cause", attempt.reason);
  read_field(json, "started", attempt.started);
  read_field(json, "exit_code", attempt.exit_code);
  read_field(json, "steps", attempt.steps);
  attempt.warmup_steps = read_count_field(json, "warmup_steps");
  read_field(json, "settings", attempt.settings);
  read_field(json, "folder", attempt.folder);
  read_field(json, "losses", attempt.losses);
  read_field(json, "cut_short", attempt.cut_short);
  read_field(json, "forecast", attempt.forecast);
  if (!field_or(json, "ran", true)) attempt.action = Action::record;
  for (const auto& [name, value] : part_of<Json::object_t>(json, "metrics")) {
    const Metric* known = find_metric(row.metrics, name);
    Metric metric{.name = name, .better = usual_direction(name)};
    if (known != nullptr) metric = {name, known->unit, known->scope, known->better};
    value.get_to(metric.value);
    metric.n = metric.value ? 1 : 0;
    const bool is_the_trials =
        known != nullptr && known->over == Over::steps && known->value == metric.value;
    attempt.metrics.push_back(is_the_trials ? *known : metric);
  }
  return attempt;
}

/// A document without a suite gets one that lists its trials, and runs nothing.
Trial place_in_suite(Trial trial, const Json& json, Suite& suite, bool has_suite) {
  if (!has_suite) {
    trial.kind = presumed_kind(trial);
    trial.cell = cell_of(trial.parameters);
    suite.add(std::move(trial));
    return suite.trials.back();
  }
  const size_t origin = read_count_field(json, "origin");
  if (origin >= suite.trials.size()) throw InputError("its origin is not a trial of the suite");
  Trial placed = suite.trials[origin];
  placed.name = std::move(trial.name);
  placed.parameters = std::move(trial.parameters);
  placed.implied = std::move(trial.implied);
  placed.command = std::move(trial.command);
  return placed;
}

TrialResult read_trial(const Json& json, Suite& suite, bool has_suite) {
  Trial trial;
  json.at("name").get_to(trial.name);
  read_field(json, "parameters", trial.parameters);
  read_field(json, "implied", trial.implied);
  read_field(json, "command", trial.command);
  TrialResult row{.trial = place_in_suite(std::move(trial), json, suite, has_suite)};
  json.at("outcome").get_to(row.outcome);
  read_field(json, "cause", row.reason);
  read_field(json, "best", row.best);
  read_field(json, "diff_percent", row.diff_percent);
  read_field(json, "hardware", row.hardware);
  read_field(json, "run", row.run);
  read_field(json, "warnings", row.warnings);
  read_field(json, "advice", row.advice);
  for (const auto& [name, metric] : part_of<Json::object_t>(json, "metrics")) {
    row.metrics.push_back(read_metric(name, metric));
  }
  for (const Json& attempt : part_of<Json::array_t>(json, "attempts")) {
    row.attempts.push_back(read_attempt(attempt, row));
  }
  renew_guessed_directions(suite, row.trial, row.metrics);
  for (Attempt& attempt : row.attempts) renew_guessed_directions(suite, row.trial, attempt.metrics);
  // The first metric is the one compared, also after a formatter has sorted the keys.
  const auto first = field_or<std::string>(json, "first_metric", "tokens_per_second");
  const auto is_first = [&](const Metric& metric) { return metric.name == first; };
  std::stable_partition(row.metrics.begin(), row.metrics.end(), is_first);
  for (Attempt& attempt : row.attempts) {
    std::stable_partition(attempt.metrics.begin(), attempt.metrics.end(), is_first);
  }
  return row;
}

Suite suite_for_bare_document(const RunInfo& run) {
  const auto named = run.argv.empty() ? std::nullopt : suite_kind_named(run.argv.front());
  return {.kind = named.value_or(SuiteKind::imported), .workloads = {{}}};
}

/// `part` says how far it came.
Result read_parts(const Json& json, std::string& part) {
  Result result;
  part = "\"run\"";
  read_field(json, "run", result.run);
  part = "\"suite\"";
  const bool has_suite = !part_of<Json::object_t>(json, "suite").empty();
  result.suite = has_suite ? json["suite"].get<Suite>() : suite_for_bare_document(result.run);
  for (size_t at = 0; at < result.suite.trials.size(); ++at) {
    result.suite.trials[at].origin = at;
    if (result.suite.trials[at].workload >= result.suite.workloads.size()) {
      throw InputError("a trial's workload is missing");
    }
  }
  part = "\"findings\"";
  read_field(json, "findings", result.findings);
  std::ranges::stable_sort(result.findings, {}, &Finding::origin);
  part = "\"trials\"";
  for (const Json& trial : part_of<Json::array_t>(json, "trials")) {
    part = fmt::format("trial {}", result.trials.size() + 1);
    result.trials.push_back(read_trial(trial, result.suite, has_suite));
  }
  return result;
}

}  // namespace

std::string write_document(const Result& result) {
  Writer writer;
  writer.open("", '{');
  writer.put("schema", kSchema);
  writer.put("trainmark", version());
  writer.open("run", '{');
  Json run = result.run;
  run["id"] = text_or_null(result.run.id);
  for (const auto& item : run.items()) {
    writer.spread(item.key(), item.value(), item.value().is_object() ? 1 : 0);
  }
  writer.close();
  writer.open("trials", '[');
  for (const TrialResult& trial : result.trials) write_trial(writer, trial);
  writer.close();
  writer.spread("findings", result.findings, 1);
  writer.spread("suite", result.suite, 2);
  writer.close();
  return writer.finish();
}

Result read_document(std::string_view text, const std::string& file) {
  const std::string hint = "`trainmark report RUN --format json` writes one";
  const Json json = parse_json(text, file);
  if (!json.is_object() || !json.contains("schema") || !json.contains("trials")) {
    throw InputError(R"(not a result document: it lacks "schema" or "trials")", hint, {file});
  }
  if (json["schema"] != kSchema) {
    throw InputError(fmt::format("this document has schema {}, and only {} can be read",
                                 shorten(dump_json(json["schema"]), 20), kSchema),
                     "use the version of trainmark that wrote it, or a newer one", {file});
  }
  std::string part;
  const auto damaged = [&](std::string_view words) {
    if (words.starts_with("[json.")) words.remove_prefix(words.find("] ") + 2);
    return InputError(fmt::format("{} is damaged: {}", part, words), hint, {file});
  };
  try {
    Result result = read_parts(json, part);
    redact(result);
    return result;
  } catch (const Json::exception& fault) {
    throw damaged(fault.what());
  } catch (const InputError& fault) {
    throw damaged(fault.what());
  }
}

}  // namespace trainmark
