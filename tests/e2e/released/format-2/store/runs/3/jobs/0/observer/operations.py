"""Says what work an operation is, from its shapes and types. The program puts a time on that.

The observer has this file too, so it imports nothing of ours.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode


class Operation(NamedTuple):
    """docs/worker-protocol.md says what `variant` and `sizes` are for each kind."""

    kind: str
    variant: str = ""
    format: str = ""
    sizes: tuple[float, ...] = ()
    bytes: float = 0


HOST = Operation("host")  # It starts no kernel, as a view does not.

_FORMATS = {torch.bfloat16: "bf16", torch.float16: "fp16"}
# The place of the left factor among the arguments.
_PRODUCTS = {"addmm": 1, "baddbmm": 1, "addmv": 1} | dict.fromkeys(
    ("mm", "bmm", "mv", "matmul", "linear", "_scaled_mm", "_scaled_mm_v2", "gemm_4bit"), 0
)
_COLLECTIVES = {
    "allgather": "all-gather",
    "reducescatter": "reduce-scatter",
    "allreduce": "all-reduce",
    "alltoall": "all-to-all",
    "send": "send",
    "broadcast": "send",
}


def _by_name(**kinds: str) -> dict[str, str]:
    return {name: kind for kind, names in kinds.items() for name in names.split()}


# Names are without a trailing "_" or "_backward". All other pointwise operations are `streamed`.
_KINDS = _by_name(
    host="empty empty_like empty_strided new_empty new_empty_strided _unsafe_view resize set "
    "_local_scalar_dense lift_fresh record_stream is_pinned wait_tensor _wrap_tensor_autograd "
    "_record_function_enter_new _record_function_exit device promote_types recv barrier",
    filled="zero fill zeros zeros_like new_zeros ones ones_like new_ones full full_like new_full "
    "arange scalar_tensor embedding_dense",
    gathered="embedding index index_select gather _unsafe_index",
    staged="all_gather_copy_in",
    scattered="index_put _index_put_impl index_add index_copy scatter scatter_add",
    streamed="copy _to_copy clone cat stack _chunk_cat chunk_cat chunk_cat_mixed_dtype repeat "
    "split_with_sizes_copy constant_pad_nd slice select tril triu flip roll "
    "native_dropout_backward masked_fill where floor_divide dequantize_4bit dequantize_blockwise "
    "_amp_foreach_non_finite_check_and_unscale _amp_update_scale",
    special="exp log tanh sigmoid silu gelu erf sin cos softplus",
    rows="_softmax _log_softmax _safe_softmax _softmax_backward_data _log_softmax_backward_data "
    "native_layer_norm native_batch_norm cudnn_batch_norm native_group_norm _fused_rms_norm "
    "logsumexp cumsum topk sort max_pool2d_with_indices",
    reduced="sum mean amax amin max min argmax all any norm linalg_vector_norm var histc",
    random="native_dropout bernoulli normal uniform rand randn rand_like randn_like randint",
    update="_fused_adamw _fused_adam _fused_sgd optimizer_update_8bit_blockwise "
    "optimizer_update_32bit",
)


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def format_of(kind: torch.dtype) -> str:
    return "fp8" if kind.is_floating_point and kind.itemsize == 1 else _FORMATS.get(kind, "fp32")


def product(kind: torch.dtype, m: float, n: float, k: float, groups: float = 1) -> Operation:
    """So many products of an m x k matrix and a k x n one."""
    moved = groups * (m * k + k * n + m * n) * kind.itemsize
    return Operation("product", "", format_of(kind), (groups, m, n, k), moved)


def describe(op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> Operation:
    try:
        return _describe(op, args, kwargs, result)
    except Exception:  # An extension's tensors or arguments must not end someone's training.
        return Operation("unknown", op.name(), "fp32")


def _describe(op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> Operation:
    name, kind = _classify(op)
    if kind == "host":
        return HOST
    outputs = list(tensors_in(result))
    if kind == "product":
        return _product(name, args, outputs[0] if outputs else args[0])
    named = dict(zip((each.name for each in op._schema.arguments), args, strict=False)) | kwargs
    if kind == "convolution":
        return _convolution(named, outputs)
    if kind == "attention":
        return _attention(name, named, outputs)
    if kind in _COLLECTIVES.values():
        return _collective(op, kind, named, outputs)
    return _movement(op, name, kind, named, outputs)


@functools.cache
def _classify(op: Any) -> tuple[str, str]:
    name = op.overloadpacket.__name__.removesuffix("_")
    plain = name.removeprefix("_foreach_")
    kind = _KINDS.get(plain) or _KINDS.get(plain.removesuffix("_backward"))
    if op.is_view or torch.Tag.inplace_view in op.tags:
        kind = "host"
    elif name in _PRODUCTS or name == "_grouped_mm":
        kind = "product"
    elif name in ("convolution", "convolution_backward"):
        kind = "convolution"
    elif "scaled_dot_product" in name:
        kind = "attention"
    elif name.startswith("nll_loss"):
        kind = "filled"  # It reads one value of each row.
    elif kind is None and "c10d" in op.namespace:
        words = name.replace("_", "")
        kind = next((kind for word, kind in _COLLECTIVES.items() if word in words), None)
    elif kind is None and (torch.Tag.pointwise in op.tags or plain != name):
        kind = "streamed"
    return name, kind or "unknown"


def _bytes_of(tensor: torch.Tensor) -> int:
    """A value that is repeated by a stride of 0 is fetched once."""
    if tensor.layout != torch.strided or tensor.is_nested:
        return 0
    sizes = zip(tensor.shape, tensor.stride(), strict=True)
    return math.prod(size for size, stride in sizes if stride or not size) * tensor.itemsize


def _product(name: str, args: Any, output: torch.Tensor) -> Operation:
    left, right = args[_PRODUCTS.get(name, 0) :][:2]
    k, n = left.shape[-1], output.shape[-1] if right.dim() > 1 else 1
    if name == "_grouped_mm" and left.dim() == right.dim() == 2:  # The groups share out k.
        return product(left.dtype, len(left), n, k / len(output), len(output))
    groups = max(math.prod(right.shape[:-2]), 1)
    work = product(left.dtype, output.numel() / max(n, 1) / groups, n, k, groups)
    rows = (max(each.stride()[-2:], default=0) for each in (left, right, output))
    is_aligned = name == "gemm_4bit" or not any(row * left.itemsize % 16 for row in rows)
    return work if is_aligned else work._replace(variant="unaligned")


def _convolution(named: dict[str, Any], outputs: list[torch.Tensor]) -> Operation:
    given, weight = named["input"], named["weight"]
    made = named["grad_output"] if "grad_output" in named else outputs[0]
    passes = sum(named["output_mask"][:2]) if "output_mask" in named else 1
    places = (given if named["transposed"] else made).numel() / len(weight)
    moved = passes * sum(map(_bytes_of, (given, weight, made)))
    sizes = (passes, places, len(weight), math.prod(weight.shape[1:]))
    return Operation("product", "convolution", format_of(given.dtype), sizes, moved)


def _attention(name: str, named: dict[str, Any], outputs: list[torch.Tensor]) -> Operation:
    query, key, value = named["query"], named["key"], named["value"]
    width = (query.shape[-1] + value.shape[-1]) / 2
    # Under a causal mask a query sees half of the keys, on average.
    queries = query.shape[-2] / (2 if named.get("is_causal") else 1)
    variant = "efficient" if "efficient" in name else "flash" if "flash" in name else ""
    return Operation(
        "attention-backward" if name.endswith("backward") else "attention",
        variant,
        format_of(query.dtype),
        (math.prod(query.shape[:-2]), queries, key.shape[-2], width),
        sum(map(_bytes_of, (query, key, value, *outputs))),
    )


def _collective(
    op: Any, kind: str, named: dict[str, Any], outputs: list[torch.Tensor]
) -> Operation:
    if "process_group" in named:
        group = dist.ProcessGroup.unbox(named["process_group"])
    elif isinstance(group := named["group_name"], str):
        group = dist.distributed_c10d._resolve_process_group(group)
    ranks = dist.get_process_group_ranks(group)
    whole = max(sum(map(_bytes_of, tensors_in(each))) for each in (*named.values(), outputs))
    # DDP, FSDP and pipelines send beside their work. A distributed tensor waits for its parts.
    waits = op.namespace != "c10d" or kind == "all-to-all"
    stride = ranks[1] - ranks[0] if len(ranks) > 1 else 1
    return Operation(kind, "awaited" if waits else "", "", (len(ranks), stride), whole)


def _movement(
    op: Any, name: str, kind: str, named: dict[str, Any], outputs: list[torch.Tensor]
) -> Operation:
    changed = [
        each.name for each in op._schema.arguments if getattr(each.alias_info, "is_write", 0)
    ]
    written = list(tensors_in([named.get(each) for each in changed])) or outputs
    unread = changed if name.endswith("copy") else ("out",)
    read = list(tensors_in([value for key, value in named.items() if key not in unread]))
    if kind == "filled":
        read = []
    elif kind == "gathered":
        kind, read = "streamed", written
    elif kind == "staged":  # It copies its first argument into a part of a larger buffer.
        kind, read = "streamed", list(tensors_in(next(iter(named.values()))))
        written = read
    elif kind == "scattered":  # Its last tensor holds the values.
        kind, read, written = "strided", read[-1:] * 2, read[-1:] if changed else written
    elif kind == "streamed" and len(written) == 1 and not _lie_alike(read, written[0]):
        kind = "strided"
    tensors = read + written
    if not tensors:
        return HOST
    if len({each.device.type for each in tensors if each.dim()}) > 1:
        return Operation("transfer", bytes=sum(map(_bytes_of, written)))
    widest = max(written or read, key=torch.Tensor.numel)
    return Operation(
        kind,
        op.name() if kind == "unknown" else "",
        format_of(widest.dtype),
        (max(len(written), 1),),
        sum(map(_bytes_of, tensors)),
    )


def _lie_alike(inputs: list[torch.Tensor], output: torch.Tensor) -> bool:
    """Only then can a kernel go through memory without working out each value's place."""
    return all(
        each.numel() <= 1
        or (
            (each.dtype, each.shape) == (output.dtype, output.shape)
            and (
                each.stride() == output.stride()
                or (each.is_contiguous() and output.is_contiguous())
            )
        )
        for each in inputs
    )


