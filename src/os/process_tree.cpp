#include "os/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "os/clock.h"
#include "os/cores.h"
#include "os/files.h"
#include "os/process_status.h"
#include "os/signals.h"

namespace trainmark {
namespace {

std::vector<pid_t> listed_children(pid_t parent) {
  std::vector<pid_t> children;
  const Path tasks = fmt::format("/proc/{}/task", parent);
  for (const std::string& task : list_folder(tasks)) {
    for (const auto& word :
         split_list(try_read_file(tasks / task / "children").value_or(""), ' ')) {
      if (const auto pid = parse_integer(word)) children.push_back(static_cast<pid_t>(*pid));
    }
  }
  return children;
}

/// The slow way, for kernels that do not list children.
std::map<pid_t, std::vector<pid_t>> children_of_all() {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const std::string& name : list_folder("/proc")) {
    if (const auto number = parse_integer(name)) {
      const auto pid = static_cast<pid_t>(*number);
      children[status_of(pid).parent].push_back(pid);
    }
  }
  return children;
}

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/// Children that we had before we started any: a shell's, such as the `tee` of `> >(tee log)`.
const std::vector<pid_t>& inherited_children() {
  static const std::vector<pid_t> children = descendants_of(getpid());
  return children;
}

std::vector<pid_t> own_descendants() {
  std::vector<pid_t> own = descendants_of(getpid());
  for (const pid_t child : inherited_children()) {
    std::erase(own, child);
    for (const pid_t descendant : descendants_of(child)) std::erase(own, descendant);
  }
  return own;
}

}  // namespace

void adopt_orphans() {
  inherited_children();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::vector<pid_t> descendants_of(pid_t root) {
  static const bool listed = access("/proc/thread-self/children", R_OK) == 0;
  auto all = listed ? std::map<pid_t, std::vector<pid_t>>() : children_of_all();
  std::vector<pid_t> found{root};
  for (size_t i = 0; i < found.size(); ++i) {
    const std::vector<pid_t> children =
        listed ? listed_children(found[i]) : std::move(all[found[i]]);
    found.insert(found.end(), children.begin(), children.end());
  }
  found.erase(found.begin());
  return found;
}

std::vector<int> pause_tree(pid_t root) {
  kill(root, SIGSTOP);
  const std::vector<pid_t> descendants = descendants_of(root);
  for (const pid_t pid : descendants) kill(pid, SIGSTOP);
  std::vector<int> cores{status_of(root).core};
  for (const pid_t pid : descendants) cores.push_back(status_of(pid).core);
  return cores;
}

void continue_tree(pid_t root, const std::vector<int>& cores) {
  std::vector<pid_t> tree = descendants_of(root);
  tree.insert(tree.begin(), root);
  for (size_t at = tree.size(); at-- > 0;) {
    continue_on(tree[at], at < cores.size() ? cores[at] : kNoCore);
  }
}

void obey_suspension() {
  if (!is_told_to_pause()) return;
  std::vector<pid_t> paused;
  for (bool any = true; std::exchange(any, false);) {  // One may have started another meanwhile.
    for (const pid_t pid : own_descendants()) {
      if (std::ranges::count(paused, pid) > 0 || status_of(pid).state == 'T') continue;
      kill(pid, SIGSTOP);
      paused.push_back(pid);
      any = true;
    }
  }
  while (is_told_to_pause() && interruption() == 0) wait_readable({}, std::nullopt);
  for (const pid_t pid : paused) kill(pid, SIGCONT);
}

bool is_any_descendant_stopped() {
  return std::ranges::any_of(own_descendants(),
                             [](pid_t pid) { return status_of(pid).state == 'T'; });
}

bool was_child_continued() {
  bool any = false;
  for (siginfo_t info{}; waitid(P_ALL, 0, &info, WCONTINUED | WNOHANG) == 0 && info.si_pid != 0;
       info = {}) {
    any = true;
  }
  return any;
}

void kill_descendants(const std::vector<pid_t>& spared) {
  std::set<pid_t> frozen;
  // One that is not yet stopped may start another, so look again until nothing is new.
  for (bool any = true; std::exchange(any, false);) {
    for (const pid_t pid : own_descendants()) {
      if (std::ranges::count(spared, pid) > 0 || frozen.contains(pid)) continue;
      if (try_read_file(fmt::format("/proc/{}/comm", pid)) == "srun\n") continue;
      kill(pid, SIGSTOP);
      any = frozen.insert(pid).second;
    }
  }
  for (const pid_t pid : frozen) kill(pid, SIGKILL);
}

void end_descendants(const std::vector<pid_t>& spared, Seconds grace) {
  // A process stuck in a driver or on a dead mount outlasts even SIGKILL.
  constexpr Seconds kPatience{30};
  std::vector<pid_t> asked;
  for (const Stopwatch watch; has_children() && watch.elapsed() < grace + kPatience;) {
    bool any = false;
    for (const pid_t pid : own_descendants()) {
      if (std::count(spared.begin(), spared.end(), pid) > 0) continue;
      // Its children become ours as it goes, so one more look is due even if it is reaped here.
      if (waitpid(pid, nullptr, WNOHANG) == pid) {
        any = true;
        continue;
      }
      const ProcessStatus status = status_of(pid);
      const bool awaits_spared = std::count(spared.begin(), spared.end(), status.parent) > 0;
      if (status.state == 'Z' && awaits_spared) continue;
      any = true;
      if (watch.elapsed() >= grace) {
        kill(pid, SIGKILL);
      } else if (std::count(asked.begin(), asked.end(), pid) == 0) {
        kill(pid, SIGTERM);
        asked.push_back(pid);
      }
    }
    if (!any) return;
    wait_readable({}, Seconds(0.005));
  }
}

}  // namespace trainmark
