"""Tensor parallelism by the model's own plan, carried over to its LoRA adapters."""

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    ParallelStyle,
    RowwiseParallel,
    SequenceParallel,
    parallelize_module,
)

from ..models.blocks import weight_uses
from ..models.layout_facts import plan_pattern
from ..models.tensor_styles import STYLES, Split, can_follow
from ..protocol.errors import WorkerError


class TensorPlan:
    def __init__(self, model: torch.nn.Module, mesh: DeviceMesh) -> None:
        plan = getattr(model, "_tp_plan", None) or {}
        if not can_follow(plan):
            message = "the model has no tensor-parallel plan that PyTorch can apply"
            raise WorkerError("unsupported", message, "use --parallel fsdp")
        self._mesh = mesh
        self._pending: dict[torch.nn.Module, Split] = {}
        uses = weight_uses(model)
        modules = dict(model.named_modules())
        for pattern, style in plan.items():
            for name in filter(plan_pattern(pattern).search, modules):
                module = modules[name]
                # A head that is tied to the embeddings stays whole with them.
                is_tied = any(uses[weight] > 1 for weight in module.parameters())
                if (split := STYLES[style]) and not is_tied:
                    self._pending.update(dict.fromkeys(_parts(name, module, split, mesh), split))

    def apply_within(self, block: torch.nn.Module) -> None:
        """Splits those of the block's layers that are still whole."""
        for module in block.modules():
            if split := self._pending.pop(module, None):
                trained = [weight.requires_grad for weight in module.parameters()]
                # Every rank has the same values, so each keeps its share and nothing is sent.
                parallelize_module(module, self._mesh, _style(split), src_data_rank=None)
                for weight, is_trained in zip(module.parameters(), trained, strict=True):
                    weight.requires_grad_(is_trained)


def _parts(
    name: str, module: torch.nn.Module, split: Split, mesh: DeviceMesh
) -> list[torch.nn.Module]:
    """The layer, and the half of its adapter that has the dimension which is split."""
    if split == "heads":
        return [module]
    layer = getattr(module, "base_layer", module)
    if not isinstance(layer, torch.nn.Linear):
        message = f"the tensor-parallel plan splits {name}, which is not a linear layer"
        raise WorkerError("unsupported", message, "use --parallel fsdp")
    by_columns = split.startswith("columns")
    width = layer.out_features if by_columns else layer.in_features
    if width % mesh.size() and split != "columns-gathered":
        message = f"{name} is {width} wide, which cannot be split among {mesh.size()} devices"
        raise WorkerError("unsupported", message, "use --parallel fsdp")
    return [layer, *getattr(module, "lora_B" if by_columns else "lora_A", {}).values()]


def _style(split: Split) -> ParallelStyle:
    return {
        "columns": ColwiseParallel(),
        "columns-gathered": ColwiseParallel(output_layouts=Replicate()),
        "rows": RowwiseParallel(),
        "rows-of-whole": RowwiseParallel(input_layouts=Replicate()),
        # Which dimension is called split does not matter, as long as the norm is not over it.
        "heads": SequenceParallel(sequence_dim=0, use_local_output=True),
    }[split]
