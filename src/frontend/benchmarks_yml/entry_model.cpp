#include "frontend/benchmarks_yml/entry_model.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "frontend/benchmarks_yml/entry_parameters.h"
#include "frontend/model/shared_describe.h"
#include "training/axes.h"

namespace trainmark {
namespace {

std::string dashed(const std::string& name) { return replace_all(name, "_", "-"); }

bool is_axis(const std::string& name) { return find_axis(dashed(name)) != nullptr; }

std::string axis_value(const std::string& name, const Yaml& value) {
  if (!is_axis(name)) return value.text(name);
  return value.here([&] { return find_axis(dashed(name))->read(value.text(name)); });
}

void read_axis(ModelStudy& study, const Yaml& name, const std::vector<Yaml>& values) {
  if (!is_axis(name.text())) {
    throw name.error(fmt::format("a model has no axis \"{}\"", name.text()),
                     suggest(dashed(name.text()), axis_names()));
  }
  if (study.axes.contains(dashed(name.text())) || values.empty()) {
    throw name.error(fmt::format("give {} once, with at least one value", name.text()));
  }
  for (const Yaml& value : values) {
    study.axes[dashed(name.text())].push_back(axis_value(name.text(), value));
  }
}

/// A model that is a file beside the spec is found there from any working directory.
std::string locate(const std::string& model, const Path& folder) {
  std::error_code fault;
  if (!std::filesystem::exists(folder / model.substr(0, model.rfind(':')), fault)) return model;
  if (Path(model).is_absolute()) return model;
  return (folder / model).lexically_proximate(std::filesystem::current_path()).string();
}

Json json_of_setting(const Yaml& value) {
  if (value.is_null()) return nullptr;
  if (value.is_list()) {
    Json items = Json::array();
    for (const Yaml& item : value.items("set")) items.push_back(json_of_setting(item));
    return items;
  }
  const std::string text = value.text("a value of set");
  if (!value.is_plain()) return text;
  if (const auto flag = value.as_boolean()) return *flag;
  if (const auto count = parse_count(text)) return *count;
  if (const auto number = parse_number(text)) return *number;
  return text;
}

/// A mapping within stands for the keys of a nested config.
void read_config_overrides(ModelStudy& study, const Yaml& mapping, const std::string& prefix = {}) {
  for (const auto& [key, value] : mapping.entries("set")) {
    const std::string name = prefix + key.text();
    if (value.is_mapping()) {
      read_config_overrides(study, value, name + ".");
      continue;
    }
    const Json setting = json_of_setting(value);
    key.here([&] {
      add_override(study, name,
                   setting.is_string() ? setting.get<std::string>() : dump_json(setting));
    });
  }
}

/// All but `parameters`.
ModelStudy read_base_study(const BenchmarkEntry& entry) {
  ModelStudy study;
  for (const auto& [key, value] : entry.fields.entries(entry.name)) {
    const std::string name = dashed(key.text());
    if (name == "model") {
      for (const std::string& model : value.texts(name)) {
        study.models.push_back(locate(model, entry.directory()));
      }
      if (study.models.empty()) throw value.error("no model is named");
    } else if (is_axis(name)) {
      read_axis(study, key, listed_values(value));
    } else if (name == "task") {
      study.task = value.text(name);
    } else if (name == "device") {
      study.device = value.choice(name, {"cpu", "cuda"});
    } else if (name == "lora-targets") {
      study.lora_targets = value.texts(name);
    } else if (name == "set") {
      read_config_overrides(study, value);
    } else if (name == "trust-remote-code") {
      study.trust_remote_code = value.boolean(name);
    } else if (name == "weights" && value.boolean(name)) {
      study.options.set("weights", "true");
    }
  }
  return study;
}

}  // namespace

std::vector<std::string> model_entry_keys() {
  std::vector<std::string> keys{"model",   "task",         "device", "steps",
                                "weights", "lora-targets", "set",    "trust-remote-code"};
  for (const Axis& axis : axis_table()) keys.push_back(axis.name);
  for (const std::string& key : std::vector(keys)) {
    if (contains(key, "-")) keys.push_back(replace_all(key, "-", "_"));
  }
  return keys;
}

std::vector<ModelStudy> read_studies(const BenchmarkEntry& entry) {
  ModelStudy base = read_base_study(entry);
  const Yaml parameters = entry.fields["parameters"];
  if (!parameters.is_list()) {
    for (const auto& [name, values] : parameters.entries("parameters")) {
      read_axis(base, name, listed_values(values));
    }
    return {base};
  }
  const std::vector<Yaml> rows = parameter_rows(parameters);
  const std::vector<Yaml>& names = rows[0].items("names");
  std::vector<ModelStudy> studies;
  for (auto row = rows.begin() + 1; row != rows.end(); ++row) {
    const std::vector<Yaml>& values = row->items("values");
    if (values.size() != names.size()) {
      throw row->error(fmt::format("this row needs {}", plural(names.size(), "value")));
    }
    ModelStudy& study = studies.emplace_back(base);
    for (size_t at = 0; at < names.size(); ++at) {
      read_axis(study, names[at], listed_values(values[at]));
    }
  }
  return studies;
}

void add_model_entry(Suite& suite, const BenchmarkEntry& entry, std::optional<int64_t> global_batch,
                     const Describe& describe) {
  Suite made;
  Workload common = entry.workload();
  entry.read_steps(common);
  for (ModelStudy& study : read_studies(entry)) {
    study.global_batch = global_batch;
    study.variables = common.variables;
    entry.key.here([&] { add_models(made, study, describe ? describe : describe_blindly); });
  }
  std::vector<Properties> variants;
  for (const Trial& trial : made.trials) {
    Properties& variant = variants.emplace_back(trial.parameters);
    for (const auto& [name, value] : trial.parameters) {
      variant.set(replace_all(name, "-", "_"), value);
    }
  }
  const std::vector<bool> excluded =
      find_excluded(describe ? entry.fields["exclude"] : Yaml(), variants, axis_value);

  std::optional<size_t> current;
  for (size_t at = 0; at < made.trials.size(); ++at) {
    Trial& trial = made.trials[at];
    if (excluded[at]) continue;
    if (std::exchange(current, trial.workload) != trial.workload) {
      suite.workloads.emplace_back(common).what = made.workloads[trial.workload].what;
    }
    trial.name = entry.name + " " + trial.name;
    trial.cell = entry.name + " " + trial.cell;
    suite.add(std::move(trial));
  }
}

}  // namespace trainmark
