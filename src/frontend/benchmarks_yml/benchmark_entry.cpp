#include "frontend/benchmarks_yml/benchmark_entry.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "frontend/benchmarks_yml/entry_model.h"
#include "os/yaml_file.h"

namespace trainmark {
namespace {

bool is_template(std::string_view name) { return contains(name, "options"); }

std::vector<std::string> known_keys(bool is_model) {
  std::vector<std::string> keys{"parameters",
                                "env",
                                "timeout",
                                "repeat",
                                "needs",
                                "exclude",
                                "warmup",
                                "output",
                                "description",
                                "location",
                                "reference_directory",
                                "requirements_path",
                                "requirements_file",
                                "required_apt_packages",
                                "required_apt_packages_path",
                                "pre_run_commands",
                                "repository",
                                "generated",
                                "synthetic"};
  const std::vector<std::string> own =
      is_model ? model_entry_keys()
               : std::vector<std::string>{"cmd",    "data",         "derived",     "preset",
                                          "expect", "results_file", "allow_wandb", "notebook",
                                          "model",  "profile",      "steps"};
  keys.insert(keys.begin(), own.begin(), own.end());
  return keys;
}

/// A file that was pasted without its indentation has the keys of an entry where names belong.
void check_indentation(const Yaml& root) {
  for (const auto& [key, fields] : root.entries("a benchmarks.yml")) {
    const std::vector<std::string> keys = known_keys(false);
    if (std::find(keys.begin(), keys.end(), key.text()) == keys.end()) continue;
    if (!fields["cmd"].is_null() || !fields["model"].is_null()) continue;
    throw key.error(fmt::format("`{}` is a key of an entry, but stands where a benchmark's name "
                                "belongs",
                                key.text()),
                    "indent it under a name; was the indentation lost in pasting?");
  }
}

/// Whether the entry is a template that lacks "options" in its name: it has an anchor, nothing to
/// run, and only known keys, so that a misspelt `cmd` is still reported.
bool is_anchored_template(const BenchmarkEntry& entry) {
  const std::string line = entry.key.place().source_line;
  if (!contains(line.substr(0, line.find('#')), " &") || !entry.fields.is_mapping()) return false;
  const std::vector<std::string> of_commands = known_keys(false);
  const std::vector<std::string> of_models = known_keys(true);
  return std::ranges::all_of(entry.fields.entries(entry.name), [&](const Yaml::Entry& field) {
    const std::string& key = field.first.text();
    return !is_among(key, {"cmd", "notebook", "model"}) &&
           std::ranges::count(of_commands, key) + std::ranges::count(of_models, key) > 0;
  });
}

std::vector<std::string> entry_names(const std::vector<BenchmarkEntry>& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const BenchmarkEntry& entry : entries) names.push_back(entry.name);
  return names;
}

/// Lists entries so that each comes once, after all that it needs.
class Ordering {
 public:
  explicit Ordering(const std::vector<BenchmarkEntry>& all) : all_(all) {
    for (const BenchmarkEntry& entry : all) waiting_[entry.name] = &entry;
  }

  void add(const std::string& name) {
    constexpr size_t kLongestChain = 100;
    const auto found = waiting_.find(name);
    if (found == waiting_.end()) {
      throw InputError(fmt::format("unknown benchmark \"{}\"", name),
                       is_template(name) ? "a name with \"options\" in it is a template"
                                         : suggest(name, entry_names(all_)));
    }
    if (std::find(chain_.begin(), chain_.end(), name) != chain_.end()) {
      throw InputError(fmt::format("`needs` goes in a circle: {}, {}", join(chain_, ", "), name));
    }
    if (chain_.size() == kLongestChain) {
      throw InputError(fmt::format("a chain of `needs` is longer than {}", kLongestChain));
    }
    const BenchmarkEntry* entry = std::exchange(found->second, nullptr);
    if (entry == nullptr) return;
    check_entry(*entry);
    chain_.push_back(name);
    const Yaml needs = entry->fields["needs"];
    for (const std::string& needed : needs.texts("needs")) needs.here([&] { add(needed); });
    chain_.pop_back();
    entries_.push_back(*entry);
  }

  [[nodiscard]] const std::vector<BenchmarkEntry>& entries() const { return entries_; }

