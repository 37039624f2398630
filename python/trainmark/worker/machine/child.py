"""A forked process that talks to its parent over a socket, and is killed when the parent ends."""

import os
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass

from ..protocol.channel import Channel
from ..protocol.errors import WorkerError
from .linux import die_with, flush_output, leave


@dataclass(frozen=True)
class Child:
    pid: int
    channel: Channel

    def reap(self, name: str) -> WorkerError:
        """Waits for a child that has gone without a word, and says how it ended."""
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        if status >= 0:
            return WorkerError("failed", f"{name} exited with status {status}")
        names = {each.value: each.name for each in signal.Signals}
        killer = names.get(-status, f"signal {-status}")
        return WorkerError("failed", f"{name} was killed by {killer}", signal=-status)


def fork_child(work: Callable[[socket.socket], object]) -> Child:
    """Runs `work` in a new process, with the other end of the returned channel."""
    ours, theirs = socket.socketpair()
    parent = os.getpid()
    flush_output()
    if pid := os.fork():
        theirs.close()
        return Child(pid, Channel(ours))
    try:
        die_with(parent)
        ours.close()
        work(theirs)
    finally:
        leave(1)  # A child must never return into its parent's code.
