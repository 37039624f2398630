#include "core/codec.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

/// Stores an enum under the given names, in the order of its values. Other names are refused.
#define ENUM_NAMES(Type, ...)                                                              \
  void to_json(Json& json, const Type& value) {                                            \
    json = std::data({__VA_ARGS__})[static_cast<size_t>(value)];                           \
  }                                                                                        \
  void from_json(const Json& json, Type& value) { /* NOLINT(bugprone-macro-parentheses) */ \
    value = static_cast<Type>(position_of(json, {__VA_ARGS__}));                           \
  }

namespace trainmark {
namespace {

size_t position_of(const Json& json, std::initializer_list<std::string_view> names) {
  const auto& name = json.get_ref<const std::string&>();
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw InputError(fmt::format("unknown value \"{}\"", name));
  return found - names.begin();
}

}  // namespace

void to_json(Json& json, const Outcome& value) { json = name_of(value); }

void from_json(const Json& json, Outcome& value) {
  const auto outcome = outcome_named(json.get<std::string>());
  if (!outcome) throw InputError("unknown outcome " + dump_json(json));
  value = *outcome;
}

void to_json(Json& json, const SuiteKind& value) { json = traits_of(value).name; }

void from_json(const Json& json, SuiteKind& value) {
  const auto& name = json.get_ref<const std::string&>();
  const auto kind = suite_kind_named(name);
  if (!kind) throw InputError(fmt::format("unknown value \"{}\"", name));
  value = *kind;
}

void to_json(Json& json, const Properties& value) {
  json = Json::object();
  for (const auto& [name, text] : value) json[name] = text;
}

void from_json(const Json& json, Properties& value) {
  value = {};
  for (const auto& [name, item] : json.get_ref<const Json::object_t&>()) {
    if (!item.is_null()) value.set(name, item.is_string() ? item.get<std::string>() : item.dump());
  }
}

// Only the options are stored. The local launcher has none, and Slurm's hold "slurm".
void to_json(Json& json, const LauncherChoice& value) { json = value.options; }

void from_json(const Json& json, LauncherChoice& value) {
  json.get_to(value.options);
  value.kind = value.options.empty() ? LauncherKind::local : LauncherKind::slurm;
}

void to_json(Json& json, const ModelWorkload& value) {
  json = {{"id", value.id},
          {"config", value.config.empty() ? Json() : parse_json(value.config, value.id)},
          {"task", text_or_null(value.task)},
          {"trust_remote_code", value.trust_remote_code},
          {"options", value.options}};
}

void from_json(const Json& json, ModelWorkload& value) {
  json.at("id").get_to(value.id);
  if (const auto config = field_or<Json>(json, "config"); !config.is_null()) {
    value.config = dump_json(config);
  }
  read_field(json, "task", value.task);
  read_field(json, "trust_remote_code", value.trust_remote_code);
  read_field(json, "options", value.options);
}

void to_json(Json& json, const Advice& value) {
  json = {{"code", name_of(value.notice.code)},
          {"finding", value.notice.cause},
          {"fix", value.notice.hint},
          {"saves_percent", value.saves ? Json(100 * *value.saves) : Json()}};
}

void from_json(const Json& json, Advice& value) {
  value.notice.code = notice_code_named(field_or<std::string>(json, "code"));
  read_field(json, "finding", value.notice.cause);
  read_field(json, "fix", value.notice.hint);
  read_field(json, "saves_percent", value.saves);
  if (value.saves) *value.saves /= 100;
}

// clang-format off
ENUM_NAMES(Better, name_of(Better::higher), name_of(Better::lower))
ENUM_NAMES(Scope, name_of(Scope::global), name_of(Scope::per_device), name_of(Scope::unknown))
ENUM_NAMES(Over, name_of(Over::steps), name_of(Over::attempts), name_of(Over::prediction))
ENUM_NAMES(Source, "pattern", "result-key", "expression", "preset")
ENUM_NAMES(Reduction, "mean", "median", "first", "final", "min", "max", "percentile")
ENUM_NAMES(WorkloadKind, "command", "model", "script")
// A match is stored as "predict", which the released program ignores. On reading, a prediction
// with `rivals` becomes a match again.
ENUM_NAMES(Action, "measure", "predict", "record", "predict")

TRAINMARK_FIELDS(Metric,
  FIELD(name) FIELD(unit) FIELD(scope) FIELD(better) FIELD(value) FIELD(low) FIELD(high) FIELD(n)
  FIELD(over) FIELD(values))
TRAINMARK_JSON_FIELDS(MetricRule,
  FIELD(name) FIELD(source) FIELD(text) FIELD(reduction) FIELD(percentile) FIELD(warmup) FIELD(skip)
  FIELD(unit) FIELD(scope) FIELD(better) FIELD(at_least) FIELD(at_most) FIELD(required))
TRAINMARK_JSON_FIELDS(MetricPlan,
  FIELD(rules) FIELD(preset) FIELD(results_file) FIELD(better) FIELD(keep_values))
TRAINMARK_FIELDS(Trial,
  FIELD(name) FIELD(parameters) FIELD(command) FIELD(workload) FIELD(origin) FIELD(cell)
  FIELD(replicas) FIELD(verdict) FIELD(reason) FIELD(kind) FIELD(implied))
TRAINMARK_JSON_FIELDS(Observation,
  FIELD(trace) FIELD(allows_trackers) FIELD(read_ahead) FIELD(until_loss))
TRAINMARK_JSON_FIELDS(Commits,
  FIELD(repository) FIELD(folder) FIELD(build) FIELD(install) FIELD(threshold) FIELD(strict))
TRAINMARK_JSON_FIELDS(CommandWorkload,
  FIELD(directory) FIELD(metrics) FIELD(has_output_dir) FIELD(observation) FIELD(commits))
TRAINMARK_FIELDS(Workload,
  FIELD(variables) FIELD(timeout) FIELD(repeat) FIELD(steps) FIELD(warmup) FIELD(needs)
  FIELD(columns) FIELD(file))
// clang-format on

void to_json(Json& json, const Trial& value) {
  write_fields(json, value);
  json.erase("hint");  // A plan's verdict has one line for its cause and its fix.
}

void from_json(const Json& json, Trial& value) {
  read_fields(json, value);
  if (!json.contains("kind")) value.kind = presumed_kind(value);
}

void to_json(Json& json, const Workload& value) {
  json = {{"name", value.name}, {"model", nullptr}, {"command", nullptr}};
  if (const ModelWorkload* model = value.model()) json["model"] = *model;
  if (const CommandWorkload* command = value.command()) json["command"] = *command;
  Json rest;
  write_fields(rest, value);
  json.update(rest);
}

void from_json(const Json& json, Workload& value) {
  read_fields(json, value);
  read_field(json, "name", value.name);
  auto model = field_or<std::optional<ModelWorkload>>(json, "model");
  auto command = field_or<std::optional<CommandWorkload>>(json, "command");
  if (model && !command) value.what = std::move(*model);
  if (command && !model) value.what = std::move(*command);
}

// clang-format off
TRAINMARK_JSON_FIELDS(Goal,
  FIELD(amount) FIELD(counts_tokens) FIELD(deadline) FIELD(prices) FIELD(plans) FIELD(names_layouts) FIELD(names_counts))
TRAINMARK_JSON_FIELDS(Settings,
  FIELD(python) FIELD(repeat) FIELD(jobs) FIELD(timeout) FIELD(stall_timeout) FIELD(keep_going)
  FIELD(stop_on_error) FIELD(memory_limit) FIELD(price) FIELD(refuse_shared_devices)
  FIELD(tolerance) FIELD(trial_budget) FIELD(steps) FIELD(warmup) FIELD(fresh) FIELD(max_batch)
  FIELD(global_batch) FIELD(budget) FIELD(max_latency) FIELD(gpu) FIELD(device_files)
  FIELD(network) FIELD(goal) FIELD(launcher))
TRAINMARK_JSON_FIELDS(Presentation,
  FIELD(metric) FIELD(reported) FIELD(baseline) FIELD(loss_tolerance))
TRAINMARK_JSON_FIELDS(Suite,
  FIELD(kind) FIELD(workloads) FIELD(trials) FIELD(settings) FIELD(presentation))
TRAINMARK_JSON_FIELDS(Job, FIELD(id) FIELD(trials) FIELD(devices) FIELD(repeat))
TRAINMARK_FIELDS(Attempt,
  FIELD(trial) FIELD(action) FIELD(outcome) FIELD(reason) FIELD(started) FIELD(seconds)
  FIELD(exit_code) FIELD(metrics) FIELD(steps) FIELD(warmup_steps) FIELD(cut_short) FIELD(warnings)
  FIELD(settings) FIELD(hardware) FIELD(forecast) FIELD(record) FIELD(advice))
TRAINMARK_JSON_FIELDS(Contrast,
  FIELD(rival) FIELD(against) FIELD(change_percent) FIELD(low) FIELD(high) FIELD(rounds)
  FIELD(speed) FIELD(speed_against))
TRAINMARK_JSON_FIELDS(Finding,
  FIELD(origin) FIELD(batch) FIELD(ties) FIELD(stop) FIELD(note) FIELD(certain) FIELD(remedy)
  FIELD(contrasts) FIELD(runtime))
TRAINMARK_JSON_FIELDS(RunInfo,
  FIELD(id) FIELD(name) FIELD(argv) FIELD(directory) FIELD(created) FIELD(environment)
  FIELD(fingerprint))
// clang-format on

void to_json(Json& json, const LossPoint& value) { json = {value.step, value.samples, value.loss}; }

void from_json(const Json& json, LossPoint& value) { value = {json.at(0), json.at(1), json.at(2)}; }

void to_json(Json& json, const Attempt& value) {
  write_fields(json, value);
  if (!value.losses.empty()) json["losses"] = value.losses;
  if (!value.rivals.empty()) json["rivals"] = value.rivals;
  if (!value.rounds.empty()) json["rounds"] = value.rounds;
}

void from_json(const Json& json, Attempt& value) {
  read_fields(json, value);
  read_field(json, "losses", value.losses);
  read_field(json, "rivals", value.rivals);
  read_field(json, "rounds", value.rounds);
  if (value.action == Action::predict && !value.rivals.empty()) value.action = Action::match;
}

void to_json(Json& json, const Metric& value) {
  write_fields(json, value);
  if (!value.source.empty()) json["source"] = value.source;
  // The released program calls an attempt damaged if it holds a third scope, or a third `over`.
  if (value.scope == Scope::unknown) {
    json["scope"] = Scope::global;
    json["scope_is_unknown"] = true;
  }
  if (value.over == Over::prediction) {
    json["over"] = Over::steps;
    json["is_predicted"] = true;
  }
}

void from_json(const Json& json, Metric& value) {
  read_fields(json, value);
  read_field(json, "source", value.source);
  if (field_or(json, "scope_is_unknown", false)) value.scope = Scope::unknown;
  if (field_or(json, "is_predicted", false)) value.over = Over::prediction;
}

}  // namespace trainmark
