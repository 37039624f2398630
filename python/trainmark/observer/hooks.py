"""Wraps the few functions of PyTorch and its frameworks that a step passes through.

Every wrapper calls the original with the same arguments and returns what it returns. Classes and
modules are wrapped, never the script's objects, so those still pickle and copy as before.
"""

import atexit
import functools
import os
import sys
import types
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from .batches import leading_tensors
from .clock import read_later
from .imports import ImportWatch
from .timeline import Part
from .watcher import Watcher

Function = Callable[..., Any]
Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_COLLECTIVES = """allreduce allreduce_coalesced allgather allgather_coalesced _allgather_base
    all_gather_single reduce reduce_scatter _reduce_scatter_base reduce_scatter_single alltoall
    alltoall_base all_to_all_single broadcast gather scatter barrier send recv""".split()  # noqa: SIM905
_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")

# Functions whose whole time belongs to one part: the module, the name in it, and the part. A name
# that the installed version lacks is passed over.
SPANS = [
    *(("torch.distributed", f"ProcessGroup.{name}", Part.COMMUNICATION) for name in _COLLECTIVES),
    ("torch.distributed", "Work.wait", Part.COMMUNICATION),
    ("torch.nn.parallel", "DistributedDataParallel._sync_buffers", Part.COMMUNICATION),
    (
        "torch.distributed.fsdp._fully_shard._fsdp_param_group",
        "FSDPParamGroup.wait_for_unshard",
        Part.COMMUNICATION,
    ),
    ("torch.utils.data", "DataLoader.__iter__", Part.DATA),
    ("torch", "save", Part.SAVING),
    ("torch.distributed.checkpoint", "save", Part.SAVING),
    ("safetensors.torch", "save_file", Part.SAVING),
    ("accelerate.accelerator", "Accelerator.save_state", Part.SAVING),
    ("deepspeed.runtime.engine", "DeepSpeedEngine.save_checkpoint", Part.SAVING),
    ("transformers.trainer", "Trainer._save_checkpoint", Part.SAVING),
    ("transformers.trainer", "Trainer.evaluate", Part.EVALUATION),
    *(
        (f"{root}.strategies.strategy", "Strategy.training_step", Part.FORWARD)
        for root in _LIGHTNING
    ),
    *(
        (f"{root}.loops.evaluation_loop", "_EvaluationLoop.run", Part.EVALUATION)
        for root in _LIGHTNING
    ),
]


def install(hooks: "Hooks") -> None:
    for module, name, part in SPANS:
        hooks.wrap(module, name, functools.partial(hooks.span, part))
    hooks.wrap_training()
    hooks.imports.after("torch._dynamo", lambda dynamo: hooks.watcher.safely(_hide_from, dynamo))
    os.register_at_fork(after_in_child=hooks.watcher.start_anew)
    atexit.register(hooks.watcher.safely, hooks.watcher.finish)


