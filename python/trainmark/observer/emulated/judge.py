"""Follows a script's steps on the emulator, and gives the verdict: whether its memory suffices."""

import faulthandler
import math
import os
import signal
import sys
import traceback
from typing import Any

import torch

from ..journal import Journal
from ..steps import Step
from ..syncs import SyncSurvey
from ..timeline import Call, Part
from ..watcher import Watcher
from . import library
from .read_ahead import ReadAhead
from .request import Request
from .saving import Saving
from .selections import Selections
from .weights import HollowWeights

# The first step makes the optimizer's state, and DDP arranges its buckets anew in the second.
_FEWEST_STEPS = 3
# Counted from 0. A framework may fetch a batch ahead, so one more step follows these.
_STEPS_ON_LARGEST = (2, 3)
_MOST_STEPS = 12
_MOST_STEPS_TO_LARGEST = 100
_PEAKS = ("allocated_bytes.all.peak", "reserved_bytes.all.peak")


class Judge(Watcher):
    def __init__(
        self,
        journal: Journal,
        request: Request,
        data: ReadAhead,
        saving: Saving,
        weights: HollowWeights,
    ) -> None:
        self._request, self._data, self._saving, self._weights = request, data, saving, weights
        self._selections = Selections()
        self._stack_file = open(os.path.join(journal.folder, "stack"), "a")  # noqa: SIM115
        faulthandler.enable(self._stack_file, all_threads=False)
        faulthandler.register(signal.SIGTERM, self._stack_file, all_threads=False, chain=True)
        super().__init__(journal)

    def start_anew(self) -> None:
        super().start_anew()
        self._steps = 0
        self._peaks = [0, 0]
        self._held = 0
        self._reserved: list[int] = []  # After each step.
        self._flushes = [0, 0]  # Until the step before the last, and until the last.
        self._has_evaluated = self._is_evaluating = self._is_computing = False
        self._reads: SyncSurvey | None = None
        self._reads_before = self._reads_so_far = 0
        self._branches: list[str] = []
        self._has_verdict = self._has_compiled = False

    def begin_computing(self) -> None:
        if not self._is_computing:
            self._is_computing = True
            library.seal()
            self._weights.end()
            self._reads_before = self._reads_so_far = library.count("invented_reads")
            if torch.cuda.is_initialized():
                self._reads = SyncSurvey(self._is_invented_in_model)

    def _is_invented_in_model(self) -> bool:
        before, self._reads_so_far = self._reads_so_far, library.count("invented_reads")
        return self._reads_so_far > before and self.part is Part.CALL and not self._compiling_since

    def enter(self, part: Part, about: Any = None) -> None:
        if part in (Part.CALL, Part.BACKWARD):
            self.begin_computing()
        if part is Part.BACKWARD:
            self._is_evaluating = False
            # Only now has whatever follows the last step run.
            if self._steps >= (self._request.steps or math.inf) and not self._awaits_largest():
                self._conclude_and_record()
            if about is not None:
                self._data.begin_backward()
        # Also in training mode, which scripts forget to leave.
        is_unrecorded = isinstance(about, Call) and about.batch is None
        is_evaluation = is_unrecorded and (about.evaluates or about.module in self._trained)
        if self._steps and (part is Part.EVALUATION or is_evaluation):
            self._has_evaluated = self._is_evaluating = True
        elif isinstance(about, Call) and about.batch is not None:
            self._is_evaluating = False
        super().enter(part, about)

    def begin_compiling(self) -> None:
        self._has_compiled = True
        self.begin_computing()
        super().begin_compiling()

    def _meet_device(self, device: Any) -> None:
        self.journal.reach("backward")
        self.survey.device = device
        if not torch.cuda.is_initialized() or not torch.cuda.max_memory_allocated():
            self._conclude(obstacle="the script trains on the CPU, though it is shown a GPU")

    def _between_steps(self, finished: Step | None, ended: Step) -> None:
        if self._has_verdict:
            self._ending.record_and_halt(ended, self.survey)
            return
        self._steps = ended.number + 1
        self._stop_survey()
        stats = self.note_peaks()
        self._held = stats["allocated_bytes.all.current"]
        self._reserved.append(stats["reserved_bytes.all.current"])
        self._flushes = [self._flushes[1], stats["num_alloc_retries"]]
        is_next = self._steps in _STEPS_ON_LARGEST
        self._data.serves_largest = _STEPS_ON_LARGEST.index(self._steps) if is_next else None
        self.journal.add("stepped")
        self.journal.flush()
        if library.unsupported_call():
            self._conclude()
        elif self._request.steps is None and self._has_settled():
            self._conclude_and_record()
            self._ending.record_and_halt(ended, self.survey)

    def _awaits_largest(self) -> bool:
        return self._steps < _MOST_STEPS_TO_LARGEST and self._data.awaits_largest()

    def _has_settled(self) -> bool:
        if self._awaits_largest():
            return False
        varies = any(stream.varies for stream in self._data.training)
        if self._steps < (_STEPS_ON_LARGEST[-1] + 2 if varies else _FEWEST_STEPS):
            return False
        return self._steps >= _MOST_STEPS or self._reserved[-1] in self._reserved[:-1]

    def _stop_survey(self) -> None:
        if self._reads is not None:
            self._branches, self._reads = self._reads.finish(), None

    def note_peaks(self) -> dict[str, int]:
        """Keeps the peaks, which a script may reset. Returns the fullest device's counts."""
        every = map(torch.cuda.memory_stats, range(torch.cuda.device_count()))
        stats = max(every, key=lambda each: each.get(_PEAKS[0], 0))
        self._peaks = [
            max(old, stats.get(name, 0)) for old, name in zip(self._peaks, _PEAKS, strict=True)
        ]
        return stats

    def run_out(self, device: int, *_: int) -> None:
        """The allocator has refused. The batch did not fit, even if the script catches that."""
        self._write_stack(traceback.extract_stack(sys._current_frames()[self._thread]))
        self._conclude(
            fits=False,
            allocated=torch.cuda.memory_allocated(device),
            reserved=torch.cuda.memory_reserved(device),
            steps=self._steps + self._is_computing,
            in_evaluation=self._is_evaluating,
            on_largest=self._data.serves_largest is not None,
        )

    def finish(self) -> None:
        if (trace := getattr(sys, "last_traceback", None)) is not None:
            self._write_stack(traceback.extract_tb(trace))
        if torch.cuda.is_initialized():
            self._report(has_ended=True)

    def _write_stack(self, frames: traceback.StackSummary) -> None:
        """Writes the frames in the form that `faulthandler` uses for a crash."""
        for frame in reversed(frames):
            print(
                f'  File "{frame.filename}", line {frame.lineno} in {frame.name}',
                file=self._stack_file,
            )
        self._stack_file.flush()

    def _conclude(self, **fields: Any) -> None:
        self._report(**fields)
        self._ending.halt()

    def _conclude_and_record(self) -> None:
        """A compiled step's kernels cannot be seen, so that has no record."""
        if self._has_compiled:
            self._conclude(is_compiled=True)
        self._report(records=True)

    def _report(self, **fields: Any) -> None:
        if self._has_verdict:
            return
        self._has_verdict = True
        self._stop_survey()
        if torch.cuda.is_initialized():
            self.note_peaks()
        streams = self._data.training
        whole = self.survey.trained[0] if len(self.survey.trained) == 1 else None
        verdict = {
            "fits": True,
            "allocated": self._peaks[0],
            "reserved": self._peaks[1],
            "held": self._held,
            "steps": self._steps,
            "flushes": self._flushes[1] - self._flushes[0],
            "invented_reads": library.count("invented_reads") - self._reads_before,
            "convolves": library.count("convolutions") > 0,
            "largest_input": sum(stream.largest[0][0] for stream in streams),
            "is_uniform": bool(streams) and not any(stream.varies for stream in streams),
            "unsupported": library.unsupported_call(),
            "branches": self._branches,
            "selections": self._selections.places,
            "awaits_largest": self._data.awaits_largest(),
            "ranks": int(os.environ.get("WORLD_SIZE", 1)),
            "parameters": whole and whole.parameters,
            "trainable": whole and whole.trainable,
            "batches_read": min((stream.count for stream in streams), default=0),
            "batches": streams[0].total if streams else None,
            "read_all": bool(streams)
            and all(each.is_whole or each.count == each.total for each in streams),
            "has_evaluated": self._has_evaluated,
            "skipped_saving": self._saving.was_skipped,
        }
        self.journal.add("verdict", **verdict | fields)
        self.journal.flush()
