"""Starts the ranks of one attempt, sleeps while they work, and tells why they failed.

Rank 0 talks to the agent on the attempt's channel. Each rank also has a link to this process, on
which it says `busy`, `idle`, `done` or `error`, and answers `count`.
"""

import contextlib
import os
import select
import signal
import socket
import sys
import tempfile
import time
from dataclasses import dataclass

from ..machine.child import Child, fork_child
from ..machine.fork_safety import why_unsafe
from ..protocol.channel import Channel, ChannelClosedError, Message, error_in
from ..protocol.errors import WorkerError
from ..protocol.request import TrialRequest
from .rank import serve_link

# A step has hung once it has lasted both this long and this many times the longest before it.
_LEAST_HANG_SECONDS = 30.0
_HANG_FACTOR = 10
# The peers of a killed rank fail too, and may say so before its death is seen.
_ECHO_SECONDS = 0.2
_ANSWER_SECONDS = 2.0


@dataclass
class _Rank:
    number: int
    child: Child
    is_reaped: bool = False

    @property
    def link(self) -> Channel:
        return self.child.channel

    def fileno(self) -> int:
        return self.link.fileno()


def supervise(channel: Channel, message: Message, request: TrialRequest) -> None:
    """Returns once every rank has finished, or raises the root cause. No rank outlives it."""
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(name, "lo")  # All are on this machine, whose name may not resolve.
    forks = why_unsafe() is None
    ranks: list[_Rank] = []
    # It has no name, so nothing is left behind when the attempt is killed.
    with tempfile.TemporaryFile() as rendezvous:
        try:
            for number in range(request.trial.devices):
                ranks.append(_start(number, channel, rendezvous.fileno(), forks=forks))
            for rank in ranks:
                with contextlib.suppress(ChannelClosedError):  # Watching will tell why.
                    rank.link.send("start", rank=rank.number, request=message)
            _watch(ranks, message.get("hang_seconds") or _LEAST_HANG_SECONDS)
        finally:
            _end([rank for rank in ranks if not rank.is_reaped])


def _start(number: int, channel: Channel, rendezvous: int, *, forks: bool) -> _Rank:
    """The child runs the rank itself if it `forks`, and otherwise starts a fresh Python for it."""

    def run_rank(link: socket.socket) -> None:
        descriptors = [os.dup(each) for each in (link.fileno(), channel.fileno(), rendezvous)]
        if forks:
            serve_link(*descriptors)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        os.execv(sys.executable, [sys.executable, sys.argv[0], "rank", *map(str, descriptors)])

    return _Rank(number, fork_child(run_rank))


def _end(ranks: list[_Rank]) -> None:
    # All stop before any dies, or the last would fill the log with errors about their peers.
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for rank in ranks:
            os.kill(rank.child.pid, number)
    for rank in ranks:
        os.waitpid(rank.child.pid, 0)


def _ready(ranks: list[_Rank], deadline: float | None) -> list[_Rank]:
    """Waits for ranks that have sent a message or died. Empty if the deadline comes first."""
    timeout = None if deadline is None else max(deadline - time.monotonic(), 0)
    unread = [rank for rank in ranks if rank.link.has_message()]
    return unread or select.select(ranks, [], [], timeout)[0]


def _hear(rank: _Rank) -> Message:
    """Its next message. A rank outlives even its own error, so one that died is a root cause."""
    try:
        return rank.link.receive()
    except ChannelClosedError:
        rank.is_reaped = True
    raise rank.child.reap(f"rank {rank.number}")


def _watch(ranks: list[_Rank], least_hang_seconds: float) -> None:
    working = list(ranks)
    began = longest = 0.0
    deadline = None
    while working:
        ready = _ready(working, deadline)
        if not ready:
            raise _hang(ranks, time.monotonic() - began)
        for rank in ready:
            news = _hear(rank)
            match news["event"]:
                case "busy":  # The first step may compile for any time.
                    began = time.monotonic()
                    patience = max(least_hang_seconds, _HANG_FACTOR * longest)
                    deadline = began + patience if longest else None
                case "idle":
                    longest, deadline = max(longest, time.monotonic() - began), None
                case "done":
                    working.remove(rank)
                case "error":
                    raise _root_cause(news, working)


def _root_cause(first: Message, ranks: list[_Rank]) -> WorkerError:
    deadline = time.monotonic() + (_ECHO_SECONDS if first["kind"] == "failed" else 0)
    while ready := _ready(ranks, deadline):
        for rank in ready:
            _hear(rank)
    print(first["traceback"], end="", file=sys.stderr)
    return error_in(first)


def _hang(ranks: list[_Rank], seconds: float) -> WorkerError:
    """Names the ranks that have begun the fewest collectives, since the others wait for them."""
    for rank in ranks:
        with contextlib.suppress(ChannelClosedError):
            rank.link.send("count")
    counts = {rank.number: -1 for rank in ranks}  # One that cannot answer is furthest behind.
    deadline = time.monotonic() + _ANSWER_SECONDS
    while -1 in counts.values() and (ready := _ready(ranks, deadline)):
        for rank in ready:
            if (news := _hear(rank))["event"] == "counted":
                counts[rank.number] = news["collectives"]
    behind = [str(number) for number, count in counts.items() if count == min(counts.values())]
    who = f"rank{'s' * (len(behind) > 1)} {', '.join(behind)}"
    return WorkerError(
        "timeout",
        f"{who} hung: a step has lasted {seconds:.0f} s",
        "the attempt's log shows where each rank stood",
    )
