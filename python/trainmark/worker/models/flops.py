"""Counts the multiplications of one sample from a transformer's modules, without running it."""

import math

import torch
from transformers import PretrainedConfig

from .blueprint import Flops
from .config import DECODER_DEPTHS, first_count, has_one_text_stack, shape_of, text_config
from .images import image_sides
from .tasks import Task
from .weights import packed_count, weight_count

# Heads that see one position a sample.
_POOLED = {"pooler", "pre_classifier", "classifier", "classification_head"}
_TEXT_HEADS = ("lm_head", "score", "qa_outputs")
# Settings of models whose layers are shared, pooled or windowed in ways not counted here.
_UNCOUNTED = ("num_hidden_groups", "block_sizes", "attention_window", "depths", "attn_layer_period")


def count_flops(
    model: torch.nn.Module, config: PretrainedConfig, task: Task, seq: int | None
) -> Flops | None:
    """None where the count would be a guess, as for convolutional and state-space models."""
    if not task.is_counted or not _is_transformer(model, config):
        return None
    running = _running_modules(model, config) if task.has_tokens else set(model.modules())
    config = text_config(config)
    positions = seq if task.has_tokens else _image_positions(config)
    if not running or positions is None or any(hasattr(config, name) for name in _UNCOUNTED):
        return None
    attention = _attention(config, positions)
    active = _active_share(config)
    pools = task.name in ("sequence-classification", "image-classification")
    sums = {True: 0.0, False: 0.0}
    for path, module in model.named_modules():
        if module not in running:
            continue
        parts = set(path.split("."))
        if isinstance(module, torch.nn.Embedding) or "original_module" in parts:
            continue  # The latter is peft's unused copy of a head that it trains.
        seen: float = positions
        if "experts" in parts:
            if active is None:
                return None
            seen *= active
        elif pools and parts & _POOLED:
            seen = 1
        elif isinstance(module, torch.nn.Conv2d):
            seen -= 1  # The class token is no patch.
        sums[False] += packed_count(module) * seen
        for name, weight in module.named_parameters(recurse=False):
            is_matrix = name == "weight" or ("experts" in parts and "bias" not in name)
            if is_matrix and weight.dim() >= 2:
                sums[weight.requires_grad] += weight_count(weight) * seen
    return None if attention is None else Flops(round(sums[True]), round(sums[False]), attention)


def _is_transformer(model: torch.nn.Module, config: PretrainedConfig) -> bool:
    """Whether it is one stack of like attention layers. A Conv1d marks a state-space layer."""
    if not has_one_text_stack(config) or getattr(text_config(config), "is_heterogeneous", False):
        return False
    kinds = {type(module) for module in model.modules()}
    attends = any("Attention" in kind.__name__ for kind in kinds)
    return attends and not any(issubclass(kind, torch.nn.Conv1d) for kind in kinds)


def _running_modules(model: torch.nn.Module, config: PretrainedConfig) -> set[torch.nn.Module]:
    """The modules that text passes through, so no vision or audio tower. Empty if unclear."""
    text = text_config(config)
    if text is config:
        return set(model.modules())
    named = list(model.named_modules())
    language = [each for _, each in named if type(getattr(each, "config", None)) is type(text)]
    heads = [each for path, each in named if path.split(".")[-1] in _TEXT_HEADS]
    return {part for each in language + heads for part in each.modules()} if language else set()


def _image_positions(config: PretrainedConfig) -> int | None:
    patch = first_count(config, "patch_size")
    return (
        None if patch is None else math.prod(side // patch for side in image_sides(config, 224)) + 1
    )


def _active_share(config: PretrainedConfig) -> float | None:
    chosen = first_count(config, "num_experts_per_tok")
    experts = first_count(config, "num_local_experts", "num_experts", "n_routed_experts")
    return chosen / experts if chosen and experts else None


def _attention(config: PretrainedConfig, positions: int) -> int | None:
    shape = shape_of(config)
    width = first_count(config, "hidden_size")
    if shape.heads is None or shape.layers is None or width is None:
        return None
    head = first_count(config, "qk_head_dim", "d_kv", "head_dim") or width // shape.heads
    value_head = first_count(config, "v_head_dim") or head
    window = min(first_count(config, "sliding_window") or positions, positions)
    kinds = getattr(config, "layer_types", None) or ["sliding_attention"] * shape.layers
    keys_by_kind = {"full_attention": positions, "sliding_attention": window}
    if not set(kinds) <= set(keys_by_kind):
        return None
    keys = sum(keys_by_kind[kind] for kind in kinds)
    if config.is_encoder_decoder:  # A decoder layer attends to itself and to the encoder.
        decoder = first_count(config, *DECODER_DEPTHS) or shape.layers
        keys += 2 * decoder * positions
    return shape.heads * (head + value_head) * positions * keys
