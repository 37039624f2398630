"""Which strategy carries out a layout."""

import torch

from ..protocol.request import Layout
from .deepspeed import ZeroStrategy
from .sharded import ShardedStrategy
from .strategies import Ranks, RankStrategy, ReplicatedStrategy


def rank_strategy(device: torch.device, layout: Layout, ranks: Ranks) -> RankStrategy:
    if layout.zero_stage:
        return ZeroStrategy(device, layout, ranks)
    return (ReplicatedStrategy if layout.is_plain_ddp else ShardedStrategy)(device, layout, ranks)
