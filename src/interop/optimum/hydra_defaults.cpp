#include "interop/optimum/hydra_defaults.h"

#include <algorithm>

#include "base/text.h"
#include "interop/optimum/optimum_tables.h"
#include "os/yaml_file.h"

namespace trainmark {
namespace {

constexpr size_t kMostIncludes = 200;

/// An item of a `defaults` list.
struct Default {
  std::string group;  ///< Empty for a bare name.
  Yaml option;
  bool overrides = false;
  bool optional = false;
};

Default read_default(const Yaml& item) {
  if (!item.is_mapping())
    return {.option = item.with_text(item.text("an item of defaults"), false)};
  const std::vector<Yaml::Entry>& entries = item.entries("defaults");
  std::vector<std::string> words;
  if (entries.size() == 1) words = split_list(entries[0].first.text(), ' ');
  if (words.empty() || contains(words.back(), "@")) {
    throw item.error("an item of defaults is a name, or one `group: option`");
  }
  Default read{.group = words.back(), .option = entries[0].second};
  if (read.group.starts_with('/')) read.group.erase(0, 1);
  words.pop_back();
  for (const std::string& word : words) {
    const bool overrides = item.here([&] {
      return choose("keyword", word, {"override", "optional"});
    }) == "override";
    (overrides ? read.overrides : read.optional) = true;
  }
  if (read.group == "hydra/sweeper" && read.option.text() != "basic") {
    throw item.error("only Hydra's basic sweeper is read", "list the values in sweeper.params");
  }
  return read;
}

/// `_self_` is last where it is not listed.
std::vector<Default> read_defaults(const Yaml& root) {
  std::vector<Default> defaults;
  const Yaml list = root["defaults"];
  for (const Yaml& item : list.items("defaults")) defaults.push_back(read_default(item));
  std::erase_if(defaults, [](const Default& item) { return item.group.starts_with("hydra/"); });
  if (std::none_of(defaults.begin(), defaults.end(),
                   [](const Default& item) { return item.option.text() == "_self_"; })) {
    defaults.push_back({.option = list.with_text("_self_", false)});
  }
  return defaults;
}

/// A file's place in the config: its group's, unless a first comment says otherwise.
std::string package_of(const Path& file, const std::string& group) {
  const std::string text = read_text_file(file, kLargestYamlFile);
  const std::vector<std::string> words = split_list(text.substr(0, text.find('\n')), ' ');
  if (words.size() != 3 || words[1] != "@package" || words[2] == "_group_") {
    return replace_all(group, "/", ".");
  }
  return words[2] == "_global_" ? "" : words[2];
}

/// One walk through the tree of files.
class Composition {
 public:
  Composition(Path folder, GroupChoices choices)
      : folder_(std::move(folder)), choices_(std::move(choices)) {}

  void add_file(const Path& file, const std::string& group) {
    if (std::find(open_.begin(), open_.end(), file) != open_.end() || ++files_ > kMostIncludes) {
      throw InputError(fmt::format("{} includes itself, or more than {} files are included",
                                   file.filename().string(), kMostIncludes));
    }
    open_.push_back(file);
    const Yaml root = read_yaml(file);
    const std::vector<Yaml::Entry>& entries = root.entries("a config");
    for (const Default& item : read_defaults(root)) {
      if (item.overrides) {
        overrides.insert_or_assign(item.group, item.option);
      } else if (!item.group.empty()) {
        choose_option(item);
      } else if (item.option.text() != "_self_") {
        add_named(group, item);
      } else {
        const std::string package = package_of(file, group);
        for (const auto& [key, value] : entries) {
          if (key.text() == "defaults") continue;
          config.merge(package.empty() ? key.text() : package + "." + key.text(), value);
        }
      }
    }
    open_.pop_back();
  }

  void append_groups(const std::vector<std::string>& groups) {
    for (const std::string& group : groups) {
      if (!groups_.contains(group)) choose_option({group, choices_.at(group)});
    }
  }

  /// Adds the other groups that are chosen, but in no `defaults` list, beneath what is there.
  void add_remaining_groups() {
    HydraConfig files = std::exchange(config, {});
    for (const auto& [group, option] : choices_) {
      if (!groups_.contains(group)) choose_option({group, option});
    }
    files.fill_from(config);
    config = files;
  }

  HydraConfig config;
  GroupChoices overrides;

 private:
  void choose_option(Default item) {
    groups_.insert(item.group);
    if (choices_.contains(item.group)) item.option = choices_.at(item.group);
    const std::vector<Yaml> options =
        item.option.is_list() ? item.option.items("") : std::vector{item.option};
    for (const Yaml& option : options) {
      item.option = option;
      if (!option.is_null() && option.text() != "???") add_named(item.group, item);
    }
  }

  void add_named(const std::string& group, const Default& item) {
    const std::string name = item.option.text("an option");
    const auto file = find_config(folder_ / group, name);
    const auto schema = built_in_schema(group.empty() ? name : group + "/" + name);
    // A user's benchmark.yaml may well name the schema `benchmark`.
    if (file && !(schema && std::find(open_.begin(), open_.end(), *file) != open_.end())) {
      item.option.here([&] { add_file(*file, group); });
    } else if (schema) {
      config.merge(group, *schema);
      if (!group.empty()) config.merge(group + ".name", item.option);
    } else if (!item.optional) {
      throw item.option.error(
          fmt::format("there is no {} \"{}\"", group.empty() ? "config" : group, name),
          suggest(name, options_of(folder_, group)));
    }
  }

  Path folder_;
  GroupChoices choices_;
  std::set<std::string> groups_;
  std::vector<Path> open_;
  size_t files_ = 0;
};

}  // namespace

std::vector<std::string> options_of(const Path& folder, const std::string& group) {
  std::vector<std::string> names = built_in_options(group);
  for (std::string& own : list_configs(folder / group)) add_once(names, std::move(own));
  return names;
}

bool is_config_group(const Path& file, const std::string& key) {
  return key.starts_with("hydra/") || !options_of(file.parent_path(), key).empty();
}

HydraConfig compose(const Path& file, const GroupChoices& chosen,
                    const std::vector<std::string>& appended) {
  // An override changes a choice made before it, so a first walk only collects them.
  Composition first(file.parent_path(), chosen);
  first.add_file(file, "");
  first.append_groups(appended);
  GroupChoices choices = chosen;
  choices.merge(first.overrides);
  Composition second(file.parent_path(), choices);
  second.add_file(file, "");
  second.append_groups(appended);
  second.add_remaining_groups();
  return second.config;
}

std::optional<Path> find_config(const Path& folder, const std::string& name) {
  std::error_code fault;
  for (const char* ending : {".yaml", ".yml", ""}) {
    const Path path = (folder / (name + ending)).lexically_normal();
    const bool is_config = path.extension() == ".yaml" || path.extension() == ".yml";
    if (is_config && std::filesystem::is_regular_file(path, fault)) return path;
  }
  return std::nullopt;
}

std::vector<std::string> list_configs(const Path& folder) {
  std::vector<std::string> names;
  for (const std::string& name : list_folder(folder.empty() ? Path(".") : folder)) {
    if (name.ends_with(".yaml") || name.ends_with(".yml")) names.push_back(Path(name).stem());
  }
  return names;
}

}  // namespace trainmark
