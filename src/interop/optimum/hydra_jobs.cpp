#include "interop/optimum/hydra_jobs.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "interop/optimum/hydra_defaults.h"
#include "interop/optimum/optimum_tables.h"

namespace trainmark {
namespace {

constexpr std::string_view kSweepKey = "hydra.sweeper.params";

/// One Override for each value. `values` is the text after the "=", or a list.
std::vector<Override> read_axis(const Path& file, const std::string& name, const Yaml& values) {
  const size_t start = std::min(name.find_first_not_of("+~"), name.size());
  if (contains(name, "@")) {
    throw values.error("an override with @ is not read",
                       "give the group's file a line `# @package NAME`");
  }
  std::vector<std::string> texts = values.here([&] {
    return values.is_list()
               ? values.texts(name)
               : expand_values(values.text(), options_of(file.parent_path(), name.substr(start)));
  });
  if (texts.empty() || texts.size() > kMostHydraJobs) {
    throw values.error(fmt::format("{} must have from 1 to {} values", name, kMostHydraJobs));
  }
  std::vector<Override> axis;
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    if (!seen.insert(text).second) continue;
    axis.push_back({name.substr(0, start), name.substr(start), text, read_value(text, values),
                    texts.size() > 1});
  }
  return axis;
}

std::vector<Override> read_typed(const Path& file, const std::string& word) {
  const size_t equals = std::min(word.find('='), word.size());
  const Yaml values(
      Yaml::Node{.text = word.substr(std::min(equals + 1, word.size())),
                 .source = std::make_shared<const Yaml::Source>(Yaml::Source{"override", {word}}),
                 .line = 1,
                 .column = static_cast<int>(equals) + 2});
  return read_axis(file, word.substr(0, equals), values);
}

/// Hydra refuses to override a key that is not there, which catches slips. Below the second level
/// lie free mappings such as training_arguments, whose keys are checked as they are read.
void check_exists(const HydraConfig& config, const Override& change) {
  const std::vector<std::string> parts = split(change.key, '.');
  if (config.has(change.key) || parts[0] == "hydra") return;
  // The keys of other back ends are not known, and their trials are unsupported anyway.
  const Yaml backend = config.written("backend.name");
  if (parts[0] == "backend" && !backend.is_null() &&
      !optimum_tables()["schemas"]["backend/" + backend.text()].is_mapping()) {
    return;
  }
  if (parts.size() > 2 && config.has(parts[0] + "." + parts[1])) return;
  std::vector<std::string> keys = config.keys();
  std::erase_if(keys, [](const std::string& key) { return is_within(key, "hydra"); });
  const auto same_end = std::find_if(keys.begin(), keys.end(), [&](const std::string& key) {
    return ("." + key).ends_with("." + parts.back());
  });
  const auto near = same_end != keys.end() ? *same_end : closest(change.key, keys);
  throw InputError(fmt::format("the config has no key {} to override", change.key),
                   near ? fmt::format("did you mean {}?", *near)
                        : fmt::format("to add it, write +{}={}", change.key, change.text));
}

}  // namespace

bool is_override(const std::string& word) {
  const size_t start = word.find_first_not_of("+~");
  const size_t equals = word.find('=');
  if (start > 2 || start == equals || (equals == std::string::npos && word[0] != '~')) return false;
  const std::string key = word.substr(start, equals - start);
  // A file such as runs/lr=1.yml or ./a=b.yml is none, nor is ~/a.yml.
  if (key.empty() || key.starts_with('/') ||
      (contains(key, "/") &&
       (contains(key, ".") || word.ends_with(".yml") || word.ends_with(".yaml"))))
    return false;
  return std::ranges::all_of(key, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_.-/@$", {&c, 1});
  });
}

HydraJobs::HydraJobs(Path file, const std::vector<std::string>& overrides, bool multirun)
    : file_(std::move(file)), product_(read_axes(overrides, multirun), kMostHydraJobs) {}

HydraJobs::Axes HydraJobs::read_axes(const std::vector<std::string>& overrides, bool multirun) {
  Axes typed;
  std::vector<Override> first_job;
  first_job.reserve(overrides.size());
  for (const std::string& word : overrides) {
    first_job.push_back(typed.emplace_back(read_typed(file_, word)).front());
  }
  HydraConfig config = apply(first_job);
  multirun = multirun || lowercase(config.read("hydra.mode").text()) == "multirun";

  Axes axes;
  for (const std::string& key : config.keys(std::string(kSweepKey))) {
    axes.push_back(read_axis(file_, key.substr(kSweepKey.size() + 1), config.written(key)));
  }
  skips_sweep_ = !multirun && !axes.empty();
  if (!multirun) axes.clear();
  for (const std::vector<Override>& axis : typed) {
    if (!multirun && axis.size() > 1) {
      throw axis[0].value.error(
          fmt::format("{} has several values", axis[0].key),
          fmt::format("add --multirun to sweep them, or quote one value: \"{}='…'\"", axis[0].key));
    }
    const auto same = std::find_if(axes.begin(), axes.end(),
                                   [&](const auto& other) { return other[0].key == axis[0].key; });
    (same == axes.end() ? axes.emplace_back() : *same) = axis;
  }
  return axes;
}

HydraConfig HydraJobs::apply(const std::vector<Override>& overrides) {
  GroupChoices chosen;
  std::vector<std::string> appended;
  std::string choices;
  for (const Override& change : overrides) {
    if (contains(change.key, ".") || !is_config_group(file_, change.key)) continue;
    if (change.key == "hydra/sweeper" && change.text != "basic") {
      throw change.value.error("only Hydra's basic sweeper is read");
    }
    const bool is_dropped = change.key.starts_with("hydra/") || change.prefix == "~";
    chosen[change.key] = is_dropped ? Yaml() : change.value;
    if (change.prefix.starts_with('+')) appended.push_back(change.key);
    choices += fmt::format("{}{}={},", change.prefix, change.key, change.text);
  }
  if (!composed_.contains(choices)) composed_[choices] = compose(file_, chosen, appended);
  HydraConfig config = composed_[choices];
  for (const Override& change : overrides) {
    if (chosen.contains(change.key)) continue;
    if (!change.prefix.starts_with('+')) check_exists(config, change);
    if (change.prefix == "~") {
      const Yaml now = config.written(change.key);
      if (!change.text.empty() && now.is_scalar() &&
          lowercase(now.text()) != lowercase(change.value.text())) {
        throw change.value.error(
            fmt::format("{} is {}, so this does not remove it", change.key, now.text()),
            fmt::format("write ~{} to remove it whatever it is", change.key));
      }
      config.remove(change.key);
    } else {
      config.merge(change.key, change.value);
    }
  }
  return config;
}

std::string HydraJobs::override_dirname(size_t job) const {
  std::vector<std::string> words;
  for (const Override& change : product_[job]) {
    words.push_back(fmt::format("{}{}={}", change.prefix, change.key, change.text));
  }
  std::sort(words.begin(), words.end());
  return join(words, ",");
}

HydraConfig HydraJobs::config(size_t job) {
  HydraConfig config = apply(product_[job]);
  const auto set = [&](const std::string& key, const std::string& text) {
    if (!config.has(key)) config.merge(key, Yaml().with_text(text, false));
  };
  set("hydra.job.override_dirname", override_dirname(job));
  set("hydra.job.num", std::to_string(job));
  set("hydra.job.config_name", file_.stem());
  return config;
}

}  // namespace trainmark
