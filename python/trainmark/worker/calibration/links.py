"""Times an all-reduce within each node, between neighbouring devices, and between nodes."""

import statistics
import time

import torch
import torch.distributed as dist

from ..machine.device import synchronise
from ..protocol.channel import Message

_REPEATS = 5
_LARGEST_BYTES = {"cpu": 16 << 20, "cuda": 256 << 20}


def measure_links(device: torch.device, per_node: int) -> list[Message]:
    """Every rank calls it, and gets the timings of the groups that it leads."""
    largest = _LARGEST_BYTES[device.type]
    sizes = [largest >> shift for shift in (16, 12, 8, 4, 2, 0)]
    ranks = range(dist.get_world_size())
    nodes = [list(ranks[first : first + per_node]) for first in ranks[::per_node]]
    # The groups of a round share no device, so they are timed at once.
    rounds = [("link", nodes, sizes)] if per_node > 1 else []
    if per_node > 2:
        rounds += [
            ("pair", [[node[a], node[b]] for node in nodes], sizes[-1:]) for a, b in _ring(per_node)
        ]
    rounds += [("network", [nodes[a] + nodes[b]], sizes) for a, b in _ring(len(nodes))]
    timings = []
    for kind, groups, sent in rounds:
        group, _ = dist.new_subgroups_by_enumeration(groups)
        for members in (each for each in groups if dist.get_rank() in each):
            curve = [[size, _bus_bandwidth(size, device, group)] for size in sent]
            if dist.get_rank() == members[0]:
                timings.append({"kind": kind, "ranks": members, "curve": curve})
            dist.destroy_process_group(group)
    return timings


def _ring(count: int) -> list[tuple[int, int]]:
    """Pairs each member with the next. A member that is slow in both its pairs is the cause."""
    return [(each, (each + 1) % count) for each in range(count if count > 2 else count - 1)]


def _bus_bandwidth(size: int, device: torch.device, group: dist.ProcessGroup) -> float:
    values = torch.zeros(size // 4, device=device)
    seconds = []
    for _ in range(1 + _REPEATS):
        synchronise(device)
        start = time.perf_counter()
        dist.all_reduce(values, group=group)
        synchronise(device)
        seconds.append(time.perf_counter() - start)
    return 2 * size * (1 - 1 / group.size()) / statistics.median(seconds[1:])
