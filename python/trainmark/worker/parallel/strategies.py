"""PyTorch's own strategies: DDP, `fully_shard`, tensor parallelism and their mixes."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

from ..machine.emulator import is_emulated
from ..machine.linux import release_free_memory
from ..machine.precision import PRECISIONS
from ..models.blocks import find_blocks
from ..models.blueprint import Notes
from ..protocol.channel import Channel, Message
from ..protocol.errors import WorkerError
from ..protocol.request import Layout, Trial
from ..training.optimizers import make_optimizer
from ..training.step import Value
from ..training.strategy import Strategy, trained_weights
from .scaler import ShardScaler
from .tensor import TensorPlan

_SOLO_ROUNDS = 3  # A straggler is slow in all of them; a passing disturbance is not.


@dataclass(frozen=True)
class Ranks:
    """How ranks talk outside a step."""

    group: dist.ProcessGroup | None = None  # On gloo, so that it takes nothing from a GPU.
    tell: Callable[[str], None] = lambda _: None  # Tells the supervisor `busy` or `idle`.


class RankStrategy(Strategy):
    """What all strategies of several ranks share. The default process group must exist."""

    def __init__(self, device: torch.device, layout: Layout, ranks: Ranks) -> None:
        super().__init__(device)
        self.layout = layout
        self.replicas = layout.replicas
        self.replica = dist.get_rank() // (layout.tensor or 1)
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
        if not self.shards_weights:
            self.materialise(model)
        return model

    def blocks_to_shard(self, model: torch.nn.Module) -> Iterator[torch.nn.Module]:
        """Each block and last the root, whole on the device for as long as it takes to shard it."""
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
        return DistributedDataParallel(model, find_unused_parameters=not trial.checkpointing)

    def micro_batch(
        self, model: torch.nn.Module, *, last: bool
    ) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if last else model.no_sync()


class ShardedStrategy(RankStrategy):
    """`fsdp`, `tpN` and their mixes. A device holds its shards and one whole block at most."""

    shards_weights = True

    def distribute(self, model: torch.nn.Module, trial: Trial, notes: Notes) -> torch.nn.Module:
        model = super().distribute(model, trial, notes)
        layout = self.layout
        # DDP cannot take tensor-parallel weights, so there `fully_shard` with one shard stands in.
        shape = (layout.replicate or 1, layout.shard or 1, layout.tensor or 1)
        mesh = init_device_mesh(self.device.type, shape, mesh_dim_names=("copy", "shard", "tensor"))
        data_mesh = mesh["copy", "shard"] if layout.replicate else mesh["shard"]
        plan = TensorPlan(model, mesh["tensor"]) if layout.tensor > 1 else None
        policy = self._precision_policy(model, trial, notes)
        for block in self.blocks_to_shard(model):
            if plan:
                plan.apply_within(block)
            if layout.shard or (layout.replicate and not trial.infers):
                fully_shard(block, mesh=data_mesh, mp_policy=policy)
        return model

    def make_optimizer(
        self, model: torch.nn.Module, trial: Trial, notes: Notes
    ) -> torch.optim.Optimizer:
        if trial.optimizer in ("adafactor", "adamw-8bit"):
            message = f"{trial.optimizer} cannot update {trial.parallel}'s sharded weights"
            raise WorkerError("unsupported", message, "use --optimizer adamw")
        # One kernel can update only weights that lie on the same mesh.
        groups: dict[object, list[torch.Tensor]] = {}
        for weight in trained_weights(model):
            mesh = weight.device_mesh if isinstance(weight, DTensor) else None
            groups.setdefault(mesh, []).append(weight)
        return make_optimizer(trial.optimizer, model, list(groups.values()), notes)

    def make_scaler(self, *, enabled: bool) -> torch.amp.GradScaler:
        return ShardScaler(self.device.type, enabled=enabled)

    def micro_batch(
        self, model: torch.nn.Module, *, last: bool
    ) -> contextlib.AbstractContextManager[None]:
        # `fsdp` reduces after each micro-batch: waiting would keep whole gradients on every rank.
        if self.layout.replicate and not self.layout.shard:
            model.set_requires_gradient_sync(last)
        return contextlib.nullcontext()

    def _precision_policy(
        self, model: torch.nn.Module, trial: Trial, notes: Notes
    ) -> MixedPrecisionPolicy:
        """Under mixed precision `fsdp` gathers weights in 16 bits, which batch norm cannot take."""
        low = PRECISIONS[trial.precision].autocast
        has_statistics = any(hasattr(module, "running_mean") for module in model.modules())
        if low is None or not self.layout.shard or has_statistics:
            return MixedPrecisionPolicy()
        notes.settings["gathered_as"] = str(low).removeprefix("torch.")
        return MixedPrecisionPolicy(low, torch.float32, cast_forward_inputs=False)


def torch_strategy(device: torch.device, layout: Layout, ranks: Ranks) -> RankStrategy:
    return (ReplicatedStrategy if layout.is_plain_ddp else ShardedStrategy)(device, layout, ranks)
