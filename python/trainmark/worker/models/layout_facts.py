"""What a model's config says of the ways in which it can be split."""

import re
from typing import Any

import torch
from transformers import PretrainedConfig

from .config import first_count, text_config

_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
# Settings of models that mix tokens by a scan or a convolution, or choose keys by an index.
_OTHER_MIXING = re.compile(r"mamba|conv|ssm|lru|index_topk")
# transformers' word for a module that takes tokens, their chosen experts and those experts' shares.
_EXPERTS = "ep_dispatch_experts"


def layout_facts(config: PretrainedConfig, model_class: Any) -> dict[str, Any]:
    """Fields of a `Description`. `model_class` is None for a model that brings its own code."""
    text = text_config(config)
    count = first_count(
        text, "num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"
    )
    return {
        "experts": count if _expert_patterns(config) else 0,
        "splits_context": mixes_tokens_only_by_attention(config, model_class),
    }


def mixes_tokens_only_by_attention(config: PretrainedConfig, model_class: Any) -> bool:
    """Whether tokens meet only in an attention function that we can replace."""
    text = text_config(config)
    return (
        getattr(model_class, "_supports_attention_backend", False)
        and model_class._supports_sdpa
        and set(getattr(text, "layer_types", None) or ()) <= _ATTENTION_LAYERS
        and not any(map(_OTHER_MIXING.search, vars(text)))
    )


def expert_modules(model: torch.nn.Module) -> dict[str, torch.nn.Module]:
    """The modules that hold a layer's experts, by name."""
    config = getattr(model, "config", None)
    patterns = [plan_pattern(each) for each in _expert_patterns(config)] if config else []
    return {
        name: module
        for name, module in model.named_modules()
        if any(pattern.search(name) for pattern in patterns)
    }


def plan_pattern(key: str) -> re.Pattern[str]:
    """Finds the modules that a key of one of transformers' plans names."""
    return re.compile(r"(^|\.)" + re.escape(key).replace(r"\*", r"\d+") + "$")


def _expert_patterns(config: PretrainedConfig) -> list[str]:
    plan = getattr(text_config(config), "base_model_ep_plan", None) or {}
    return [key for key, style in plan.items() if style == _EXPERTS]
