"""What all strategies of several ranks share, and the simplest of them, DDP."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from ..machine.emulator import is_emulated
from ..machine.linux import release_free_memory
from ..models.blocks import find_blocks
from ..models.blueprint import Notes
from ..protocol.channel import Channel, Message
from ..protocol.request import Layout, Trial
from ..training.step import Value
from ..training.strategy import Strategy, trained_weights
from .meshes import replica_of

_SOLO_ROUNDS = 3  # A straggler is slow in all of them; a passing disturbance is not.


@dataclass(frozen=True)
class Ranks:
    """How ranks talk outside a step."""

    group: dist.ProcessGroup | None = None  # On gloo, so that it takes nothing from a GPU.
    tell: Callable[[str], None] = lambda _: None  # Tells the supervisor `busy` or `idle`.
    # In a prediction rank 0 runs alone, on tensors without values, and stands for this stage.
    predicted_stage: int | None = None
    imitates_gpu: bool = False  # Its fake tensors lie on the CPU, and stand for a GPU's.


class RankStrategy(Strategy):
    """What all strategies of several ranks share. The default process group must exist."""

    def __init__(self, device: torch.device, layout: Layout, ranks: Ranks) -> None:
        super().__init__(device)
        self.layout = layout
        self.replicas = layout.replicas
        self.replica = replica_of(dist.get_rank(), layout)
        self._ranks = ranks
        if device.type == "cuda" and is_emulated():
            # Groups are then made anew and not split off, so the emulator is told their sizes.
            dist.group.WORLD.bound_device_id = None

    def distribute(self, model: torch.nn.Module, trial: Trial, notes: Notes) -> torch.nn.Module:
        notes.settings["backend"] = str(dist.get_backend())
        if self.device.type == "cpu":
            notes.settings["threads_per_rank"] = str(torch.get_num_threads())
            here = int(os.environ.get("LOCAL_WORLD_SIZE", trial.devices))
            if here > (cores := len(os.sched_getaffinity(0))):
                notes.warn("ranks-share-cores", f"{here} ranks take turns on {cores} CPU threads")
            if trial.offload != "off" and not self._ranks.imitates_gpu:
                text = (
                    "on a CPU everything is in the host's memory already, so --offload saves none"
                )
                notes.warn("layout-differs", text)
        if not self.shards_weights:
            self.materialise(model)
        return model

    def blocks_to_shard(self, model: torch.nn.Module) -> Iterator[torch.nn.Module]:
        """Yields each block and then the root, each whole on the device until it is sharded."""
        for block in [*find_blocks(model), model]:
            self.materialise(block)
            yield block
            release_free_memory()

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        self._ranks.tell("busy")
        yield
        self._ranks.tell("idle")

    def barrier(self) -> None:
        dist.barrier(self._ranks.group)

    def solo_seconds(self) -> float:
        # Ranks on a CPU take turns, or they would slow each other.
        turns = dist.get_world_size() if self.device.type == "cpu" else 1
        times = []
        for turn in range(_SOLO_ROUNDS * turns):
            self.barrier()
            if (turn - dist.get_rank()) % turns == 0:
                times.append(super().solo_seconds())
        return min(times)

    def gather(self, value: Value) -> list[Value]:
        values = [value] * dist.get_world_size()
        dist.all_gather_object(values, value, self._ranks.group)
        return values

    def ask(self, channel: Channel | None, event: str, fields: Message) -> Message:
        answer = [super().ask(channel, event, fields) if channel else {}]
        dist.broadcast_object_list(answer, 0, self._ranks.group)
        return answer[0]


class ReplicatedStrategy(RankStrategy):
    """`ddp`, set up as the transformers Trainer sets it up."""

    def distribute(self, model: torch.nn.Module, trial: Trial, notes: Notes) -> torch.nn.Module:
        model = super().distribute(model, trial, notes)
        if trial.infers:
            return model  # Replicas have nothing to share.
        self.hidden_bytes = sum(weight.nbytes for weight in trained_weights(model))  # Buckets.
        may_be_idle = not trial.checkpointing or _has_towers_or_sound(model)
        return DistributedDataParallel(model, find_unused_parameters=may_be_idle)

    def micro_batch(
        self, model: torch.nn.Module, *, last: bool
    ) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if last else model.no_sync()


def _has_towers_or_sound(model: torch.nn.Module) -> bool:
    """Such models have weights that a step may not reach, as wav2vec2's for masked frames."""
    hears = getattr(model, "main_input_name", "") in ("input_values", "input_features")
    return hears or bool(getattr(getattr(model, "config", None), "sub_configs", None))
