#pragma once

#include <sys/types.h>

#include "os/process_status.h"

namespace trainmark {

/// Lets a stopped process go on, with its main thread starting on `core`. It is not pinned there.
/// With `kNoCore` it goes on where it was.
///
/// Cores differ in speed for seconds at a time, most of all in a virtual machine, and a thread
/// stays on the one that it has. Two rivals on two cores would so measure the cores. A core that
/// the process may not use, or that is further from its memory, is passed over.
void continue_on(pid_t pid, int core);

}  // namespace trainmark
