"""Builds a model without its weights, and gives it them one at a time.

That is for models that never exist whole in their full type: quantised, sharded or traced ones.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

USUAL_DEVIATION = 0.02
_MOST_WRITTEN_ZEROS = 1 << 24


class _LazyZeros(TorchFunctionMode):
    """Llama 4 starts its experts from gigabytes of zeros, which need not be written."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.zeros and "out" not in kwargs:
            outline = func(*args, **kwargs | {"device": "meta"})
            if outline.numel() > _MOST_WRITTEN_ZEROS:
                zero = torch.zeros((), dtype=outline.dtype, device=kwargs.get("device"))
                return zero.expand(outline.shape)
        return func(*args, **kwargs)


@contextlib.contextmanager
def weightless() -> Iterator[None]:
    """Puts new parameters on `meta`. Buffers stay real, since their values matter."""

    def to_meta(_module: torch.nn.Module, _name: str, weight: torch.Tensor) -> torch.Tensor | None:
        if weight.is_meta:
            return None  # Tied to another, so it must stay the same object.
        return torch.nn.Parameter(weight.detach().to("meta"), weight.requires_grad)

    with torch.nn.modules.module.register_module_parameter_registration_hook(to_meta), _LazyZeros():
        yield


def random_like(name: str, weight: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Values of the size that transformers starts from."""
    values = torch.empty(weight.shape, dtype=weight.dtype, device=device)
    if weight.dim() >= 2:
        return values.normal_(std=USUAL_DEVIATION)
    return values.zero_() if "bias" in name else values.fill_(1)


def replace_meta_weights(
    model: torch.nn.Module, make: Callable[[str, torch.Tensor], torch.Tensor]
) -> None:
    """Gives each parameter on `meta` the values of `make(name, parameter)`. Ties are kept."""
    made: dict[torch.Tensor, torch.Tensor] = {}
    for module in model.modules():
        for name, weight in module._parameters.items():
            if weight is not None and weight.is_meta:
                if weight not in made:
                    made[weight] = torch.nn.Parameter(make(name, weight), weight.requires_grad)
                module._parameters[name] = made[weight]


def materialise(module: torch.nn.Module, device: torch.device) -> None:
    """Puts the module's tensors on the device; weights on `meta` get random values."""
    replace_meta_weights(module, lambda name, weight: random_like(name, weight, device))
    for part in module.modules():
        tensors = (*part.parameters(recurse=False), *part.buffers(recurse=False))
        # Shards are left alone, also those that are offloaded.
        if any(each.device != device and not hasattr(each, "device_mesh") for each in tensors):
            part._apply(lambda tensor: tensor.to(device), recurse=False)


def expert_weights(model: torch.nn.Module) -> list[tuple[torch.nn.Module, str]]:
    """The owner and name of each weight that holds a matrix for every expert."""
    return [
        (module, name)
        for path, module in model.named_modules()
        for name, weight in module.named_parameters(recurse=False)
        if "experts" in f"{path}.{name}" and weight.dim() == 3
    ]


def has_fused_experts(model: torch.nn.Module) -> bool:
    return bool(expert_weights(model))


def packed_count(module: torch.nn.Module) -> int:
    """The weights of a GPTQ layer, which keeps them in buffers."""
    return module.in_features * module.out_features if "qweight" in module._buffers else 0


def weight_count(weight: torch.Tensor) -> int:
    """The number of values, also where several are packed into a byte."""
    packed = getattr(weight, "quant_state", None)
    return weight.numel() if packed is None else packed.shape.numel()
