"""Which ranks work together in each kind of parallelism.

Ranks are numbered by stage, copy, shard, context, expert and tensor, and the last changes fastest.
So the parts that send the most lie on neighbouring devices.
"""

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from ..protocol.request import Layout


def replica_of(rank: int, layout: Layout) -> int:
    within_stage = rank % layout.devices_per_stage
    rest, expert = divmod(within_stage // (layout.tensor or 1), layout.expert or 1)
    return rest // (layout.context or 1) * (layout.expert or 1) + expert


class Meshes:
    """Every rank must make this at the same point, since it makes process groups.

    The ranks of a context or expert group see different tokens, so they average the gradients of
    the weights that they share, as replicas do. Under `fsdp` they shard those weights too.
    """

    def __init__(self, device: torch.device, layout: Layout) -> None:
        self._layout = layout
        self._kind = device.type
        context, expert, tensor = (n or 1 for n in (layout.context, layout.expert, layout.tensor))
        self._dense = self._mesh(context * expert, tensor=tensor)
        if layout.expert:
            self._sparse = self._mesh(context, expert=expert, tensor=tensor)
        if layout.context:
            outer = layout.devices // (context * expert * tensor)
            self._sequences = self._named(outer=outer, context=context, inner=expert * tensor)

    @property
    def data(self) -> DeviceMesh:
        """The mesh over which `fully_shard` shards and replicates."""
        return self._data_of(self._dense)

    @property
    def expert_data(self) -> DeviceMesh:
        """That mesh for experts: the ranks that hold the same ones."""
        return self._data_of(self._sparse)

    @property
    def tensor(self) -> DeviceMesh:
        return self._dense["tensor"]

    @property
    def stages(self) -> dist.ProcessGroup:
        return self._dense.get_group("stage")

    @property
    def context(self) -> dist.ProcessGroup:
        return self._sequences.get_group("context")

    @property
    def experts(self) -> dist.ProcessGroup:
        return self._sparse.get_group("expert")

    def join_ends(self) -> dist.ProcessGroup | None:
        """A new group of the first and the last stage of this rank's pipeline; None between."""
        width, count = self._layout.devices_per_stage, self._layout.devices
        pairs = [[first, count - width + first] for first in range(width)]
        return dist.new_subgroups_by_enumeration(pairs)[0]

    def _mesh(self, joining: int, **inner: int) -> DeviceMesh:
        layout = self._layout
        # DDP cannot take split weights, so `fully_shard` with one shard stands in for it.
        copies = (layout.replicate or 1) * (1 if layout.shard else joining)
        shards = layout.shard * joining or 1
        # A dimension of 1 would still make a group for each rank, which takes seconds for hundreds.
        stages = {"stage": layout.pipeline} if layout.pipeline else {}
        return self._named(**stages, copy=copies, shard=shards, **inner)

    def _named(self, **sizes: int) -> DeviceMesh:
        return init_device_mesh(self._kind, tuple(sizes.values()), mesh_dim_names=tuple(sizes))

    def _data_of(self, mesh: DeviceMesh) -> DeviceMesh:
        has_copies = self._layout.replicate or not self._layout.shard
        return mesh["copy", "shard"] if has_copies else mesh["shard"]
