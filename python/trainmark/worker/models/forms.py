"""One sample's image or clip, in the form that a processor would hand it to a model."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

Batch = dict[str, Any]


def tensor_leaves(tree: Any) -> list[torch.Tensor]:
    """All tensors in a batch or a model's output, however its containers are nested."""
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@dataclass(frozen=True)
class Noise:
    """Random values of this shape. Samples are joined along one of its dimensions."""

    shape: tuple[int, ...]
    joined: int = 0
    blank: int = 0  # Columns at the start that hold positions, and so are 0.


def noise(*shape: int) -> Noise:
    return Noise(shape)


@dataclass(frozen=True)
class Ones:
    """A mask that hides nothing."""

    shape: tuple[int, ...]
    dtype: torch.dtype = torch.long


# By the name of the model's argument. A list holds whole numbers, such as sizes or positions.
Form = dict[str, Noise | Ones | list[Any]]


def batch_of(form: Form, size: int, dtype: torch.dtype, device: torch.device) -> Batch:
    """Whole numbers are copied from the host, since the emulated GPU remembers only those."""
    batch = {}
    for name, part in form.items():
        if isinstance(part, list):
            batch[name] = torch.tensor(part * size, device="cpu").to(device)
            continue
        shape = list(part.shape)
        shape[part.joined if isinstance(part, Noise) else 0] *= size
        if isinstance(part, Ones):
            batch[name] = torch.ones(shape, dtype=part.dtype, device="cpu").to(device)
        else:
            batch[name] = torch.randn(shape, dtype=dtype, device=device)
            if part.blank:
                batch[name][..., : part.blank] = 0
    return batch


def shapes_in(form: Form) -> str:
    """For people: "pixel_values 3x224x224"."""
    return ", ".join(
        f"{name} {'x'.join(map(str, part.shape[part.shape[0] == 1 :]))}"
        for name, part in form.items()
        if isinstance(part, Noise)
    )
