#include "launch/slurm/options.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "core/command_line.h"

namespace trainmark::slurm {
namespace {

constexpr int64_t kMostMinutes = 366 * 24 * 60;

int64_t read_minutes(const std::string& text) {
  const std::optional<int64_t> parsed = parse_minutes(text);
  if (!parsed && text.find_first_of(":-") != std::string::npos) {
    throw InputError(fmt::format("--time \"{}\" is not a time", text),
                     "write 90 (minutes), 2h, 1:30:00 or 2-12 (days and hours)");
  }
  const double minutes =
      parsed ? static_cast<double>(*parsed) : std::ceil(read_duration("--time", text).count() / 60);
  if (minutes < 1 || minutes > kMostMinutes) {
    throw InputError(fmt::format("--time \"{}\" is not between a minute and a year", text));
  }
  return static_cast<int64_t>(minutes);
}

std::string read_name(const std::string& flag, const std::string& text) {
  if (printable(text) != text || text.find_first_of(" \t") != std::string::npos) {
    throw InputError(fmt::format("--{} \"{}\": Slurm's names have no spaces", flag, text));
  }
  return text;
}

/// What an option of sbatch asks for, if others can ask for the same; else empty.
std::string subject_of(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  if (is_among(name, {"--mem", "--mem-per-cpu", "--mem-per-gpu"})) return "memory";
  if (is_among(name, {"--cpus-per-task", "--cpus-per-gpu"})) return "cpus";
  if (is_among(name, {"--gpus", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket"}))
    return "gpu";
  return name == "--gres" ? "gres" : "";
}

/// "tmp" of "tmp:100G". A share of a GPU, and "none", stand in place of a GPU.
std::string kind_of_resource(const std::string& resource) {
  const std::string kind = split(replace_all(lowercase(resource), "gres/", ""), ':').front();
  return is_among(kind, {"shard", "mps", "none"}) ? "gpu" : kind;
}

/// The words with each option of those that conflict as one, in its long form: "--mem=64G".
std::vector<std::string> joined_options(const std::vector<std::string>& words) {
  const Properties long_names{{"-c", "--cpus-per-task"}, {"-G", "--gpus"}};
  std::vector<std::string> joined;
  for (size_t at = 0; at < words.size(); ++at) {
    std::string word = words[at];
    if (const auto name = long_names.find(word.substr(0, 2)))
      word = *name + (word.size() > 2 ? "=" + word.substr(2) : "");
    if (!subject_of(word).empty() && !contains(word, "=") && at + 1 < words.size())
      word += "=" + words[++at];
    joined.push_back(std::move(word));
  }
  return joined;
}

/// sbatch refuses two ways to ask for one thing, and keeps only its last --gres. The user's flags
/// come after the site's defaults, so the later wins, for each kind of resource.
void settle_conflicts(Options& options) {
  const auto overrule = [&](const std::string& subject) {
    std::erase_if(options.sbatch,
                  [&](const std::string& word) { return subject_of(word) == subject; });
    std::erase_if(options.gres,
                  [&](const std::string& old) { return kind_of_resource(old) == subject; });
  };
  for (const std::string& word : joined_options(std::exchange(options.sbatch, {}))) {
    const std::string subject = subject_of(word);
    if (subject != "gres") {
      if (!subject.empty()) overrule(subject);
      options.sbatch.push_back(word);
      continue;
    }
    const std::vector<std::string> named = split_list(word.substr(word.find('=') + 1));
    if (lowercase(word).ends_with("=none")) options.gres.clear();
    for (const std::string& resource : named) overrule(kind_of_resource(resource));
    options.gres.insert(options.gres.end(), named.begin(), named.end());
  }
}

/// These would take the jobs out of our sight, or out of the plan that was shown.
void refuse_own_options(const Options& options) {
  struct Own {
    std::vector<std::string_view> names;
    const char* hint;
  };
  const Own all[] = {
      {{"--partition", "-p"}, "use --partitions"},
      {{"--time", "-t"}, "use --time"},
      {{"--nodes", "-N"}, "use --nodes"},
      {{"--job-name", "-J", "--clusters", "--cluster", "-M"}, "trainmark finds its jobs by it"},
      {{"--output", "-o", "--error", "-e", "--chdir", "-D"}, "logs are kept in the run's folder"},
      {{"--array", "-a", "--wrap", "--wait", "-W", "--test-only", "--quiet", "-Q"},
       "trainmark submits and follows the jobs itself"}};
  for (const Own& own : all) {
    for (const std::string_view name : own.names) {
      if (options.passes({name})) {
        throw InputError(fmt::format("--sbatch may not set {}", name), own.hint);
      }
    }
  }
  if (!options.sbatch.empty() && !options.sbatch.front().starts_with('-')) {
    throw InputError(fmt::format("--sbatch \"{}\" is not an option", options.sbatch.front()),
                     "write it as sbatch takes it: --sbatch=--mem=64G");
  }
}

}  // namespace

bool Options::passes(const std::vector<std::string_view>& names) const {
  return std::ranges::any_of(sbatch, [&](std::string_view word) {
    const std::string_view name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    // sbatch takes abbreviations, and our jobs are found by their name alone.
    const bool renames = name.size() > 2 && std::string_view("--job-name").starts_with(name);
    return std::ranges::find(names, renames ? "--job-name" : name) != names.end();
  });
}

bool Options::asks_for_gpus() const {
  return std::ranges::count(sbatch, "gpu", subject_of) +
             std::ranges::count(gres, "gpu", kind_of_resource) >
         0;
}

std::optional<int64_t> parse_minutes(std::string_view text) {
  const std::vector<std::string> halves = split(trim(text), '-');
  const std::vector<std::string> parts = split(halves.back(), ':');
  if (halves.size() > 2 || parts.size() > 3) return std::nullopt;
  const auto number = [](const std::string& part) {
    const std::optional<int64_t> value = parse_integer(part);
    return value && *value <= kMostMinutes * 60 ? value : std::nullopt;
  };
  const std::optional<int64_t> days = halves.size() == 2 ? number(halves[0]) : 0;
  if (!days) return std::nullopt;
  int64_t seconds = *days * 86'400;
  // After days come hours; without them, hours are there only if all three parts are.
  int64_t unit = halves.size() == 2 || parts.size() == 3 ? 3600 : 60;
  for (const std::string& part : parts) {
    const std::optional<int64_t> value = number(part);
    if (!value) return std::nullopt;
    seconds += *value * unit;
    unit /= 60;
  }
  return (seconds + 59) / 60;
}

Options read_options(const Properties& flags) {
  const auto count = [&](const std::string& flag, int64_t least) -> std::optional<int64_t> {
    const auto text = flags.find(flag);
    return text ? std::optional(read_count("--" + flag, *text, least)) : std::nullopt;
  };
  Options options{.qos = read_name("qos", flags.get("qos")),
                  .account = read_name("account", flags.get("account")),
                  .gpu_type = read_name("gpu-type", flags.get("gpu-type")),
                  .constraint = flags.get("constraint"),
                  .prologue = flags.get("prologue"),
                  .sbatch = split_words(flags.get("sbatch")),
                  .nodes = count("nodes", 1).value_or(1),
                  .gpus_per_node = count("gpus-per-node", 0),
                  .max_jobs = count("max-jobs", 1),
                  .max_num_jobs = count("max-num-jobs", 1),
                  .yes = flags.has("yes"),
                  .detach = flags.has("detach")};
  options.retries = count("retries", 0).value_or(options.retries);
  for (const std::string& name : split_list(flags.get("partitions"))) {
    if (std::ranges::count(options.partitions, name) == 0) {
      options.partitions.push_back(read_name("partitions", name));
    }
  }
  if (const auto time = flags.find("time")) options.minutes = read_minutes(*time);
  if (const auto delay = flags.find("file-delay")) {
    options.file_delay = read_duration("--file-delay", *delay);
  }
  refuse_own_options(options);
  settle_conflicts(options);
  return options;
}

}  // namespace trainmark::slurm
