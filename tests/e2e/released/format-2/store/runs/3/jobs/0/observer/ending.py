"""Carries out the program's orders: a trace or a record of further steps, and then a halt."""

import contextlib
import os
import signal
import stat
import sys
import threading
import time
import warnings
from typing import Any

import torch

from .facts import Survey
from .journal import Journal, Orders
from .recording import Recording
from .steps import Step

_PATIENCE = 15  # Seconds, with a file that another thread is writing.


class Ending:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._profiler: Any = None
        self._trace_until: int | None = None
        self._recording: Recording | None = None
        self._logs: set[str] = set()

    def note_logs(self) -> None:
        """Files that are being written after the first step stay open, and are no checkpoints."""
        self._logs = _files_being_written()

    def between_steps(self, ended: Step, rank: int, survey: Survey) -> None:
        orders, step = self._journal.orders, ended.number
        if orders is None:
            return
        if orders.trace_at is not None and rank == 0:
            if self._trace_until is None and step >= orders.trace_at:
                self._trace_until = step + orders.stop_at - orders.trace_at
                self._start_trace()
            if self._trace_until is None or step < self._trace_until:
                return
            self.save_trace()
        if step >= orders.stop_at:
            if orders.records:
                self.record_and_halt(ended, survey)
            else:
                self.halt()

    def record_and_halt(self, ended: Step, survey: Survey) -> None:
        """The first call begins the record, and the call after the next step halts."""
        if self._recording is None:
            self._recording = Recording(survey, self.halt)
            return
        self._recording.finish(ended, self._journal)
        self.halt()

    def before_fetch(self, step: int) -> None:
        """A script need not finish a long evaluation only to be stopped after it."""
        orders: Orders | None = self._journal.orders
        is_last = orders is not None and orders.trace_at is None and step >= orders.stop_at
        if is_last and not (orders and orders.records):
            self.halt()

    def save_trace(self) -> None:
        profiler, self._profiler = self._profiler, None
        if profiler is not None and self._journal.orders is not None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                profiler.stop()
                profiler.export_chrome_trace(self._journal.orders.trace_file)
            self._journal.add("traced")

    def _start_trace(self) -> None:
        if not torch.autograd._profiler_enabled():  # Else the script has one of its own.
            self._profiler = torch.profiler.profile(record_shapes=True)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._profiler.start()

    def halt(self) -> None:
        """Waits to be killed, at a place where no checkpoint is half written.

        An exception or an exit would run the script's `finally` blocks and exit handlers, which
        may save over a real checkpoint. So may its signal handlers.
        """
        for number in (
            signal.SIGTERM,
            signal.SIGINT,
            signal.SIGHUP,
            signal.SIGUSR1,
            signal.SIGUSR2,
        ):
            with contextlib.suppress(ValueError):  # Only the main thread may.
                signal.signal(number, signal.SIG_DFL)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        # Another thread may be saving, and may go from one file to the next.
        end, quiet_looks = time.monotonic() + _PATIENCE, 0
        while threading.active_count() > 1 and quiet_looks < 2 and time.monotonic() < end:
            time.sleep(0.05)
            quiet_looks = 0 if _files_being_written() - self._logs else quiet_looks + 1
        self._journal.add("halted")
        self._journal.flush()
        while True:
            time.sleep(3600)


def _files_being_written() -> set[str]:
    found = set()
    for name in os.listdir("/proc/self/fd"):
        link = f"/proc/self/fd/{name}"
        with contextlib.suppress(OSError):
            file = os.stat(link)
            if (
                stat.S_ISREG(file.st_mode)
                and file.st_nlink
                and os.lstat(link).st_mode & stat.S_IWUSR
            ):
                found.add(os.readlink(link))
    return found
