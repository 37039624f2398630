"""`fully_shard`, and tensor, context, pipeline and expert parallelism, alone and joined."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.fsdp import (
    CPUOffloadPolicy,
    FSDPModule,
    MixedPrecisionPolicy,
    OffloadPolicy,
    fully_shard,
)
from torch.distributed.tensor import DTensor, Shard

from ..machine.emulator import is_emulated
from ..machine.precision import PRECISIONS
from ..models.blueprint import Notes
from ..protocol.errors import WorkerError, require_torch
from ..protocol.request import Layout, Trial
from ..training.optimizers import make_optimizer
from ..training.strategy import trained_weights
from .context import part_of, split_attention
from .experts import split_experts
from .gradients import ShardScaler, clip_across_ranks, local, shard_count
from .meshes import Meshes
from .pipeline import PipelineStep, note_schedule
from .stage import Stage
from .strategies import Ranks, RankStrategy
from .tensor import TensorPlan


class ShardedStrategy(RankStrategy):
    """While it is built, a device holds its shards and one whole block at most."""

    shards_weights = True

    def __init__(self, device: torch.device, layout: Layout, ranks: Ranks) -> None:
        super().__init__(device, layout, ranks)
        self._meshes = Meshes(device, layout)
        self._expert_weights: set[torch.Tensor] = set()
        self._tied: torch.Tensor | None = None  # The embeddings, at both ends of a pipeline.
        self._ends: dist.ProcessGroup | None = None
        if layout.pipeline:
            self.training_step = PipelineStep

    def distribute(self, model: torch.nn.Module, trial: Trial, notes: Notes) -> torch.nn.Module:
        self._check_torch(trial)
        model = super().distribute(model, trial, notes)
        layout, meshes = self.layout, self._meshes
        policy = self._precision_policy(model, trial, notes)
        plan = TensorPlan(model, meshes.tensor) if layout.tensor > 1 else None
        if layout.context:
            split_attention(model, meshes.context)
        experts = self._split_experts(model, notes) if layout.expert else set()
        if layout.pipeline:
            dtype = policy.param_dtype or PRECISIONS[trial.precision].weights
            model = self._cut(model, dtype, trial, notes)

        shard = self._sharder(trial, policy)
        for block in self.blocks_to_shard(model):
            if plan:
                plan.apply_within(block)
            for module in [each for each in block.modules() if each in experts]:
                experts.remove(module)
                if shard:
                    mesh = meshes.expert_data
                    placing = partial(_even_placement, mesh.shape[-1])
                    shard(module, mesh=mesh, shard_placement_fn=placing)
                self._expert_weights.update(module.parameters())
            if shard:
                shard(block, mesh=meshes.data)
        if layout.pipeline:
            self._connect(model)
        return model

    def make_optimizer(
        self, model: torch.nn.Module, trial: Trial, notes: Notes
    ) -> torch.optim.Optimizer:
        # One kernel can update only weights that lie on the same mesh.
        groups: dict[object, list[torch.Tensor]] = {}
        for weight in trained_weights(model):
            mesh = weight.device_mesh if isinstance(weight, DTensor) else None
            groups.setdefault(mesh, []).append(weight)
        if not groups:
            message = "a stage of the pipeline has no weights to train"
            raise WorkerError("unsupported", message, "give --lora-targets that every layer has")
        if trial.optimizer in ("adafactor", "adamw-8bit") and list(groups) != [None]:
            message = f"{trial.optimizer} cannot update {trial.parallel}'s sharded weights"
            raise WorkerError("unsupported", message, "use --optimizer adamw")
        return make_optimizer(trial.optimizer, model, list(groups.values()), notes)

    def make_scaler(self, *, enabled: bool) -> torch.amp.GradScaler:
        return ShardScaler(self.device.type, enabled=enabled)

    def micro_batch(
        self, model: torch.nn.Module, *, last: bool
    ) -> contextlib.AbstractContextManager[None]:
        # Shards are reduced after each micro-batch: waiting would keep whole gradients on every
        # rank. Copies can wait for the last.
        if isinstance(model, FSDPModule) and not self.layout.shard:
            model.set_requires_gradient_sync(last)
        elif self.layout.replicate:
            model.set_requires_all_reduce(last)
        return contextlib.nullcontext()

    def own_part(self, batch: Any) -> Any:
        return part_of(batch, self._meshes.context) if self.layout.context else batch

    @torch.no_grad()
    def finish_gradients(self) -> None:
        # An expert has summed the gradients of a whole group's tokens, and has to average them.
        gradients = [local(each.grad) for each in self._expert_weights if each.grad is not None]
        if gradients:
            torch._foreach_div_(gradients, self.layout.expert)
        if self._tied is not None:
            self._add_up_ends(local(self._tied.grad))

    @torch.no_grad()
    def clip_gradients(self, weights: list[torch.Tensor], limit: float) -> None:
        def copies(weight: torch.Tensor) -> int:
            parts = shard_count(weight) * (
                self.layout.expert if weight in self._expert_weights else 1
            )
            return self.layout.devices_per_stage // parts * (2 if weight is self._tied else 1)

        clip_across_ranks({each: copies(each) for each in weights}, limit, self.device)

    def _check_torch(self, trial: Trial) -> None:
        """The newest need comes first, so that one upgrade is enough."""
        layout, name = self.layout, f"--parallel {trial.parallel}"
        if layout.pipeline > trial.accumulate and not trial.infers:
            require_torch("2.11", f"{name} with an --accumulate below {layout.pipeline}")
        if self.device.type == "cpu":  # Fake tensors lie there too.
            # With gloo, 2.7 cannot average the gradients of copies, and its pipelines hang.
            copies = layout.replicate or (not layout.shard and (layout.context or layout.expert))
            oldest = "2.8" if (copies or layout.pipeline) and not trial.infers else "2.7"
            require_torch(oldest, f"{name}, in a prediction or on a CPU,")
        if layout.tensor > 1 or layout.pipeline:
            require_torch("2.7", name)

    def _split_experts(self, model: torch.nn.Module, notes: Notes) -> set[torch.nn.Module]:
        is_real = self._ranks.predicted_stage is None and not is_emulated()
        notes.warn(
            "layout-differs",
            "a trained router may spread tokens over the devices otherwise than this one"
            if is_real
            else "each expert is given an equal share of the tokens; "
            "a device whose experts get more needs more memory",
        )
        return set(split_experts(model, self._meshes.experts, has_values=is_real))

    def _cut(self, model: torch.nn.Module, dtype: torch.dtype, trial: Trial, notes: Notes) -> Stage:
        if trial.infers:
            raise WorkerError("unsupported", f"{trial.parallel} is for training", "use fsdp")
        index = self._ranks.predicted_stage or self._meshes.stages.rank()
        stage = Stage(model, index, self._meshes.stages, dtype)
        note_schedule(trial, notes)
        if getattr(model.config, "output_router_logits", False):
            notes.warn("layout-differs", "the routers' own loss covers only the last stage")
        return stage

    def _connect(self, stage: Stage) -> None:
        stage.connect()
        if not stage.has_tied_ends:
            return
        self._ends, self._tied = self._meshes.join_ends(), stage.tied_weight()
        if self._tied is not None:
            with torch.no_grad():  # A large model's two copies have been given different values.
                self._add_up_ends(local(self._tied).mul_(float(stage.is_first)))

    def _add_up_ends(self, values: torch.Tensor) -> None:
        on_device = values.to(self.device)  # They may be offloaded.
        dist.all_reduce(on_device, group=self._ends)
        if on_device is not values:
            values.copy_(on_device)

    def _sharder(self, trial: Trial, policy: MixedPrecisionPolicy) -> Callable[..., object] | None:
        """`fully_shard` with its options; None where ranks share no weights and no gradients."""
        layout = self.layout
        has_copies = layout.replicate or layout.context or layout.expert
        if not layout.shard and (trial.infers or not has_copies):
            return None
        options: dict[str, Any] = {"mp_policy": policy, "offload_policy": OffloadPolicy()}
        if trial.offload == "all":
            options["offload_policy"] = CPUOffloadPolicy(pin_memory=self.device.type == "cuda")
        if layout.pipeline:  # The schedule keeps gathered weights after a backward pass anyway.
            options["reshard_after_forward"] = False
        return partial(fully_shard, **options)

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


def _even_placement(shards: int, weight: torch.Tensor) -> Shard:
    """With fewer experts than shards, cutting between experts would leave some ranks nothing."""
    return Shard(1 if len(weight) % shards and weight.shape[1] % shards == 0 else 0)
