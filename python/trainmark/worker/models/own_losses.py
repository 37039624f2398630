"""Losses for a class whose own is missing, or does not run as it is."""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .forms import tensor_leaves


def match_boxes_in_fp32(model: torch.nn.Module) -> None:
    """Widens the loss's inputs, as PyTorch has no 16-bit kernel for distances between boxes."""
    loss = model.loss_function

    def widened(*args: Any, **kwargs: Any) -> Any:
        def widen(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.float() if tensor.is_floating_point() else tensor

        args, kwargs = tree_map_only(torch.Tensor, widen, (args, kwargs))
        return loss(*args, **kwargs)

    model.loss_function = widened


def stand_in_loss(output: Any) -> torch.Tensor:
    """The sum of the mean squares of all outputs that have a gradient."""
    values = tensor_leaves(list(output.values()) if hasattr(output, "values") else output)
    trained = [each for each in values if each.requires_grad]
    if not trained:
        raise ValueError("none of its outputs has a gradient")
    # Scores that a model has masked are infinite.
    finite = (each.float().nan_to_num(torch.nan, 0, 0) for each in trained)
    return torch.stack([each.square().mean() for each in finite]).sum()
