"""Muon for the matrices within a model's blocks, and AdamW for all other weights."""

from collections.abc import Callable

import torch

from ..models.blocks import find_blocks
from ..models.blueprint import Notes
from ..models.weights import has_fused_experts
from ..protocol.errors import WorkerError

Groups = list[list[torch.Tensor]]


class JointOptimizer(torch.optim.Optimizer):
    """Several optimizers as one, for the loss scaler and for clipping."""

    def __init__(self, parts: list[torch.optim.Optimizer]) -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self.parts = parts
        for part in parts:
            part.state = self.state

    def step(self) -> None:
        for part in self.parts:
            part.step()


def make_muon(
    model: torch.nn.Module,
    groups: Groups,
    make_adamw: Callable[[Groups], torch.optim.Optimizer],
    learning_rate: float,
    notes: Notes,
) -> JointOptimizer:
    if not hasattr(torch.optim, "Muon"):
        message = f"PyTorch {torch.__version__} has no Muon"
        raise WorkerError("unsupported", message, "upgrade it to 2.9 or later")
    inner = {
        weight
        for block in find_blocks(model) or [model]
        for layer in block.modules()
        for weight in layer.parameters(recurse=False)
        if weight.dim() == 2 and not isinstance(layer, torch.nn.Embedding)
    }
    matrices = [each for group in groups for each in group if each in inner]
    if not matrices:
        message = "Muon updates matrices, and this model trains none"
        raise WorkerError("unsupported", message, "use --optimizer adamw")
    if has_fused_experts(model) and any(each.dim() == 3 for group in groups for each in group):
        notes.warn("recipe-differs", "Muon cannot take fused experts, so AdamW updates them")
    # Scaled like AdamW's, its updates can share that learning rate.
    options = {"lr": learning_rate, "weight_decay": 0.0, "adjust_lr_fn": "match_rms_adamw"}
    parts = [torch.optim.Muon(matrices, **options)]
    if others := [rest for group in groups if (rest := [w for w in group if w not in inner])]:
        parts.append(make_adamw(others))
    notes.settings["muon_matrices"] = str(len(matrices))
    return JointOptimizer(parts)
