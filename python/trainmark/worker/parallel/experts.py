"""Expert parallelism: each rank keeps some of the experts, and tokens travel to them and back."""

from collections.abc import Callable

import torch
import torch.distributed as dist

from ..models.layout_facts import expert_modules
from ..protocol.errors import WorkerError
from .exchange import exchange


def split_experts(
    model: torch.nn.Module, group: dist.ProcessGroup, *, has_values: bool
) -> list[torch.nn.Module]:
    """Leaves this rank's experts in each layer, and returns their modules.

    Where tensors have no values, the router's choice is unknown, and experts get equal shares.
    """
    found = expert_modules(model)
    if not found:
        message = "the model has no experts that can be split"
        raise WorkerError("unsupported", message, "use --parallel fsdp")
    for name, module in found.items():
        if hasattr(module, "base_layer"):
            message = f"{name} has LoRA adapters, which expert parallelism cannot split"
            raise WorkerError("unsupported", message, "give --lora-targets q_proj,v_proj")
        total = module.num_experts
        weights = list(module.named_parameters())
        if total % group.size() or any("." in key or len(each) != total for key, each in weights):
            message = f"the {total} experts of {name} cannot be split among {group.size()} devices"
            raise WorkerError("unsupported", message, "use --parallel fsdp")
        for key, weight in weights:
            own = weight.detach().chunk(group.size())[group.rank()].clone()
            setattr(module, key, torch.nn.Parameter(own, weight.requires_grad))
        module.num_experts = total // group.size()
        module.forward = _Dispatch(module.forward, total, group, has_values)
    return list(found.values())


class _Dispatch:
    """Takes the place of the experts' `forward`, which it calls on the tokens that arrive."""

    def __init__(
        self,
        run_experts: Callable[..., torch.Tensor],
        total: int,
        group: dist.ProcessGroup,
        has_values: bool,
    ) -> None:
        self._run_experts = run_experts
        self._total = total
        self._group = group
        self._has_values = has_values

    def __call__(
        self, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
    ) -> torch.Tensor:
        chosen = top_k_index.flatten()
        order = chosen.argsort()
        arriving, sent, received = self._count(chosen)
        rows = exchange(hidden_states[order // top_k_index.shape[-1]], self._group, sent, received)
        rows = exchange(self._run_own(rows, arriving), self._group, received, sent)
        rows = rows[order.argsort()].view(*top_k_weights.shape, -1)
        return (rows * top_k_weights.unsqueeze(-1).to(rows.dtype)).sum(1).to(hidden_states.dtype)

    def _count(self, chosen: torch.Tensor) -> tuple[torch.Tensor, list[int], list[int]]:
        """The rows that arrive from each rank for each expert, and those to and from each rank."""
        ranks = self._group.size()
        if self._has_values:
            leaving = chosen.new_zeros(self._total).scatter_add_(0, chosen, torch.ones_like(chosen))
            arriving = exchange(leaving, self._group)
            sent, received = torch.stack([leaving, arriving]).view(2, ranks, -1).sum(2).tolist()
            return arriving, sent, received
        counts = [len(range(expert, len(chosen), self._total)) for expert in range(self._total)]
        own = self._total // ranks
        sizes = [sum(counts[start : start + own]) for start in range(0, self._total, own)]
        return torch.tensor(counts, device=chosen.device), sizes, sizes

    def _run_own(self, rows: torch.Tensor, arriving: torch.Tensor) -> torch.Tensor:
        count = len(rows)
        experts = torch.arange(self._total, device=rows.device) % (
            self._total // self._group.size()
        )
        experts = experts.repeat_interleave(arriving, output_size=count).unsqueeze(1)
        if count == 0:  # The other ranks still wait for this one's backward pass.
            rows, experts = rows.sum(0, keepdim=True), experts.new_zeros(1, 1)
        results = self._run_experts(rows, experts, rows.new_ones(len(rows), 1))
        return results if count else results[:0]
