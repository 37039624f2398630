"""The repeated parts of a model: what is sharded, gathered and checkpointed as a unit."""

from collections import Counter
from collections.abc import Iterator

import torch

_LISTS = (torch.nn.ModuleList, torch.nn.Sequential)


def find_blocks(model: torch.nn.Module) -> list[torch.nn.Module]:
    """The members of the outermost lists that have parts and weights, and share no weight."""
    uses = weight_uses(model)

    def within(parent: torch.nn.Module) -> Iterator[torch.nn.Module]:
        for child in parent.children():
            can_be_called = not isinstance(child, torch.nn.ModuleList | torch.nn.ModuleDict)
            if isinstance(parent, _LISTS) and can_be_called and list(child.children()):
                own = weight_uses(child)
                if own and all(uses[weight] == count for weight, count in own.items()):
                    yield child
            else:
                yield from within(child)

    return list(within(model))


def weight_uses(module: torch.nn.Module) -> Counter[torch.Tensor]:
    """In how many places each weight stands. A tied one stands in several."""
    return Counter(weight for _, weight in module.named_parameters(remove_duplicate=False))
