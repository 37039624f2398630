#include "probe/host.h"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/text.h"
#include "probe/system_files.h"

namespace trainmark {
namespace {

/// The folders of our cgroup and its ancestors. Inside a container the deeper ones may not exist.
std::vector<Path> cgroup_folders(const std::string& controller) {
  Path mount = system_path("sys/fs/cgroup");
  std::string group;
  for (const std::string& line : split(read_trimmed(system_path("proc/self/cgroup")), '\n')) {
    const std::vector<std::string> parts = split(line, ':');
    if (parts.size() < 3) continue;
    const std::vector<std::string> controllers = split_list(parts[1]);
    const bool version_1 = std::count(controllers.begin(), controllers.end(), controller) > 0;
    if (version_1 || controllers.empty())
      group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (version_1) {
      mount /= controller;
      break;
    }
  }
  std::vector<Path> folders{mount};
  for (const std::string& name : split_list(group, '/')) folders.push_back(folders.back() / name);
  return folders;
}

std::optional<double> quota_of(const Path& folder) {
  std::vector<std::string> words = split_list(read_trimmed(folder / "cpu.max"), ' ');
  if (words.size() != 2) {
    words = {read_trimmed(folder / "cpu.cfs_quota_us"), read_trimmed(folder / "cpu.cfs_period_us")};
  }
  const double quota = parse_number(words[0]).value_or(0);
  const double period = parse_number(words[1]).value_or(0);
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::string cpu_name() {
  // Only the first CPU's lines: the kernel asks each core for its frequency as the file is read.
  std::string start(1024, '\0');
  if (FILE* file = std::fopen(system_path("proc/cpuinfo").c_str(), "re")) {
    start.resize(std::fread(start.data(), 1, start.size(), file));
    std::fclose(file);
  }
  const std::string name = text_field(start, "model name");
  if (!name.empty()) return join(split_list(name, ' '), " ");
  utsname system{};
  uname(&system);
  return fmt::format("{} CPU", system.machine);
}

std::vector<int> allowed_cores() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

std::optional<Bytes> usable_memory() {
  const auto kibibytes = number_field(read_trimmed(system_path("proc/meminfo")), "MemTotal");
  if (!kibibytes) return std::nullopt;
  uint64_t least = *kibibytes * 1024;
  for (const Path& folder : cgroup_folders("memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      least = std::min(least, read_counter(folder / file).value_or(least));
    }
    // Version 1 also tells of ancestors that a container cannot see.
    const std::string statistics = read_trimmed(folder / "memory.stat");
    least = std::min(least, number_field(statistics, "hierarchical_memory_limit").value_or(least));
  }
  return Bytes{least};
}

std::optional<CpuQuota> cpu_quota() {
  std::optional<CpuQuota> tightest;
  for (const Path& folder : cgroup_folders("cpu")) {
    const std::optional<double> cores = quota_of(folder);
    if (cores && (!tightest || *cores < tightest->cores)) tightest = {*cores, folder / "cpu.stat"};
  }
  return tightest;
}

bool in_pid_namespace() {
  std::error_code fault;
  const Path link = std::filesystem::read_symlink(system_path("proc/self/ns/pid"), fault);
  return !fault && link != "pid:[4026531836]";  // The kernel fixes the first namespace's number.
}

PackageEnergy::PackageEnergy() {
  const Path powercap = system_path("sys/class/powercap");
  for (const std::string& name : list_folder(powercap)) {
    // intel-rapl-mmio repeats a package, and cores and psys overlap with it.
    if (!name.starts_with("intel-rapl:")) continue;
    const Path zone = powercap / name;
    if (!read_trimmed(zone / "name").starts_with("package-")) continue;
    zones_.push_back({zone / "energy_uj", read_counter(zone / "max_energy_range_uj").value_or(0),
                      read_counter(zone / "energy_uj")});
  }
}

std::optional<double> PackageEnergy::joules() {
  for (Zone& zone : zones_) {
    if (!zone.last) return std::nullopt;
    const std::optional<uint64_t> now = read_counter(zone.counter);
    if (!now) return std::nullopt;
    const uint64_t wrapped = *now < *zone.last ? zone.range : 0;
    joules_ += static_cast<double>(*now + wrapped - *zone.last) * 1e-6;
    zone.last = now;
  }
  return zones_.empty() ? std::nullopt : std::optional(joules_);
}

}  // namespace trainmark
