"""Keeps the marks of the step in progress, as the hooks tell it what the script does."""

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch

from . import batches, models
from .clock import GpuClock, read_later
from .ending import Ending
from .facts import Survey, place_among_ranks
from .journal import Journal
from .memory import GpuMemory, HostMemory, Reading
from .steps import Reporter, Step
from .syncs import SyncSurvey
from .timeline import Backward, Call, Mark, Part

_MOST_MARKS = 100_000  # In one step. Only an evaluation has more, and its marks are then joined.
_MOST_CALLS = 16  # Watched in one forward pass. A loop over a recurrent cell makes thousands.
_MOST_MODELS = 1000
_SURVEYED_STEPS = 2
_TEACHERS_PAUSE = 2  # Steps from one of its calls to the next, at most.
_OPEN = (Part.OTHER, Part.FORWARD)  # The parts in which a call of a model means something.


class Watcher:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.start_anew()

    def start_anew(self) -> None:
        """Forgets everything. A forked child calls it too: a loader's worker, or a rank."""
        self.journal.start_anew()
        self.has_failed = False
        self.ignores_calls = False  # True inside a model, where calls must cost next to nothing.
        self.is_fed_by_thread = False  # Another thread reads the loader.
        self.survey = Survey()
        self.scale: Any = 1  # By which the next backward pass's loss is multiplied.
        self.overflows: list[Any] = []
        self._thread = threading.get_ident()
        self._stack: list[tuple[Part, Any]] = [(Part.OTHER, None)]
        self._marks = [Mark(Part.OTHER, None, perf_counter())]
        self._step: Step | None = None  # The last, which a further optimizer may still add to.
        self._backward: Backward | None = None
        self._has_gradients = False
        self._calls = 0
        self._loader: Callable[[], Any] = lambda: None  # The last that gave a batch.
        self._compiling = 0.0
        self._compiling_since: float | None = None
        self._models: dict[int, models.Model] = {}
        self._trained: set[int] = set()
        # For a module called without gradients: its last such step, and whether it is a teacher.
        self._idle_calls: dict[int, tuple[int, bool]] = {}
        self._reporter = Reporter(self.journal, self._models)
        self._ending = Ending(self.journal)
        self._memory: HostMemory | GpuMemory | None = None
        self._syncs: SyncSurvey | None = None
        self._rank, self._ranks = 0, 1

    def safely(self, action: Callable[..., Any], *args: Any) -> Any:
        """Runs the action so that no error of ours reaches the script. One error ends watching."""
        if self.has_failed:
            return None
        try:
            return action(*args)
        except Exception as error:
            self.has_failed = self.ignores_calls = True
            self.journal.fail(error)
            return None

    @property
    def part(self) -> Part:
        return self._stack[-1][0]

    def is_watching(self, part: Part) -> bool:
        """One thread trains. On a GPU, autograd has threads of its own while that one waits."""
        if self._compiling_since is not None or self.part in (Part.EVALUATION, Part.SAVING):
            return False
        if part is Part.COMMUNICATION and self._backward is not None:
            return torch._C._current_graph_task_id() >= 0 or threading.get_ident() == self._thread
        return threading.get_ident() == self._thread

    def enter(self, part: Part, about: Any = None) -> None:
        self._stack.append((part, about))
        self._mark(part, about)

    def leave(self) -> None:
        self._stack.pop()
        self._mark(*self._stack[-1])

    def _mark(self, part: Part, about: Any) -> None:
        if len(self._marks) > _MOST_MARKS:
            del self._marks[1:]
            self._marks[0].part, self._marks[0].about = Part.EVALUATION, None
        self._marks.append(Mark(part, about, perf_counter(), self._reporter.clock.event()))

    # Data.

    def begin_fetch(self) -> bool:
        self.is_fed_by_thread |= threading.get_ident() != self._thread
        if self.part is Part.DATA or not self.is_watching(Part.DATA):
            return False
        if self._step is not None:
            self.journal.visit()
            self._ending.before_fetch(self._step.number)
        self.enter(Part.DATA)
        return True

    def end_fetch(self, iterator: Any, value: Any, indices: int | None) -> None:
        if value is not None:
            self._marks[-1].about = batches.of_fetch(value, indices)
            self._loader = weakref.ref(iterator)
            self._calls = 0
        self.leave()

    # Calls of a model.

    def begin_call(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        if self.part not in _OPEN or not self.is_watching(Part.CALL):
            return None
        if next(module.parameters(), None) is None:
            return None  # A loss, a metric or a transform.
        is_idle = not module.training and not torch.is_grad_enabled()
        call = Call(id(module), is_idle and not self._is_teacher(module))
        if torch.is_grad_enabled():
            self._calls += module.training
            if self._calls > _MOST_CALLS:
                return None
            model = self._model_of(module)
            names = (*model.arguments, *map(str, range(len(model.arguments), len(args))))
            named = dict(zip(names, args, strict=False)) | kwargs
            call.batch = batches.of_call(named, model.embeds, model.is_batch_first)
        self.ignores_calls = self._step is not None
        self.enter(Part.CALL, call)
        return call

    def _is_teacher(self, module: Any) -> bool:
        """A teacher is never trained and runs in nearly every step, unlike an averaged copy."""
        if id(module) in self._trained:
            return False
        if len(self._idle_calls) >= _MOST_MODELS:
            self._idle_calls.clear()
        now = self._step.number + 1 if self._step else 0
        last, was_teacher = self._idle_calls.get(id(module), (-1, True))
        is_teacher = was_teacher if last == now else now - last <= _TEACHERS_PAUSE
        self._idle_calls[id(module)] = now, is_teacher
        return is_teacher

    def end_call(self, call: Call, module: Any, output: Any) -> None:
        self.ignores_calls = False
        if call.batch is not None:
            reached = functools.partial(self.safely, self._reach, call, weakref.ref(module))
            for tensor in batches.leading_tensors(output):
                if tensor.grad_fn is not None:
                    tensor.grad_fn.register_prehook(reached)
        self.leave()

    def see_product(self, module: Any, output: Any) -> None:
        """Notes the type of a layer's output in the first step, to learn the precision."""
        is_training = self._step is None and torch.is_grad_enabled()
        if is_training and isinstance(output, torch.Tensor) and models.multiplies(module):
            self.survey.product_types.add(output.dtype)

    def _model_of(self, module: Any) -> models.Model:
        if id(module) not in self._models:
            if len(self._models) >= _MOST_MODELS:
                self._models.clear()
            self._models[id(module)] = models.describe(module)
            weakref.finalize(module, self._models.pop, id(module), None).atexit = False
        return self._models[id(module)]

    def _reach(self, call: Call, module_ref: Callable[[], Any], _gradients: Any) -> None:
        if call.reached_by is None or not call.reached_by.accumulates:
            call.reached_by = self._backward
        if call.module not in self._trained and (module := module_ref()) is not None:
            self._trained.update(map(id, module.modules()))
            if self._step is None:
                self.survey.trained.append(self._model_of(module))

    # Backward passes.

    def begin_backward(self, outputs: Any, accumulates: bool) -> bool:
        if self._step is None and self._backward is None:
            self._thread = threading.get_ident()
        if self._backward is not None or self.part is Part.CALL:
            return False  # Checkpointing runs one inside another.
        if not self.is_watching(Part.BACKWARD):
            return False
        losses = [each for each in outputs if isinstance(each, torch.Tensor)]
        if not losses:
            return False
        if self._memory is None:
            self._meet_device(losses[0].device)
        if self._step is None or self._step.number < _SURVEYED_STEPS:
            self._see_loader()
        loss = read_later(losses[0]) if len(losses) == 1 else None
        self._backward = Backward(loss, self.scale, accumulates)
        self._has_gradients, self._calls = True, 0
        if self._ranks > 1 and losses[0].grad_fn is not None:
            losses[0].grad_fn.register_prehook(self._await_gradients)
        self.ignores_calls = True
        self.enter(Part.BACKWARD, self._backward)
        return True

    def end_backward(self) -> None:
        self._backward = None
        self.ignores_calls = False
        self.leave()

    def _await_gradients(self, _gradients: Any) -> None:
        """DDP and FSDP wait for the other ranks in callbacks after the last gradient.

        Callbacks run in the order queued, and ours is queued as the pass begins.
        """
        mark = functools.partial(self.safely, self._mark, Part.COMMUNICATION, None)
        torch.autograd.Variable._execution_engine.queue_callback(mark)

    def _meet_device(self, device: Any) -> None:
        self.journal.reach("backward")
        self.survey.device = device
        self._rank, self._ranks = place_among_ranks()
        self._memory = GpuMemory(device) if device.type == "cuda" else HostMemory()
        if device.type == "cuda":
            self._reporter.clock = GpuClock(device)

    def _see_loader(self) -> None:
        if (iterator := self._loader()) is not None:
            self.survey.see_loader(iterator)

    # Compiling, which may happen inside any part and on any thread.

    def begin_compiling(self) -> None:
        self._compiling_since = perf_counter()

    def end_compiling(self) -> None:
        if self._compiling_since is not None:
            self._compiling += perf_counter() - self._compiling_since
        self._compiling_since = None

    # Updates.

    def end_update(self, optimizer: Any, succeeded: bool) -> None:
        self.leave()
        if not succeeded or any(part is Part.OPTIMIZER for part, _ in self._stack):
            return
        last = self._step
        if last is None and not self._has_gradients:
            return
        marks, self._marks = self._marks, self._marks[-1:]
        # A script may make its optimizer anew, so that is known by its first weight.
        groups = getattr(optimizer, "param_groups", None)
        key = id(groups[0]["params"][0] if groups and groups[0]["params"] else optimizer)
        if last is None or (self._has_gradients and key in last.optimizers):
            step = self._step = Step(last.number + 1 if last else 0, marks, len(marks))
        else:
            step = last
            step.marks += marks[1:]
            del step.marks[1:-_MOST_MARKS]
        step.optimizers.add(key)
        step.overflows += self.overflows
        step.compiling += self._compiling
        step.memory = self._memory.read() if self._memory else Reading()
        # Counting the host's heap can take milliseconds, which belong to no step.
        self._marks[0] = dataclasses.replace(self._marks[0], host=perf_counter())
        self.overflows, self.scale = [], 1
        self._compiling, self._has_gradients = 0, False
        if step is not last:
            self._between_steps(last, step)

    def _between_steps(self, finished: Step | None, ended: Step) -> None:
        """`ended` has just had its first update, and `finished` is the step before it."""
        number = ended.number
        if number <= _SURVEYED_STEPS:
            self._survey(number)
        if number == 0:
            self._ending.note_logs()
        if finished is not None:
            self._reporter.add(finished)
        self.journal.visit()
        self._ending.between_steps(ended, self._rank, self.survey)

    def _survey(self, number: int) -> None:
        if number == 0 and self.survey.device.type == "cuda":
            self._syncs = None if torch.cuda.get_sync_debug_mode() else SyncSurvey()
        elif self._syncs is not None and number < _SURVEYED_STEPS:
            self._syncs.next_step()
        elif self._syncs is not None:
            self.survey.syncs, self._syncs = self._syncs.finish(), None
        self.journal.add("facts", **self.survey.facts())
        self.journal.flush()

    def finish(self) -> None:
        """The script has ended by itself."""
        if self._syncs is not None:
            self._syncs.finish()
        if self._step is not None:
            self._ending.save_trace()
            self._reporter.add(self._step)
            self._reporter.finish()
            self.journal.flush()
