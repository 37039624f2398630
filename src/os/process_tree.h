#pragma once

#include <sys/types.h>

#include <vector>

#include "base/units.h"

namespace trainmark {

/// Makes orphaned descendants our children, so that a daemon or a new session cannot slip away.
void adopt_orphans();

/// Children, their children and so on; parents come first.
[[nodiscard]] std::vector<pid_t> descendants_of(pid_t root);

/// Stops a process and its descendants where they are. Returns the core that each was on.
std::vector<int> pause_tree(pid_t root);
/// Lets them go on. `cores` has one for each process, as from `pause_tree`: see `continue_on`.
void continue_tree(pid_t root, const std::vector<int>& cores);

/// While `is_told_to_pause`, holds all our descendants still and waits. We ourselves never stop, so
/// that we can still end them if our parent is killed meanwhile.
void obey_suspension();

[[nodiscard]] bool is_any_descendant_stopped();

/// Whether a child of ours was stopped and has been continued, since this was last asked.
[[nodiscard]] bool was_child_continued();

/// Kills all our descendants but the `spared` at once, so that none runs a handler or sees another
/// end. It leaves out `srun`, which must live to pass the end on. `end_descendants` is still due.
void kill_descendants(const std::vector<pid_t>& spared);

/// Ends and reaps all our descendants but the `spared` children themselves, whose descendants go
/// too. They get SIGTERM, and SIGKILL after `grace`.
void end_descendants(const std::vector<pid_t>& spared, Seconds grace);

}  // namespace trainmark
