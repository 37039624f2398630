"""Stacks of like layers: finds them, shortens them, and tells which layer is running."""

import bisect
import copy
import dataclasses
import itertools
from functools import partial
from typing import Any

import torch

from ..models.blueprint import Blueprint
from ..models.config import DECODER_DEPTHS, has_one_text_stack, setting, shape_of, text_config
from ..models.load import TransformersModel
from .ledger import Place

# The leading layers and the last differ from the rest, so a short stack needs one between them.
_FEWEST_AFTER_LEAD = 2
_IRREGULAR = ("is_heterogeneous", "num_kv_shared_layers")


@dataclasses.dataclass(frozen=True)
class ShortStacks:
    """Two depths, a whole period of the layers' pattern apart, from which the rest follows."""

    depths: tuple[int, int]
    lead: int  # The layers before the pattern: T5's first, or dense ones ahead of the experts'.


def layer_count(blueprint: Blueprint) -> int | None:
    """None for a model that cannot be built shorter."""
    return shape_of(blueprint.config).layers if isinstance(blueprint, TransformersModel) else None


def find_stacks(model: torch.nn.Module, layers: int | None) -> dict[str, torch.nn.ModuleList]:
    """The outermost lists of modules that have this length, by name."""
    stacks: dict[str, torch.nn.ModuleList] = {}
    for name, module in model.named_modules():
        is_stack = isinstance(module, torch.nn.ModuleList) and len(module) == layers
        if is_stack and not name.startswith(tuple(outer + "." for outer in stacks)):
            stacks[name] = module
    return stacks


def short_stacks(blueprint: Blueprint, model: torch.nn.Module) -> ShortStacks | None:
    """The two smallest depths that stand for the model; None if it must be traced whole."""
    layers = layer_count(blueprint)
    stacks = find_stacks(model, layers)
    if not isinstance(blueprint, TransformersModel) or layers is None or not stacks:
        return None
    config = text_config(blueprint.config)
    # A tower may feed some layers only, or be taken for a stack; and layers may share their keys.
    if not blueprint.task.is_counted or any(setting(config, name) for name in _IRREGULAR):
        return None
    if not has_one_text_stack(blueprint.config):
        return None
    if any(getattr(config, name, None) not in (None, layers) for name in DECODER_DEPTHS):
        return None
    settings = _per_layer_settings(config, layers).values()
    kinds = [
        ([_signature(stack[index]) for stack in stacks.values()], [s[index] for s in settings])
        for index in range(layers)
    ]
    found = []
    for lead, period in itertools.product(range(1, layers // 2), repeat=2):
        fewest = lead + _FEWEST_AFTER_LEAD + period - 1
        depth = fewest + (layers - fewest) % period
        if depth + period < layers and kinds[lead + period :] == kinds[lead:-period]:
            found.append(ShortStacks((depth, depth + period), lead))
    shortest = min(found, key=lambda each: each.depths[1], default=None)
    return shortest if shortest and _builds_alike(blueprint, shortest.depths) else None


def _builds_alike(blueprint: TransformersModel, depths: tuple[int, int]) -> bool:
    """Whether each short model is the whole one without its last layers, and no different."""

    def shapes(each: TransformersModel) -> dict[str, torch.Size]:
        return {name: weight.shape for name, weight in each.outline().named_parameters()}

    whole = shapes(blueprint)
    try:
        shorts = [shapes(shortened(blueprint, depth)) for depth in depths]
    except Exception:  # The config allows no such depth.
        return False
    return all(short.items() <= whole.items() for short in shorts)


def shortened(blueprint: Blueprint, depth: int) -> TransformersModel:
    assert isinstance(blueprint, TransformersModel)
    config = copy.deepcopy(blueprint.config)
    text = text_config(config)
    for name, values in _per_layer_settings(text, text.num_hidden_layers).items():
        setattr(text, name, values[:depth])
    for name in ("num_hidden_layers", *DECODER_DEPTHS):
        if getattr(text, name, None) is not None:
            setattr(text, name, depth)
    return dataclasses.replace(blueprint, config=config)


def _per_layer_settings(config: Any, layers: int) -> dict[str, list[Any]]:
    settings = vars(config).items()
    return {name: v for name, v in settings if isinstance(v, list) and len(v) == layers}


def _signature(layer: torch.nn.Module) -> object:
    weights = [(name, each.shape, each.requires_grad) for name, each in layer.named_parameters()]
    return weights, getattr(layer, "gradient_checkpointing", False)


class Locator:
    """Tells in which phase and layer the current operation runs.

    A backward operation is placed by the number of its autograd node, so the graph is not changed.
    """

    def __init__(self, stacks: dict[str, torch.nn.ModuleList]) -> None:
        self._place = Place("forward")
        self._first_nodes: list[int] = []
        self._forward: list[Place] = []
        for number, stack in enumerate(stacks.values()):
            for index, layer in enumerate(stack):
                entered = partial(self._enter, f"stack {number}", index)
                layer.register_forward_pre_hook(entered, prepend=True)
            stack[-1].register_forward_hook(partial(self._enter, f"after stack {number}", None))

    def begin(self, phase: str, micro_batch: int = 0) -> None:
        self._place = Place(phase, micro_batch)
        if phase == "forward":
            self._first_nodes, self._forward = [], []
            self._enter("", None)
        elif phase == "backward":
            self._place = dataclasses.replace(self._forward[-1], phase=phase)
            self._first_nodes.append(torch.autograd._get_sequence_nr())

    def __call__(self) -> Place:
        if self._place.phase == "backward" and (node := torch._C._current_autograd_node()):
            index = bisect.bisect_right(self._first_nodes, node._sequence_nr()) - 1
            if 0 <= index < len(self._forward):  # Else it stores a gradient, where we last were.
                self._place = dataclasses.replace(self._forward[index], phase="backward")
        return self._place

    def _enter(self, part: str, layer: int | None, *_: object) -> None:
        if self._place.phase == "forward":  # Not when checkpointing computes it again.
            self._place = dataclasses.replace(self._place, part=part, layer=layer)
            self._first_nodes.append(torch.autograd._get_sequence_nr())
            self._forward.append(self._place)
