"""An all-to-all exchange of rows, whose backward pass sends the gradients the other way."""

from typing import Any

import torch
import torch.distributed as dist

Sizes = list[int] | None


def exchange(
    rows: torch.Tensor, group: dist.ProcessGroup, sent: Sizes = None, received: Sizes = None
) -> torch.Tensor:
    """`sent` and `received` count the rows for each rank. Without them all shares are equal."""
    return _Exchange.apply(rows, group, sent, received)


class _Exchange(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, rows: torch.Tensor, group: dist.ProcessGroup, sent: Sizes, received: Sizes
    ) -> torch.Tensor:
        context.way_back = (group, received, sent)
        count = len(rows) if received is None else sum(received)
        arrived = rows.new_empty((count, *rows.shape[1:]))
        dist.all_to_all_single(arrived, rows.contiguous(), received, sent, group)
        return arrived

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        return exchange(gradient, *context.way_back), None, None, None
