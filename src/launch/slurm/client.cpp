#include "launch/slurm/client.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "probe/system_files.h"

namespace trainmark::slurm {
namespace {

/// Without a controller each command gives up after about 10 s, but sbatch waits for ever on a
/// full one.
constexpr Seconds kPatience{40};

/// Keeps a command line, and each word of it, within the system's limits.
constexpr size_t kMostAtOnce = 2000;

/// Whether a variable would filter a command's answer, or make a job other than the one planned.
bool interferes(std::string_view name) {
  const auto begins = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
  };
  if (name == "SBATCH_WAIT" || name == "SBATCH_GRES" ||
      begins({"SQUEUE_", "SCANCEL_", "SINFO_", "SBATCH_ARRAY_INX", "SBATCH_ERROR",
              "SBATCH_PARTITION", "SBATCH_CLUSTERS", "SBATCH_GPUS", "SBATCH_TRES_PER_TASK"})) {
    return true;
  }
  // These describe the job that we run in. sbatch would pass them on to the new job's srun.
  return variable("SLURM_JOB_ID") &&
         begins({"SLURM_CPU_BIND", "SLURM_CPUS_PER_", "SRUN_CPUS_PER_TASK", "SLURM_MEM_PER_",
                 "SLURM_GPUS", "SLURM_JOB_GPUS", "SLURM_NTASKS_PER_", "SLURM_TRES_PER_TASK",
                 "SLURM_RESTART_COUNT"});
}

Output run(const std::vector<std::string>& words) {
  Program program{.words = {"/usr/bin/env"}, .variables = {{"LC_ALL", "C"}}};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name = split(*entry, '=').front();
    if (interferes(name)) program.words.insert(program.words.end(), {"-u", name});
  }
  program.words.insert(program.words.end(), words.begin(), words.end());
  return capture(program, kPatience);
}

std::string words_of(const Output& output) {
  std::vector<std::string> lines;
  for (const std::string& line : split_list(output.err, '\n')) {
    add_once(lines, replace_all(line, "sbatch: error: ", ""));
  }
  if (lines.empty()) return output.exit ? output.exit->describe() : "no answer in time";
  return shorten(printable(join(lines, "; ")), 400);
}

std::string answer_of(const std::vector<std::string>& words) {
  const Output output = run(words);
  if (!output.succeeded()) throw Unreachable(words_of(output));
  return output.out;
}

template <typename Visit>
void in_portions(const std::vector<std::string>& all, const Visit& visit) {
  for (size_t first = 0; first < all.size(); first += kMostAtOnce) {
    visit(
        std::vector(all.begin() + first, all.begin() + std::min(first + kMostAtOnce, all.size())));
  }
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](auto phrase) { return contains(text, phrase); });
}

/// "gpu:a100:4(S:0,1),shard:8".
void add_gpus(const std::string& resources, Partition& partition) {
  int64_t count = 0;
  for (const std::string& resource : split_list(resources)) {
    const std::vector<std::string> parts = split(split(resource, '(').front(), ':');
    if (parts.front() != "gpu") continue;
    const std::optional<int64_t> number = parse_integer(parts.back());
    count += number.value_or(1);
    if (parts.size() > (number ? 2 : 1)) partition.gpu_types.push_back(parts[1]);
  }
  partition.most_gpus = std::max(partition.most_gpus, count);
}

/// "127:0", its status and its signal, from Slurm 23.02 on; before that, what wait(2) gave.
Exit read_exit(const std::string& text) {
  const std::vector<std::string> parts = split(text, ':');
  const auto first = static_cast<int>(parse_integer(parts.front()).value_or(0));
  if (parts.size() == 1) return Exit::from_wait_status(first);
  const auto signal = static_cast<int>(parse_integer(parts[1]).value_or(0));
  return signal != 0 ? Exit{128 + signal, signal} : Exit{first, 0};
}

/// sbatch ends its answer to a test with "in partition NAME".
std::string partition_for_a_gpu(const Options& options) {
  std::vector<std::string> words{"sbatch", "--test-only", "--gres=gpu:1", "--time=1"};
  if (!options.account.empty()) words.push_back("--account=" + options.account);
  if (!options.qos.empty()) words.push_back("--qos=" + options.qos);
  words.insert(words.end(), options.sbatch.begin(), options.sbatch.end());
  words.emplace_back("--wrap=true");
  const Output output = run(words);
  const size_t at = output.err.rfind(" in partition ");
  if (!output.succeeded() || at == std::string::npos) return {};
  return split_list(split(output.err.substr(at), '\n').front(), ' ').back();
}

/// A limit on the user's own jobs cannot be waited out if there are none.
bool is_limit_without_jobs(const Answer& answer, const std::vector<std::string>& arguments) {
  const bool is_array =
      std::ranges::any_of(arguments, [](const auto& word) { return word.starts_with("--array="); });
  if (is_array || !mentions(answer.text, {"AssocMaxSubmitJobLimit", "MaxSubmitJobPerUser"}))
    return false;
  const Output queue =
      run({"squeue", "--noheader", "--all", fmt::format("--user={}", getuid()), "--Format=JobID"});
  return queue.succeeded() && trim(queue.out).empty();
}

}  // namespace

bool Site::counts_gpus() const {
  return partitions.empty() ||
         std::ranges::any_of(partitions, [](const Partition& each) { return each.most_gpus > 0; });
}

const Partition* Site::find(const std::string& name) const {
  const auto found = std::ranges::find_if(partitions, [&](const Partition& partition) {
    return name.empty() ? partition.is_default : partition.name == name;
  });
  return found == partitions.end() ? nullptr : &*found;
}

