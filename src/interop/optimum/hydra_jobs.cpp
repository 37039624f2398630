#include "interop/optimum/hydra_jobs.h"

#include <algorithm>
#include <cctype>

#include "frontend/command_text.h"
#include "interop/optimum/hydra_defaults.h"

namespace trainmark {
namespace {

constexpr std::string_view kSweepKey = "hydra.sweeper.params";

/// At the commas that are outside quotes and brackets.
std::vector<std::string> split_values(std::string_view text) {
  std::vector<std::string> values;
  int depth = 0;
  for (const std::string& part : split_unquoted(text, ',')) {
    if (depth > 0) {
      values.back() += "," + part;
    } else {
      values.push_back(part);
    }
    for (const std::string_view pair : {"[]", "{}", "()"}) {
      depth += static_cast<int>(split_unquoted(part, pair[0]).size()) -
               static_cast<int>(split_unquoted(part, pair[1]).size());
    }
  }
  for (std::string& value : values) value = trim(value);
  return values;
}

/// range(start, stop, step), as in Python.
std::vector<std::string> expand_range(const std::vector<std::string>& arguments) {
  std::vector<int64_t> numbers;
  numbers.reserve(3);
  for (const std::string& word : arguments) numbers.push_back(read_count("range", word, 0));
  if (numbers.size() == 1) numbers.insert(numbers.begin(), 0);
  if (numbers.size() == 2) numbers.push_back(1);
  if (numbers.size() != 3 || numbers[2] == 0 || numbers[0] >= numbers[1] ||
      (numbers[1] - numbers[0]) / numbers[2] > static_cast<int64_t>(HydraJobs::kMostJobs)) {
    throw InputError(fmt::format("a range must give from 1 to {} values", HydraJobs::kMostJobs),
                     "write range(start,stop) or range(start,stop,step)");
  }
  std::vector<std::string> values;
  for (int64_t n = numbers[0]; n < numbers[1]; n += numbers[2]) values.push_back(std::to_string(n));
  return values;
}

std::vector<std::string> expand_values(std::string_view typed) {
  const std::string_view text = trim(typed);
  for (const std::string_view function : {"choice(", "range("}) {
    if (!text.starts_with(function) || !text.ends_with(')')) continue;
    const std::vector<std::string> arguments =
        split_values(text.substr(function.size(), text.size() - function.size() - 1));
    return function == "range(" ? expand_range(arguments) : arguments;
  }
  return split_values(text);
}

Yaml read_value(const std::string& text, const Yaml& place) {
  if (text.empty()) return place.with_text("", false);
  if (text[0] == '\'' || text[0] == '"')
    return place.with_text(join(split_words(text), " "), false);
  if (text[0] != '[' && text[0] != '{') return place.with_text(text, true);
  // Hydra needs no space after the colon of {a:1}, and YAML does.
  return parse_yaml(text[0] == '{' ? join(split_unquoted(text, ':'), ": ") : text, "override");
}

/// One Override for each value. `values` is the text after the "=", or a list.
std::vector<Override> read_axis(const std::string& name, const Yaml& values) {
  const size_t start = std::min(name.find_first_not_of("+~"), name.size());
  std::vector<std::string> texts = values.here(
      [&] { return values.is_list() ? values.texts(name) : expand_values(values.text()); });
  if (texts.empty() || texts.size() > HydraJobs::kMostJobs) {
    throw values.error(fmt::format("{} must have from 1 to {} values", name, HydraJobs::kMostJobs));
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

std::vector<Override> read_typed(const std::string& word) {
  const size_t equals = std::min(word.find('='), word.size());
  const Yaml values(
      Yaml::Node{.text = word.substr(std::min(equals + 1, word.size())),
                 .source = std::make_shared<const Yaml::Source>(Yaml::Source{"override", {word}}),
                 .line = 1,
                 .column = static_cast<int>(equals) + 2});
  return read_axis(word.substr(0, equals), values);
}

/// Hydra refuses to override a key that is not there, which catches slips. Below the second level
/// lie free mappings such as training_arguments, whose keys are checked as they are read.
void check_exists(const HydraConfig& config, const Override& change) {
  const std::vector<std::string> parts = split(change.key, '.');
  if (config.has(change.key) || parts[0] == "hydra") return;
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
  return key.starts_with("hydra/") || std::all_of(key.begin(), key.end(), [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
         });
}

HydraJobs::HydraJobs(Path file, const std::vector<std::string>& overrides, bool multirun)
    : file_(std::move(file)), product_(read_axes(overrides, multirun), kMostJobs) {}

HydraJobs::Axes HydraJobs::read_axes(const std::vector<std::string>& overrides, bool multirun) {
  Axes typed;
  std::vector<Override> first_job;
  first_job.reserve(overrides.size());
  for (const std::string& word : overrides) {
    first_job.push_back(typed.emplace_back(read_typed(word)).front());
  }
  HydraConfig config = apply(first_job);
  multirun = multirun || lowercase(config.read("hydra.mode").text()) == "multirun";

  Axes axes;
  for (const std::string& key : config.keys(std::string(kSweepKey))) {
    axes.push_back(read_axis(key.substr(kSweepKey.size() + 1), config.written(key)));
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
  std::string choices;
  for (const Override& change : overrides) {
    if (contains(change.key, ".") || !is_config_group(file_, change.key)) continue;
    if (change.key == "hydra/sweeper" && change.text != "basic") {
      throw change.value.error("only Hydra's basic sweeper is read");
    }
    chosen[change.key] = change.key.starts_with("hydra/") ? Yaml() : change.value;
    choices += fmt::format("{}={},", change.key, change.text);
  }
  if (!composed_.contains(choices)) composed_[choices] = compose(file_, chosen);
  HydraConfig config = composed_[choices];
  for (const Override& change : overrides) {
    if (chosen.contains(change.key)) continue;
    if (!change.prefix.starts_with('+')) check_exists(config, change);
    if (change.prefix == "~") {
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
