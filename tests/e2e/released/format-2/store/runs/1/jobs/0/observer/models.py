"""What the modules of a script say of themselves."""

import inspect
import itertools
from dataclasses import dataclass
from typing import Any

import torch

_SHARING_DIMENSIONS = ("tp", "cp")  # The usual names of mesh dimensions that share one batch.
_DATA_PARALLEL = ("DistributedDataParallel", "FullyShardedDataParallel", "FSDPModule", "DeepSpeed")
# Heads that see one position a sample, and so add next to nothing.
_POOLED = {"pooler", "pre_classifier", "original_module"}
_PRECISIONS = {torch.bfloat16: "bf16", torch.float16: "fp16", torch.float32: "fp32"}


@dataclass(frozen=True)
class Arithmetic:
    """FLOPs of training a plain transformer, counted as `model` counts them."""

    per_token: int
    per_pair_of_tokens: int
    longest: float  # Beyond it attention has a window, which this does not count.

    def of(self, tokens: int, length: int) -> int | None:
        if length > self.longest:
            return None
        return tokens * (self.per_token + self.per_pair_of_tokens * length)


@dataclass(frozen=True)
class Model:
    arguments: tuple[str, ...]  # The names of its positional arguments.
    embeds: bool
    is_batch_first: bool
    parameters: int | None
    trainable: int | None
    arithmetic: Arithmetic | None
    # How many ranks work on one batch; None if nothing says how ranks share the work.
    ranks_per_batch: int | None


def describe(root: Any) -> Model:
    modules = list(root.modules())
    parameters = list(root.parameters())
    is_whole = not any(map(_is_flattened, modules))
    return Model(
        arguments=_arguments(root),
        embeds=any(isinstance(each, torch.nn.Embedding) for each in modules),
        is_batch_first=all(getattr(each, "batch_first", True) for each in modules),
        parameters=sum(map(_count, parameters)) if is_whole else None,
        trainable=sum(_count(each) for each in parameters if each.requires_grad)
        if is_whole
        else None,
        arithmetic=_arithmetic(root),
        ranks_per_batch=_ranks_per_batch(modules, parameters),
    )


def precision_of(kinds: set[Any]) -> str | None:
    """The narrowest of the types that products were made in."""
    name = next((name for kind, name in _PRECISIONS.items() if kind in kinds), None)
    if name == "fp32" and _uses_tf32():
        return "tf32"
    return name


def multiplies(module: Any) -> bool:
    weight = module._parameters.get("weight")
    return weight is not None and weight.dim() >= 2 and not isinstance(module, torch.nn.Embedding)


def _uses_tf32() -> bool:
    matmul = torch.backends.cuda.matmul
    # Once the newer setting is used, reading the older one raises an error.
    newer = getattr(matmul, "fp32_precision", None)
    return matmul.allow_tf32 if newer is None else newer == "tf32"


def _count(parameter: Any) -> int:
    if hasattr(parameter, "ds_numel"):  # ZeRO 3 keeps only a part here.
        return parameter.ds_numel
    if (packed := getattr(parameter, "quant_state", None)) is not None and packed.shape:
        return packed.shape.numel()
    return 0 if torch.nn.parameter.is_lazy(parameter) else parameter.numel()


def _is_flattened(module: Any) -> bool:
    """The older FSDP hides the whole weights, and shows this rank's slice of them."""
    return type(module).__name__ == "FullyShardedDataParallel"


def _arguments(module: Any) -> tuple[str, ...]:
    """Wrappers such as DDP's take any arguments, and pass them on to their only child."""
    while True:
        listed = inspect.signature(module.forward).parameters.values()
        plain = itertools.takewhile(lambda each: each.kind <= each.POSITIONAL_OR_KEYWORD, listed)
        inner = module._modules.get("module", module._modules.get("_orig_mod"))
        if (names := tuple(each.name for each in plain)) or inner is None:
            return names
        module = inner


def _ranks_per_batch(modules: list[Any], parameters: list[Any]) -> int | None:
    kinds = {kind.__name__ for each in set(map(type, modules)) for kind in each.__mro__}
    replicates = any(kind.startswith(_DATA_PARALLEL) for kind in kinds)
    sharing = 1
    for mesh in {each.device_mesh for each in parameters if hasattr(each, "device_mesh")}:
        sizes = dict(zip(mesh.mesh_dim_names or (), mesh.shape, strict=False))
        named = 1
        for name in _SHARING_DIMENSIONS:
            named *= sizes.get(name, 1)
        sharing = max(sharing, named if replicates else mesh.size())
    return sharing if replicates or sharing > 1 else None


def _setting(config: Any, *names: str) -> Any:
    return next((value for name in names if (value := getattr(config, name, None))), None)


def _arithmetic(root: Any) -> Arithmetic | None:
    configs = (vars(each).get("config") for each in root.modules())
    config = next((each for each in configs if _setting(each, "hidden_size", "n_embd")), None)
    heads = _setting(config, "num_attention_heads", "n_head")
    layers = _setting(config, "num_hidden_layers", "n_layer")
    kinds = set(_setting(config, "layer_types") or ())
    unusual = ("is_encoder_decoder", "num_experts_per_tok", "num_hidden_groups", "v_head_dim")
    if not heads or not layers or _setting(config, *unusual):
        return None
    if not kinds <= {"full_attention", "sliding_attention"}:
        return None
    per_token = 0
    for path, module in root.named_modules():
        if isinstance(module, torch.nn.modules.conv._ConvNd) or _is_flattened(module):
            return None
        sizes = _setting(module, "in_features", "nx"), _setting(module, "out_features", "nf")
        weight = module._parameters.get("weight")
        if weight is not None and all(sizes) and not _POOLED & set(path.split(".")):
            per_token += (6 if weight.requires_grad else 4) * sizes[0] * sizes[1]
    head = _setting(config, "head_dim") or _setting(config, "hidden_size", "n_embd") // heads
    window = _setting(config, "sliding_window", "attention_window")
    longest = window if isinstance(window, int) else 0 if window else float("inf")
    return Arithmetic(per_token, 12 * layers * heads * head, longest) if per_token else None
