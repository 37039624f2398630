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

/// Takes these options out of the words, and returns each as "NAME=VALUE".
std::vector<std::string> take_options(std::vector<std::string>& words,
                                      std::initializer_list<std::string_view> names) {
  std::vector<std::string> taken;
  std::vector<std::string> all = std::exchange(words, {});
  for (size_t at = 0; at < all.size(); ++at) {
    if (!is_among(all[at].substr(0, all[at].find('=')), names)) {
      words.push_back(all[at]);
    } else if (contains(all[at], "=") || at + 1 == all.size()) {
      taken.push_back(all[at]);
    } else {
      taken.push_back(all[at] + "=" + all[at + 1]);
      ++at;
    }
  }
  return taken;
}

/// sbatch refuses two ways to ask for memory, and keeps only its last --gres. The user's flags come
/// after the site's defaults, so the later wins, for each kind of resource.
void settle_conflicts(Options& options) {
  const auto keep_last = [&](std::initializer_list<std::string_view> rivals) {
    const std::vector<std::string> taken = take_options(options.sbatch, rivals);
    if (!taken.empty()) options.sbatch.push_back(taken.back());
  };
  keep_last({"--mem", "--mem-per-cpu", "--mem-per-gpu"});
  keep_last({"--cpus-per-task", "--cpus-per-gpu"});
  const auto kind_of = [](const std::string& resource) { return split(resource, ':').front(); };
  for (const std::string& option : take_options(options.sbatch, {"--gres"})) {
    const std::vector<std::string> named = split_list(option.substr(option.find('=') + 1));
    for (const std::string& resource : named) {
      std::erase_if(options.gres,
                    [&](const auto& old) { return kind_of(old) == kind_of(resource); });
    }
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
  return passes({"--gpus", "-G", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket"}) ||
         std::ranges::any_of(gres, [](const std::string& resource) {
           return is_among(split(replace_all(resource, "gres/", ""), ':').front(),
                           {"gpu", "shard", "mps", "none", "NONE"});
         });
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
