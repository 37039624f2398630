"""Gradients of which each rank holds only a part: their norm, and fp16 loss scaling."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor


def local(tensor: torch.Tensor) -> torch.Tensor:
    """This rank's part, which shares its memory."""
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def shard_count(weight: torch.Tensor) -> int:
    if not isinstance(weight, DTensor):
        return 1
    count = 1
    for size, placement in zip(weight.device_mesh.shape, weight.placements, strict=True):
        count *= 1 if placement.is_replicate() else size
    return count


def clip_across_ranks(
    copies: Mapping[torch.Tensor, int], limit: float, device: torch.device
) -> None:
    """Clips by the whole model's norm. `copies` counts the ranks that hold each weight's part."""
    gradients: dict[int, list[torch.Tensor]] = {}
    for weight, count in copies.items():
        if isinstance(weight.grad, DTensor) and weight.grad.placements != weight.placements:
            weight.grad = weight.grad.redistribute(placements=weight.placements)  # Not yet summed.
        gradients.setdefault(count, []).append(local(weight.grad))
    squares = torch.zeros((), device=device)
    for count, alike in gradients.items():
        squares += torch.nn.utils.get_total_norm(alike).to(device).float().square() / count
    dist.all_reduce(squares)
    factor = (limit / (squares.sqrt() + 1e-6)).clamp(max=1.0)
    for alike in gradients.values():
        torch._foreach_mul_(alike, factor.to(alike[0].device))


class ShardScaler(torch.amp.GradScaler):
    """Each rank checks its own shards, and all skip an update that overflowed on any."""

    def _unscale_grads_(self, optimizer: Any, *rest: Any) -> dict[torch.device, torch.Tensor]:
        shards = []
        for weight in (each for group in optimizer.param_groups for each in group["params"]):
            if weight.grad is not None:
                shards.append(local(weight.grad).detach())
                shards[-1].grad = local(weight.grad)
        found = super()._unscale_grads_(SimpleNamespace(param_groups=[{"params": shards}]), *rest)
        for overflowed in found.values():
            dist.all_reduce(overflowed, dist.ReduceOp.MAX)
        return found