def as_rows(counts: Counter[Operation]) -> list[list[Any]]:
    return [[*operation, count] for operation, count in counts.items()]


class Recorder(TorchDispatchMode):
    """Counts the operations of one step on real tensors, or on those of the emulated GPU."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device.type
        self._forward: Counter[Operation] = Counter()
        self._backward: Counter[Operation] = Counter()
        self._since_backward: Counter[Operation] = Counter()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # A DTensor, which comes back as operations on its share.
        result = op(*args, **(kwargs or {}))
        is_here = any(each.device.type == self._device for each in tensors_in((args, result)))
        is_real = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is None
        work = describe(op, args, kwargs or {}, result) if is_here and is_real else HOST
        if work.kind == "product" and self._device == "cuda" and work.format == "fp32":
            is_short = work.variant == "convolution" and torch.backends.cudnn.allow_tf32
            if is_short or torch.backends.cuda.matmul.allow_tf32:
                work = work._replace(format="tf32")
        if torch._C._current_graph_task_id() < 0:
            self._since_backward[work] += 1
            return result
        if self._since_backward:
            self._forward += self._since_backward
            self._since_backward.clear()
        self._backward[work] += 1
        return result

    def phases(self) -> list[dict[str, Any]]:
        """What follows the last backward pass is the update."""
        counts = (self._forward, self._backward, self._since_backward)
        named = zip(("forward", "backward", "update"), counts, strict=True)
        return [{"phase": name, "operations": as_rows(each)} for name, each in named]
