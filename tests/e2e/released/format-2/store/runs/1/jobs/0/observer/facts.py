"""What holds for a whole run: its ranks, device, models, optimizers and loader."""

from dataclasses import dataclass, field
from typing import Any

import torch

from .models import Model, precision_of


@dataclass
class Survey:
    """Filled during the first steps."""

    device: Any = None
    trained: list[Model] = field(default_factory=list)
    product_types: set[Any] = field(default_factory=set)
    unfused: str | None = None  # The name of an optimizer that could be fused.
    workers: int | None = None
    prefetched: int = 0  # Batches that the workers make ahead.
    syncs: list[str] = field(default_factory=list)

    def see_optimizer(self, optimizer: Any) -> None:
        kind = type(optimizer)
        if not kind.__module__.startswith("torch.optim.") or "fused" not in optimizer.defaults:
            return
        if not all(group.get("fused") for group in optimizer.param_groups):
            self.unfused = kind.__name__

    def see_loader(self, iterator: Any) -> None:
        self.workers = iterator._num_workers
        self.prefetched = iterator._num_workers * getattr(iterator, "_prefetch_factor", 0)

    def facts(self) -> dict[str, Any]:
        rank, ranks = place_among_ranks()
        gpu = torch.cuda.get_device_properties(self.device) if self.device.type == "cuda" else None
        sharing = [model.ranks_per_batch for model in self.trained if model.ranks_per_batch]
        whole = self.trained[0] if len(self.trained) == 1 else None
        return {
            "rank": rank,
            "ranks": ranks,
            "ranks_per_batch": max(sharing, default=None),
            "device": self.device.type,
            "gpu": gpu and gpu.name,
            "capacity": gpu and gpu.total_memory,
            "precision": precision_of(self.product_types),
            "parameters": whole and whole.parameters,
            "trainable": whole and whole.trainable,
            "unfused": self.unfused,
            "workers": self.workers,
            "prefetched": self.prefetched,
            "syncs": self.syncs,
            "torch": str(torch.__version__),
            "threads": torch.get_num_threads(),
        }


def place_among_ranks() -> tuple[int, int]:
    distributed = torch.distributed
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