Site parse_site(std::string_view sinfo, std::string_view config) {
  Site site;
  for (const std::string& line : split_list(sinfo, '\n')) {
    const std::vector<std::string> fields = split(line, '|');
    if (fields.size() != 5) continue;
    const std::string name = replace_all(fields[0], "*", "");
    auto partition = std::ranges::find(site.partitions, name, &Partition::name);
    if (partition == site.partitions.end()) {
      partition = site.partitions.insert(partition, {name, name != fields[0]});
      partition->most_minutes = parse_minutes(fields[1]);
    }
    const int64_t cpus = parse_integer(replace_all(fields[2], "+", "")).value_or(0);
    partition->least_cpus = partition->nodes == 0 ? cpus : std::min(partition->least_cpus, cpus);
    partition->nodes += parse_integer(fields[3]).value_or(0);
    add_gpus(fields[4], *partition);
  }
  const auto limit = [](std::string_view text, const char* name, int64_t fallback) {
    return static_cast<int64_t>(number_field(text, name).value_or(fallback));
  };
  const std::string scheduler = replace_all(text_field(config, "SchedulerParameters"), ",", "\n");
  site.largest_array = limit(config, "MaxArraySize", site.largest_array);
  site.largest_array =
      std::min(site.largest_array, limit(scheduler, "max_array_tasks", site.largest_array));
  site.most_jobs = limit(config, "MaxJobCount", site.most_jobs);
  return site;
}

Site read_site(const Options& options) {
  const std::string sinfo =
      answer_of({"sinfo", "--noheader", "--all", "--exact", "--format=%P|%l|%c|%D|%G"});
  Site site = parse_site(sinfo, run({"scontrol", "show", "config"}).out);  // A site may hide this.
  const Partition* usual = site.find("");
  if (options.partitions.empty() && site.counts_gpus() && usual != nullptr &&
      usual->most_gpus == 0) {
    site.gpu_route = partition_for_a_gpu(options);
  }
  return site;
}

std::string cluster_name() {
  return text_field(run({"scontrol", "show", "config"}).out, "ClusterName");
}

bool Entry::is_final() const {
  constexpr std::string_view kFinal[] = {"COMPLETED", "FAILED",        "CANCELLED",
                                         "TIMEOUT",   "OUT_OF_MEMORY", "NODE_FAIL",
                                         "PREEMPTED", "BOOT_FAIL",     "DEADLINE"};
  return std::ranges::count(kFinal, state) > 0;
}

std::vector<Entry> read_queue(uid_t user, const std::vector<std::string>& names) {
  std::vector<Entry> entries;
  in_portions(names, [&](const std::vector<std::string>& some) {
    // By name, since an id may be unknown to us, forgotten by Slurm, or given out again.
    const std::string lines = answer_of(
        {"squeue", "--noheader", "--all", "--array", "--states=all", fmt::format("--user={}", user),
         "--name=" + join(some, ","),
         "--Format=JobArrayID:|,Name:|,State:|,exit_code:|,RestartCnt:|,NodeList:|,Reason:"});
    for (const std::string& line : split_list(lines, '\n')) {
      if (line.starts_with("CLUSTER: ")) continue;
      std::vector<std::string> fields = split(line, '|');
      // A line that is passed over would make its job look gone.
      if (fields.size() < 7) throw Unreachable("squeue printed \"" + printable(line) + "\"");
      for (std::string& field : fields) field = trim(field);
      const auto number = [](const std::string& text) { return parse_integer(text).value_or(0); };
      entries.push_back({.id = fields[0],
                         .name = fields[1],
                         .index = static_cast<size_t>(number(split(fields[0] + "_", '_')[1])),
                         .state = fields[2].substr(0, fields[2].find_first_of(" +")),
                         .exit = read_exit(fields[3]),
                         .restarts = number(fields[4]),
                         .nodes = fields[5],
                         .reason = join({fields.begin() + 6, fields.end()}, "|")});
    }
  });
  return entries;
}

Answer read_answer(const Output& output) {
  if (output.succeeded()) {
    // A site's wrapper may print lines of its own.
    for (const std::string& line : split_list(output.out, '\n')) {
      const std::string id = split(line, ';').front();
      if (parse_integer(id)) return {Answer::Kind::accepted, id};
    }
  }
  const std::string words = words_of(output);
  if (output.succeeded() || !output.exit || output.exit->signal != 0 ||
      mentions(output.err, {"Unable to contact", "Socket timed out", "Zero Bytes", "Connection ",
                            "Communication ", "Transport endpoint", "standby mode",
                            "Unexpected message", "Protocol authentication"})) {
    return {Answer::Kind::unknown, words};
  }
  const bool full = mentions(output.err, {"SubmitJob", "temporarily"});
  return {full ? Answer::Kind::full : Answer::Kind::refused, words};
}

Answer submit(const std::vector<std::string>& arguments) {
  std::vector<std::string> words{"sbatch", "--parsable"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  Answer answer = read_answer(run(words));
  if (!is_limit_without_jobs(answer, arguments)) return answer;
  answer = read_answer(run(words));  // The last job may just have ended.
  if (answer.kind == Answer::Kind::full) {
    answer.kind = Answer::Kind::refused;
    answer.hint =
        "you have no job in the queue, so this limit will not clear: check --account and --qos";
  }
  return answer;
}

void cancel(const std::vector<std::string>& ids) {
  in_portions(ids, [](std::vector<std::string> some) {
    some.insert(some.begin(), {"scancel", "--quiet"});
    answer_of(some);
  });
}

}  // namespace trainmark::slurm
