"""Runs operations on fake tensors, and enters what they would allocate in a ledger.

It also writes down what work each is.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, in_kernel_invocation_manager
from torch.utils._python_dispatch import TorchDispatchMode

from ..machine.operations import HOST, Operation, describe, tensors_in
from . import shadows
from .kernels import Kernels
from .ledger import Ledger, Place, Use
from .presumed import note_truth, presumed_result, with_known_mask

aten = torch.ops.aten

_CPU = torch.device("cpu")
_DEVICE_QUERY = torch.ops.prim.device.default
_FAKE_MODE = torch._C._TorchDispatchModeKey.FAKE
# These return their input, where their rules for fake tensors make a new one.
_PASS_THROUGH = ("_c10d_functional::wait_tensor", "_c10d_functional::_wrap_tensor_autograd")
_BY_PLACE = (aten.index.Tensor, aten.argmax.default, aten.max.dim)  # In a layer, these route.
_MOST_REAL_VALUES = 1 << 22


class LongLoop(Exception):
    """One layer has run more operations than the tracer was to allow."""


class _CpuFakes(FakeTensorMode):
    avoid_device_init = True  # Else each new tensor asks the driver whether there is a GPU.


class Tracer(TorchDispatchMode):
    """Scalars and small whole-number tensors (tokens, positions, masks) keep real values.

    Models branch on those, and transformers takes another path where it sees that they are fake.
    """

    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels
        self.ledger = Ledger()
        self.work: dict[Place, list[Operation]] = {}
        self.most_in_layer = math.inf  # Operations that allocate, in one forward pass.
        self._in_layer: tuple[Place | None, int] = (None, 0)
        self.vocabulary: int | None = None  # Outside the layers, rows of this length are logits.
        self.presumes = False  # Whether reads are answered as presumed.py says, or refused.
        self.locate: Callable[[], Place] = lambda: Place("build")
        self._fake = _CpuFakes(allow_non_fake_inputs=True, allow_fallback_kernels=False)

    @contextlib.contextmanager
    def watching_storages(self) -> Iterator[None]:
        """FSDP frees a gathered weight by resizing its storage, which is not an operation."""
        resize = torch.UntypedStorage.resize_

        def watched(storage: torch.UntypedStorage, size: int) -> torch.UntypedStorage:
            resize(storage, size)
            self.ledger.resized(storage)
            if size:
                self.ledger.mark(self.locate())
            return storage

        torch.UntypedStorage.resize_ = watched
        try:
            yield
        finally:
            del torch.UntypedStorage.resize_  # The inherited one shows again.

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled here, and the guard against it costs at each operation.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is _DEVICE_QUERY and type(args[0]) is FakeTensor:
            return args[0].fake_device
        kwargs = kwargs or {}
        if any(kind is not FakeTensor and kind is not torch.Tensor for kind in types):
            return NotImplemented  # A DTensor, which comes back as operations on its share.
        if torch._C._get_dispatch_mode(_FAKE_MODE) is not None:
            return op(*args, **kwargs)  # DTensor is working out a shape for itself.
        result = (
            self._run_knowing(op, args, kwargs) if self.presumes else self._run(op, args, kwargs)
        )
        self.note(HOST if op.is_view else describe(op, args, kwargs, result))
        if not op.is_view:
            outputs = [each for each in tensors_in(result) if not each.is_meta]
            # A scalar is no peak, and those that only a first step makes would misalign traces.
            added = [
                self.ledger.add(each, self._use_of(each)) and each.dim() > 0 for each in outputs
            ]
            scratch = self.kernels.scratch(op, args, outputs)
            if (scratch or any(added)) and not _sums_gradients_in_place(op, args):
                self._mark(self.locate(), scratch)
        return result

    def note(self, work: Operation) -> None:
        """Writes down an operation. Kernels that we only imitate call this themselves."""
        self.work.setdefault(self.locate(), []).append(work)

    def _mark(self, place: Place, scratch: int) -> None:
        self.ledger.mark(place, scratch)
        last, count = self._in_layer
        self._in_layer = place, count + 1 if place == last else 1
        if place.phase == "forward" and place.layer is not None and count > self.most_in_layer:
            raise LongLoop

    def _use_of(self, tensor: torch.Tensor) -> Use:
        if tensor.dim() < 2 or tensor.shape[-1] != self.vocabulary:
            return Use.TEMPORARY
        place = self.locate()
        return Use.LOGITS if place.layer is None and place.phase != "update" else Use.TEMPORARY

    def _run_knowing(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Answers the reads that have an answer without weights."""
        inputs = list(tensors_in((args, tuple(kwargs.values()))))
        is_in_layer = self.locate().layer is not None if op in _BY_PLACE else False
        if any(type(each) is FakeTensor for each in inputs):
            fills_real = op._schema.is_mutable and type(inputs[0]) is torch.Tensor
            if (_is_read(op) or fills_real) and shadows.are_known(inputs):
                return op(*shadows.with_values(args), **kwargs)
            if (presumed := presumed_result(op, args)) is not None:
                return presumed
        if op is aten.index.Tensor:
            args = with_known_mask((args[0], shadows.with_values(args[1])), is_in_layer)
        result = self._run(op, args, kwargs)
        if is_in_layer and op is not aten.index.Tensor and not shadows.are_known(inputs):
            if op is aten.argmax.default and _chooses_last(args) and _may_be_real(result):
                return _even_choice(args[0], result)
            if op is aten.max.dim and _chooses_last(args) and _may_be_real(result[1]):
                return result[0], _even_choice(args[0], result[1])
        note_truth(op, inputs, result)
        shadows.follow(op, args, kwargs, inputs, result)
        return result

    def _run(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        inputs = list(tensors_in((args, tuple(kwargs.values()))))
        has_fake = any(type(each) is FakeTensor for each in inputs)
        if op.namespace == "c10d":
            return _pretend_collective(op, args)
        if op.name() in _PASS_THROUGH:
            return self._run(aten.alias.default, args[:1], {})
        if not has_fake and (_is_view(op) or op._schema.is_mutable or _is_read(op)):
            return op(*args, **kwargs)
        if not has_fake and _stays_on_meta(inputs, kwargs):
            return op(*args, **kwargs)
        if _is_view(op):
            return self._view(op, args, kwargs)
        if _only_writes_values(op):
            return args[0] if op._schema.returns else None
        if op.name() == "aten::_grouped_mm":  # By name, since older versions lack it.
            return self._grouped_mm(*args[:3])
        result = self._on_fakes(op, args, kwargs)
        if op is aten.topk.default and _may_be_real(result[1]):
            return result[0], _even_choice(args[0], result[1])
        is_mask = not has_fake and _makes_mask(op, inputs)
        if not has_fake and all(_may_be_real(each, is_mask) for each in tensors_in(result)):
            return op(*args, **kwargs)
        return result

    def _on_fakes(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return self._fake.__torch_dispatch__(op, (), args, kwargs)

    def _view(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Makes a view in PyTorch's C++, which is much faster. Half of all operations are views."""
        with in_kernel_invocation_manager(self._fake):
            views = op(*args, **kwargs)
        if isinstance(views, torch.Tensor):
            return self._wrap(views)
        return [self._wrap(view) for view in views]

    def _wrap(self, meta: torch.Tensor) -> torch.Tensor:
        return meta if type(meta) is FakeTensor else FakeTensor(self._fake, meta, _CPU)

    def _grouped_mm(self, left: torch.Tensor, right: torch.Tensor, ends: Any = None) -> Any:
        """PyTorch's own rule for the shape knows only bf16, though the kernel takes any type."""
        both_flat = left.dim() == right.dim() == 2
        groups = [len(ends)] if both_flat else [len(left)] * (left.dim() == right.dim())
        shape = [*groups, left.shape[-2], right.shape[-1]]
        options = {"dtype": left.dtype, "device": _CPU}
        return self._on_fakes(aten.empty.memory_format, (shape,), options)


def _pretend_collective(op: Any, args: Any) -> Any:
    """These write into their first argument, and return it with something to wait for."""
    work = torch._C._distributed_c10d.FakeWork().boxed()
    return (args[0], work) if len(op._schema.returns) == 2 else work


def _stays_on_meta(inputs: list[torch.Tensor], kwargs: dict[str, Any]) -> bool:
    device = kwargs.get("device") or (inputs[0].device if inputs else _CPU)
    return device.type == "meta"


def _is_view(op: Any) -> bool:
    return op.is_view or op is aten._unsafe_view.default


def _is_read(op: Any) -> bool:
    """Whether the result, or its shape, depends on the input's values."""
    return torch.Tag.data_dependent_output in op.tags or (
        torch.Tag.dynamic_output_shape in op.tags and op is not aten.index.Tensor
    )


def _sums_gradients_in_place(op: Any, args: Any) -> bool:
    """Autograd adds into a gradient that it alone holds, but not while a mode like ours watches."""
    if op is not aten.add.Tensor or torch.is_grad_enabled():
        return False
    return torch._C._current_autograd_node() is not None and not args[0]._is_view()


def _only_writes_values(op: Any) -> bool:
    in_place = op.overloadpacket.__name__.endswith("_") and op.namespace == "aten"
    return in_place and torch.Tag.inplace_view not in op.tags


def _makes_mask(op: Any, inputs: list[torch.Tensor]) -> bool:
    """Some models make a mask of ones as floats, and OPT adds it up to get its positions."""
    carries_on = op is aten.cumsum.default or torch.Tag.pointwise in op.tags
    has_mask = any(each.is_floating_point() and each.dim() > 0 for each in inputs)
    return op is aten.ones.default or (carries_on and has_mask)


def _may_be_real(tensor: torch.Tensor, is_mask: bool = False) -> bool:
    is_whole = is_mask or not (tensor.is_floating_point() or tensor.is_complex())
    return tensor.numel() <= (_MOST_REAL_VALUES if is_whole else 1)


def _chooses_last(args: Any) -> bool:
    return len(args) > 1 and args[1] in (-1, args[0].dim() - 1)


def _even_choice(scores: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
    """Routes tokens to experts in turn."""
    return (torch.arange(chosen.numel()) % scores.shape[-1]).reshape(chosen.shape).clone()
