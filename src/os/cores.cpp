#include "os/cores.h"

#include <sched.h>

#include <csignal>
#include <map>

#include "base/text.h"
#include "os/files.h"

namespace trainmark {
namespace {

/// Such as "node0"; empty on a machine without NUMA nodes.
const std::string& memory_node_of(int core) {
  static std::map<int, std::string> known;  // It is asked at every change of turn.
  const auto [entry, is_new] = known.try_emplace(core);
  if (is_new) {
    for (const std::string& name :
         list_folder(fmt::format("/sys/devices/system/cpu/cpu{}", core))) {
      if (name.starts_with("node")) entry->second = name;
    }
  }
  return entry->second;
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

void continue_on(pid_t pid, int core) {
  const int last = status_of(pid).core;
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