class Hooks:
    def __init__(self, watcher: Watcher, imports: ImportWatch) -> None:
        self.watcher = watcher
        self.imports = imports
        # How many samples each batch on its way holds, for each running loader.
        self._asked: weakref.WeakKeyDictionary[Any, deque[int]] = weakref.WeakKeyDictionary()

    def wrap(self, module: str, name: str, wrapper_of: Callable[[Function], Function]) -> None:
        def replace(owner: Any) -> None:
            *path, last = name.split(".")
            for each in path:
                owner = getattr(owner, each, None)
            if (original := getattr(owner, last, None)) is not None:
                setattr(owner, last, wrapper_of(original))

        self.imports.after(module, lambda owner: self.watcher.safely(replace, owner))

    def wrap_training(self) -> None:
        loading = "torch.utils.data.dataloader"
        self.wrap("torch.nn", "Module.__call__", self._module_call)
        self.wrap("torch.autograd", "_engine_run_backward", self._backward)
        self.wrap("torch.optim", "Optimizer.profile_hook_step", self._each_optimizer)
        self.wrap(loading, "_BaseDataLoaderIter.__next__", self._fetch)
        self.wrap(loading, "_BaseDataLoaderIter._next_index", self._next_index)
        self.wrap(loading, "_BaseDataLoaderIter._reset", self._reset_loader)
        self.wrap("queue", "Queue.get", self._take_from_queue)
        self.wrap("torch.amp", "GradScaler.scale", self._scale)
        self.wrap("torch.amp", "GradScaler.step", self._scaler_step)
        self.wrap("deepspeed.runtime.engine", "DeepSpeedEngine.backward", self._engine_backward)
        self.wrap("deepspeed.runtime.engine", "DeepSpeedEngine._take_model_step", self._engine_step)
        for name, note in (("start", Watcher.begin_compiling), ("end", Watcher.end_compiling)):
            method = f"CompilationCallbackHandler.run_{name}_callbacks"
            self.wrap("torch._dynamo.callback", method, functools.partial(self._announce, note))
        if os.environ.get("TRAINMARK_TRACKERS") == "off":
            self.wrap("wandb", "init", _without_upload)
            self.wrap("mlflow", "set_tracking_uri", lambda _: lambda *_, **__: None)

    def _around(self, original: Function, begin: Function, end: Function) -> Function:
        """Calls `begin(args, kwargs)` and, if that gave something, `end(it, args, result)`.

        The result is `_RAISED` after an exception. While `torch.compile` traces, the wrapper is
        only a call of the original, so the graph is the same as without it.
        """
        safely = self.watcher.safely

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if is_dynamo_compiling():
                return original(*args, **kwargs)
            begun = safely(begin, args, kwargs)
            if not begun:
                return original(*args, **kwargs)
            result = _RAISED
            try:
                result = original(*args, **kwargs)
                return result
            finally:
                safely(end, begun, args, result)

        return wrapper

    def _enter(self, part: Part) -> bool:
        if not self.watcher.is_watching(part):
            return False
        self.watcher.enter(part)
        return True

    def span(self, part: Part, original: Function) -> Function:
        return self._around(original, lambda *_: self._enter(part), lambda *_: self.watcher.leave())

    def _announce(self, note: Function, original: Function) -> Function:
        return self._around(original, lambda *_: note(self.watcher), lambda *_: None)

    def _module_call(self, original: Function) -> Function:
        watcher = self.watcher

        def begin(args: Args, kwargs: Kwargs) -> Any:
            return watcher.begin_call(args[0], args[1:], kwargs) or True

        def end(call: Any, args: Args, output: Any) -> None:
            watcher.see_product(args[0], output)
            if call is not True:
                watcher.end_call(call, args[0], output)

        watched = self._around(original, begin, end)

        @functools.wraps(original)
        def wrapper(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_dynamo_compiling() or watcher.ignores_calls:
                return original(module, *args, **kwargs)
            return watched(module, *args, **kwargs)

        return wrapper

    def _backward(self, original: Function) -> Function:
        def begin(args: Args, kwargs: Kwargs) -> bool:
            return self.watcher.begin_backward(args[0], kwargs.get("accumulate_grad", True))

        return self._around(original, begin, lambda *_: self.watcher.end_backward())

    def _each_optimizer(self, decorate: Function) -> Any:
        """PyTorch passes the `step` of every optimizer class through this decorator."""
        return staticmethod(lambda step: self._update(decorate(step)))

    def _update(self, original: Function) -> Function:
        def begin(args: Args, kwargs: Kwargs) -> bool:
            if not self._enter(Part.OPTIMIZER):
                return False
            self.watcher.survey.see_optimizer(args[0])
            # Lightning makes the forward and backward pass inside this closure.
            if callable(kwargs.get("closure")):
                kwargs["closure"] = self.span(Part.OTHER, kwargs["closure"])
            return True

        def end(_: bool, args: Args, result: Any) -> None:
            self.watcher.end_update(args[0], result is not _RAISED)

        return self._around(original, begin, end)

    def _scale(self, original: Function) -> Function:
        def end(_: bool, args: Args, result: Any) -> None:
            if result is not _RAISED and args[0].is_enabled():
                self.watcher.scale = read_later(args[0]._scale)

        return self._around(original, lambda *_: True, end)

    def _scaler_step(self, original: Function) -> Function:
        """A loss scaler's `step` ends a training step even if it skips the update."""

        def begin(args: Args, kwargs: Kwargs) -> Any:
            return self._enter(Part.OPTIMIZER) and [(*args, kwargs.get("optimizer"))[1]]

        def end(optimizers: list[Any], args: Args, result: Any) -> None:
            if result is not _RAISED and args[0].is_enabled():
                found = args[0]._found_inf_per_device(optimizers[0])
                self.watcher.overflows += map(read_later, found.values())
            self.watcher.end_update(optimizers[0], result is not _RAISED)

        return self._around(original, begin, end)

    def _engine_backward(self, original: Function) -> Function:
        def begin(args: Args, _: Kwargs) -> bool:
            optimizer = args[0].optimizer
            scale = getattr(optimizer, "loss_scale", getattr(optimizer, "cur_scale", 1))
            self.watcher.scale = read_later(scale)
            return self._enter(Part.BACKWARD)

        return self._around(original, begin, lambda *_: self.watcher.leave())

    def _engine_step(self, original: Function) -> Function:
        def end(_: bool, args: Args, result: Any) -> None:
            self.watcher.overflows.append(read_later(getattr(args[0].optimizer, "overflow", 0)))
            self.watcher.end_update(args[0], result is not _RAISED)

        return self._around(original, lambda *_: self._enter(Part.OPTIMIZER), end)

    def _next_index(self, original: Function) -> Function:
        def end(_: bool, args: Args, indices: Any) -> None:
            if indices is not _RAISED and args[0]._auto_collation and hasattr(indices, "__len__"):
                self._asked.setdefault(args[0], deque(maxlen=10_000)).append(len(indices))

        return self._around(original, lambda *_: True, end)

    def _reset_loader(self, original: Function) -> Function:
        def begin(args: Args, _: Kwargs) -> None:
            self._asked.pop(args[0], None)

        return self._around(original, begin, lambda *_: None)

    def _fetch(self, original: Function) -> Function:
        def end(_: bool, args: Args, value: Any) -> None:
            if value is _RAISED:
                self.watcher.leave()
            else:
                self.watcher.end_fetch(args[0], value, self._samples_in(args[0], value))

        return self._around(original, lambda *_: self.watcher.begin_fetch(), end)

    def _take_from_queue(self, original: Function) -> Function:
        """Counts a wait on a queue as data time, if another thread reads the script's loader."""

        def begin(*_: Any) -> bool:
            is_wait = self.watcher.is_fed_by_thread and self.watcher.part is Part.OTHER
            return is_wait and self._enter(Part.DATA)

        return self._around(original, begin, lambda *_: self.watcher.leave())

    def _samples_in(self, iterator: Any, value: Any) -> int | None:
        """A stream may give fewer than were asked for, so its batch must show the same number."""
        queue = self._asked.get(iterator)
        asked = queue.popleft() if queue else None
        if not isinstance(iterator._dataset, torch.utils.data.IterableDataset):
            return asked
        shown = (
            each.shape[0] for each in leading_tensors(value) if each.dim() and not each.is_nested
        )
        return asked if asked in shown else None


_RAISED: Any = object()


def _without_upload(original: Function) -> Function:
    """The script may set the variable anew, and an argument of `wandb.init` wins over it."""

    @functools.wraps(original)
    def init(*args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs | {"mode": "disabled"})

    return init


def _hide_from(dynamo: Any) -> None:
    """Keeps `torch.compile` from compiling our functions when a graph break lets them run."""

    def hide(code: types.CodeType) -> None:
        dynamo.eval_frame.skip_code(code)
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType):
                hide(inner)

    ours = [each for name, each in sys.modules.items() if name.startswith(f"{__package__}.")]
    for value in (value for module in ours for value in vars(module).values()):
        if str(getattr(value, "__module__", "")).startswith(f"{__package__}."):
            members = vars(value).values() if isinstance(value, type) else [value]
            for member in members:
                if code := getattr(getattr(member, "fget", member), "__code__", None):
                    hide(code)