 private:
  const std::vector<BenchmarkEntry>& all_;
  std::map<std::string, const BenchmarkEntry*> waiting_;  ///< Null once listed.
  std::vector<std::string> chain_;
  std::vector<BenchmarkEntry> entries_;
};

Properties read_variables(const Yaml& env) {
  constexpr size_t kMostVariables = 1000;
  Properties variables;
  for (const auto& [name, value] : env.entries("env")) {
    if (name.text().empty() || contains(name.text(), "=")) {
      throw name.error(fmt::format("\"{}\" cannot name a variable", name.text()),
                       "write NAME: value");
    }
    if (variables.size() == kMostVariables) {
      throw name.error(fmt::format("env can have {} variables at most", kMostVariables));
    }
    variables.set(name.text(), value.is_scalar() ? value.text() : value.text(name.text()));
  }
  return variables;
}

Properties read_columns(const Yaml& output) {
  constexpr size_t kMostColumns = 1000;
  Properties columns;
  for (const Yaml& column : output.items("output")) {
    const std::vector<std::string> parts =
        column.is_list() ? column.texts("a column") : std::vector(2, column.text("a column"));
    if (parts.size() != 2) {
      throw column.error("a column is a heading and a name", "write [samples/sec, throughput]");
    }
    if (columns.size() == kMostColumns) {
      throw column.error(fmt::format("output can have {} columns at most", kMostColumns));
    }
    const bool taken = columns.has(parts[0]);
    columns.set(taken ? fmt::format("{} ({})", parts[0], parts[1]) : parts[0], parts[1]);
  }
  return columns;
}

}  // namespace

void check_entry(const BenchmarkEntry& entry) {
  const Yaml& fields = entry.fields;
  const int kinds = static_cast<int>(entry.is_model()) +
                    static_cast<int>(!fields["cmd"].is_null()) +
                    static_cast<int>(!fields["notebook"].is_null());
  if (kinds > 1) {
    throw entry.key.error(
        fmt::format("{} must have only one of `cmd`, `model` and `notebook`", entry.name));
  }
  if (fields.is_mapping()) fields.check_keys(entry.name, known_keys(entry.is_model()));
  if (kinds == 0) {
    throw entry.key.error(fmt::format("{} has no `cmd` and no `model`", shorten(entry.name, 100)),
                          "indent its keys under it, with plain spaces; if it is a template, put "
                          "\"options\" in its name");
  }
}

bool BenchmarkEntry::is_convergence() const { return contains(name, "_conv"); }

Path BenchmarkEntry::directory() const {
  const Yaml reference = fields["reference_directory"];
  Path folder =
      reference.is_null() ? file.parent_path() : Path(reference.text("reference_directory"));
  if (!fields["location"].is_null()) folder /= fields["location"].text("location");
  return std::filesystem::current_path() / folder;
}

Workload BenchmarkEntry::workload() const {
  Workload workload{.name = name,
                    .variables = read_variables(fields["env"]),
                    .needs = fields["needs"].texts("needs"),
                    .columns = read_columns(fields["output"]),
                    .file = file.string()};
  if (const Yaml timeout = fields["timeout"]; !timeout.is_null()) {
    workload.timeout =
        timeout.here([&] { return read_duration("timeout", timeout.text("timeout")); });
  }
  if (!fields["repeat"].is_null()) workload.repeat = fields["repeat"].count("repeat");
  return workload;
}

void BenchmarkEntry::read_steps(Workload& workload) const {
  if (!fields["steps"].is_null()) workload.steps = fields["steps"].count("steps");
  if (!fields["warmup"].is_null()) workload.warmup = fields["warmup"].count("warmup", 0);
}

std::vector<BenchmarkEntry> read_entries(const std::vector<Path>& files) {
  std::vector<BenchmarkEntry> entries;
  std::map<std::string, size_t> places;
  for (const Path& file : files) {
    const Yaml root = read_yaml(file);
    check_indentation(root);
    for (const auto& [key, fields] : root.entries("a benchmarks.yml")) {
      if (is_template(key.text())) continue;
      const BenchmarkEntry entry{key.text(), key, fields, file};
      if (is_anchored_template(entry)) continue;
      const auto [place, fresh] = places.emplace(entry.name, entries.size());
      if (fresh) entries.push_back(entry);
      entries[place->second] = entry;
    }
  }
  if (entries.empty()) {
    throw InputError("there is no benchmark in the file",
                     "a name with \"options\" in it is a template, and never runs",
                     {files.back().string()});
  }
  return entries;
}

std::vector<BenchmarkEntry> select_entries(const std::vector<BenchmarkEntry>& all,
                                           const std::vector<std::string>& named,
                                           bool include_convergence) {
  Ordering ordering(all);
  for (const std::string& name : named) ordering.add(name);
  for (const BenchmarkEntry& entry : all) {
    if (named.empty() && (include_convergence || !entry.is_convergence())) ordering.add(entry.name);
  }
  if (ordering.entries().empty()) {
    throw InputError("every benchmark has \"_conv\" in its name, so it is a convergence run",
                     "add --include-convergence, or name one with --benchmark");
  }
  return ordering.entries();
}

}  // namespace trainmark
