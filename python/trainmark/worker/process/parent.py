"""The process that imports once and forks each attempt."""

import contextlib
import os
import select
import signal
import sys
import warnings
from typing import NoReturn

from ..machine.fork_safety import why_unsafe
from ..machine.linux import die_with, flush_output, leave
from ..protocol.channel import Channel, ChannelClosedError, Message
from .attempt import run_attempt
from .libraries import import_stack
from .preload import preload


def serve(control: Channel) -> int:
    """Forks attempts until the agent closes `control`. Returns the exit status."""
    # Python 3.12 warns of any thread at a fork; `why_unsafe` tests for those that matter.
    warnings.filterwarnings("ignore", message=".*is multi-threaded, use of fork")
    try:
        import_stack()
        control.send("ready")
        _Parent(control).run()
    except ChannelClosedError:
        return 0
    except Exception as error:
        control.report(error)
        return 1


class _Parent:
    def __init__(self, control: Channel) -> None:
        self._control = control
        self._attempts: set[int] = set()
        self._modules_checked = 0
        self._unsafe: str | None = None
        self._signals, self._signal_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._signal_writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def run(self) -> NoReturn:
        while True:
            self._reap()
            if self._control.has_message() or self._wait_for_request():
                self._answer(self._control.receive())

    def _wait_for_request(self) -> bool:
        """Sleeps until the agent writes (true) or a child ends."""
        ready, _, _ = select.select([self._control.fileno(), self._signals], [], [])
        if self._signals in ready:
            os.read(self._signals, 4096)
        return self._control.fileno() in ready

    def _reap(self) -> None:
        """Collects attempts, and the orphans that a subreaper inherits from them."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if pid in self._attempts:
                    self._attempts.remove(pid)
                    self._control.send("exited", status=status)

    def _answer(self, message: Message) -> None:
        descriptors = self._control.take_descriptors()
        preload(message["request"])
        if self._unsafe is None and self._modules_checked != len(sys.modules):
            self._unsafe = why_unsafe()
            self._modules_checked = len(sys.modules)
        pid = None if self._unsafe else self._fork(descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        if pid is None:
            self._control.send("unsafe", reason=self._unsafe)
        else:
            self._attempts.add(pid)
            self._control.send("forked", pid=pid)

    def _fork(self, descriptors: list[int]) -> int:
        channel, stdout, stderr = descriptors
        parent = os.getpid()
        flush_output()
        if pid := os.fork():
            return pid
        status = 1
        try:
            os.setsid()
            die_with(parent)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            for descriptor in (stdout, stderr, self._signals, self._signal_writer):
                os.close(descriptor)
            self._control.close()
            status = run_attempt(Channel.on_descriptor(channel))
        finally:
            leave(status)  # A child must never return into the parent's loop.
