"""`zero1` to `zero3`, by DeepSpeed's engine."""

import os
from types import ModuleType
from typing import Any

import torch

from ..machine.precision import PRECISIONS
from ..models.blueprint import Blueprint, Notes
from ..protocol.errors import WorkerError, explain, one_line, require
from ..protocol.request import Layout, Trial
from ..training.step import Step, TrainingStep
from .strategies import Ranks, RankStrategy


def import_deepspeed(device: str) -> ModuleType:
    require("deepspeed", "a zero layout")
    os.environ.setdefault("DS_ACCELERATOR", device)
    try:
        import deepspeed
    except Exception as error:
        raise _cannot_run(error) from error
    # On a CPU it would compile this for minutes, for an all-reduce that only inference uses.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    return deepspeed


def _cannot_run(error: Exception) -> WorkerError:
    if (known := explain(error)).kind == "out-of-memory":
        return known
    message = f"DeepSpeed cannot run here: {one_line(error)}"
    return WorkerError("unsupported", message, "`ds_report` may tell why; or use --parallel fsdp")


class ZeroStrategy(RankStrategy):
    replaces_tensors = True

    def __init__(self, device: torch.device, layout: Layout, ranks: Ranks) -> None:
        super().__init__(device, layout, ranks)
        self._deepspeed = import_deepspeed(device.type)
        self.shards_weights = self.layout.zero_stage == 3

    def distribute(self, model: torch.nn.Module, trial: Trial, notes: Notes) -> torch.nn.Module:
        model = super().distribute(model, trial, notes)
        self._deepspeed.init_distributed(torch.distributed.get_backend(), verbose=False)
        if self.shards_weights:
            for block in self.blocks_to_shard(model):
                self._deepspeed.zero.Init(block, config_dict_or_path=self._config(model, trial))
        return model

    def make_step(
        self, blueprint: Blueprint, trial: Trial, model: torch.nn.Module, notes: Notes
    ) -> Step:
        optimizer = self.make_optimizer(model, trial, notes)
        try:
            engine, *_ = self._deepspeed.initialize(
                model=model, optimizer=optimizer, config=self._config(model, trial)
            )
        except Exception as error:
            raise _cannot_run(error) from error
        if PRECISIONS[trial.precision].weights != torch.float32:
            notes.warn(
                "deepspeed-differs",
                "DeepSpeed keeps fp32 copies of trained weights, "
                f"so {trial.precision} runs as its mixed precision",
            )
        return _EngineStep(blueprint, trial, self, engine, optimizer)

    def _config(self, model: torch.nn.Module, trial: Trial) -> dict[str, Any]:
        computed = PRECISIONS[trial.precision].computed
        # Buckets as the transformers Trainer sizes them. DeepSpeed's own are 2 GB for any model.
        width = getattr(getattr(model, "config", None), "hidden_size", None) or 1024
        host = {"device": "cpu", "pin_memory": self.device.type == "cuda"}
        offloaded = {
            "off": {},
            "optimizer": {"offload_optimizer": host},
            "all": {"offload_optimizer": host, "offload_param": host},
        }[trial.offload]
        return {
            "train_micro_batch_size_per_gpu": trial.batch,
            "gradient_accumulation_steps": trial.accumulate,
            "gradient_clipping": trial.clip or 0.0,
            "bf16": {"enabled": computed == torch.bfloat16},
            "fp16": {"enabled": computed == torch.float16},
            "zero_allow_untested_optimizer": True,
            "zero_force_ds_cpu_optimizer": False,  # Its own would have to be compiled.
            "zero_optimization": {
                **offloaded,
                "stage": self.layout.zero_stage,
                "reduce_bucket_size": width * width,
                "stage3_prefetch_bucket_size": int(0.9 * width * width),
                "stage3_param_persistence_threshold": 10 * width,
            },
        }


class _EngineStep(TrainingStep):
    """The engine casts, scales, accumulates and updates by itself."""

    @property
    def input_dtype(self) -> torch.dtype:
        return self.precision.computed

    def run(self, inputs: list[Any]) -> list[torch.Tensor]:
        losses = []
        for batch in inputs:
            loss = self.blueprint.loss(self.model, batch)
            self.model.backward(loss)
            self.model.step()
            losses.append(loss.detach())
        return losses

    def facts(self, start: float) -> dict[str, Any]:
        return {"updated": self.model.was_step_applied()}
