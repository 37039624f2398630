#include "os/cores.h"

#include <sched.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "base/units.h"
#include "os/files.h"

namespace trainmark {
namespace {

/// Such as "node0"; empty on a machine without NUMA nodes.
std::string memory_node_of(int core) {
  const auto names = list_folder(fmt::format("/sys/devices/system/cpu/cpu{}", core));
  const auto node =
      std::ranges::find_if(names, [](const std::string& name) { return name.starts_with("node"); });
  return node == names.end() ? "" : *node;
}

/// Limits a thread to some cores while it lives.
class Affinity {
 public:
  explicit Affinity(pid_t pid) : pid_(pid) { sched_getaffinity(pid, sizeof usual_, &usual_); }
  Affinity(const Affinity&) = delete;
  Affinity& operator=(const Affinity&) = delete;
  ~Affinity() { limit_to(usual_); }

  [[nodiscard]] const cpu_set_t& usual() const { return usual_; }
  /// The kernel refuses an empty set, which leaves things as they are.
  void limit_to(const cpu_set_t& cores) const { sched_setaffinity(pid_, sizeof cores, &cores); }

 private:
  pid_t pid_;
  cpu_set_t usual_{};
};

}  // namespace

int last_core_of(pid_t pid) {
  constexpr size_t kPlaceAfterName = 36;
  const std::string stat = try_read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const auto fields = split_list(stat.substr(stat.rfind(')') + 1), ' ');
  if (fields.size() <= kPlaceAfterName) return kNoCore;
  return static_cast<int>(parse_integer(fields[kPlaceAfterName]).value_or(kNoCore));
}

void continue_on(pid_t pid, int core) {
  const int last = last_core_of(pid);
  if (core == kNoCore || core == last || memory_node_of(core) != memory_node_of(last)) {
    kill(pid, SIGCONT);
    return;
  }
  // We leave that core first. Else the process could displace us while it is still limited, and
  // hand the limit down to a thread or child that it starts.
  const Affinity ours(0);
  cpu_set_t cores = ours.usual();
  CPU_CLR(core, &cores);
  ours.limit_to(cores);

  const Affinity its(pid);
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  CPU_AND(&cores, &cores, &its.usual());
  its.limit_to(cores);
  kill(pid, SIGCONT);
}

}  // namespace trainmark
