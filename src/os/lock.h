#pragma once

#include <sys/types.h>

#include <optional>

#include "os/files.h"

namespace trainmark {

/// Locks the file until the descriptor closes or the process dies; nothing if another holds it.
/// On a file system without locks, only the processes of this machine keep each other out.
[[nodiscard]] std::optional<Descriptor> try_lock(const Path& path);

/// Waits for its turn. Throws Interrupted.
[[nodiscard]] Descriptor wait_for_lock(const Path& path);

/// The process that holds `try_lock` on this file, if it is on this machine and one of the user's.
[[nodiscard]] std::optional<pid_t> lock_holder(const Path& path);

}  // namespace trainmark
