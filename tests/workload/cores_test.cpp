#include "os/cores.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "os/files.h"
#include "probe/host.h"

namespace trainmark {
namespace {

TEST(Cores, AStoppedProcessGoesOnWhereItIsToldAndNeitherSideStaysPinned) {
  const std::vector<int> cores = allowed_cores();
  if (cores.size() < 2 || !is_absent("/sys/devices/system/node/node1")) {
    GTEST_SKIP() << "it needs two cores with the same memory";
  }
  const pid_t child = fork();
  if (child == 0) {
    while (raise(SIGSTOP) == 0) {
    }
    _exit(1);
  }
  int moved = 0;
  waitpid(child, nullptr, WUNTRACED);
  for (int turn = 0; turn < 40; ++turn) {
    const int other = status_of(child).core == cores[0] ? cores[1] : cores[0];
    continue_on(child, other);
    while (waitpid(child, nullptr, WUNTRACED | WNOHANG) == 0) {  // An idle core would pull it over.
    }
    moved += status_of(child).core == other ? 1 : 0;
  }
  cpu_set_t its;
  sched_getaffinity(child, sizeof its, &its);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_GE(moved, 24);  // On a busy machine the kernel may move it on before it stops again.
  EXPECT_EQ(CPU_COUNT(&its), std::ssize(cores));
  EXPECT_EQ(allowed_cores(), cores);
}

}  // namespace
}  // namespace trainmark
