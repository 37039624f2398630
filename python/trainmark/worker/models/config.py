"""Finds a model's config, and reads the facts of its shape. Only config.json is downloaded."""

import contextlib
import copy
import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers
from transformers import PretrainedConfig
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from ..protocol.errors import WorkerError, causes, one_line
from ..protocol.request import ModelSpec

_MODEL_HINT = (
    "give a Hugging Face id (owner/name), a folder with a config.json, or a built-in shape"
)

# These number their positions from the padding token's id plus one.
_OFFSET_POSITIONS = (
    "camembert",
    "data2vec-text",
    "ibert",
    "longformer",
    "luke",
    "mpnet",
    "roberta",
    "roberta-prelayernorm",
    "xlm-roberta",
    "xlm-roberta-xl",
    "xmod",
)


@dataclass(frozen=True)
class Shape:
    max_context: int | None
    layers: int | None
    heads: int | None
    kv_heads: int | None


def read_config(spec: ModelSpec) -> dict[str, Any]:
    """The config as its author wrote it, with non-finite numbers in a form that JSON allows."""
    if spec.config is not None:
        return spec.config
    path = Path(spec.id)
    if path.is_dir():
        path /= "config.json"
    elif not path.exists():
        path = _download(spec.id)
    try:
        values = json.loads(path.read_bytes(), parse_constant=lambda name: {"__float__": name})
    except (OSError, ValueError) as error:
        raise WorkerError("input", f"cannot read {path}: {one_line(error)}", _MODEL_HINT) from error
    if not isinstance(values, dict):
        raise WorkerError("input", f"{path} is not a JSON object", _MODEL_HINT)
    return values


def make_config(spec: ModelSpec, values: dict[str, Any]) -> PretrainedConfig:
    config_class = _config_class(spec, values)
    try:
        config = config_class.from_dict(_with_floats(copy.deepcopy(values)))
    except Exception as error:
        message = f"the config of {spec.id} is not valid: {one_line(error)}"
        raise WorkerError("input", message) from error
    config.name_or_path = repository_of(spec)
    return config


def first_count(config: PretrainedConfig, *names: str) -> int | None:
    """The first of these settings that is a positive whole number."""
    values = (getattr(config, name, None) for name in names)
    return next((value for value in values if isinstance(value, int) and value > 0), None)


def text_config(config: PretrainedConfig) -> PretrainedConfig:
    return getattr(config, "text_config", None) or config


def shape_of(config: PretrainedConfig) -> Shape:
    config = text_config(config)
    heads = first_count(config, "num_attention_heads")
    return Shape(
        max_context=_max_context(config),
        layers=first_count(config, "num_hidden_layers"),
        heads=heads,
        kv_heads=first_count(config, "num_key_value_heads") or heads,
    )


def _max_context(config: PretrainedConfig) -> int | None:
    limit = first_count(config, "max_position_embeddings", "max_seq_len")
    if limit is None:
        return None
    if config.model_type in _OFFSET_POSITIONS:
        return limit - config.pad_token_id - 1
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    trained = rope.get("original_max_position_embeddings") or limit
    return max(limit, math.floor(trained * (rope.get("factor") or 1)))


def _with_floats(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    if not isinstance(value, dict):
        return value
    if set(value) == {"__float__"}:
        return float(value["__float__"])
    return {key: _with_floats(item) for key, item in value.items()}


def repository_of(spec: ModelSpec) -> str:
    """Where the model's own code lies."""
    return str(Path(spec.id).parent) if os.path.isfile(spec.id) else spec.id


def _config_class(spec: ModelSpec, values: dict[str, Any]) -> Any:
    model_type = values.get("model_type")
    own_class = (values.get("auto_map") or {}).get("AutoConfig")
    if own_class and spec.trust_remote_code:
        from transformers.dynamic_module_utils import get_class_from_dynamic_module

        return get_class_from_dynamic_module(own_class, repository_of(spec))
    if isinstance(model_type, str) and model_type in CONFIG_MAPPING:
        return CONFIG_MAPPING[model_type]
    if own_class:
        raise WorkerError(
            "input",
            f"{spec.id} brings its own Python code, which runs only with your consent",
            "read that code, then add --trust-remote-code",
        )
    if model_type is None:
        raise WorkerError("input", f"the config of {spec.id} has no model_type", _MODEL_HINT)
    raise WorkerError(
        "input",
        f"transformers {transformers.__version__} does not know the model type "
        f'"{model_type}" of {spec.id}',
        "upgrade transformers",
    )


def _download(model_id: str) -> Path:
    import huggingface_hub as hub

    try:
        # Asks once first: without a network, the download would retry for 23 seconds.
        hub.get_hf_file_metadata(hub.hf_hub_url(model_id, "config.json"))
        return Path(hub.hf_hub_download(model_id, "config.json"))
    except Exception as error:
        with contextlib.suppress(Exception):
            return Path(hub.hf_hub_download(model_id, "config.json", local_files_only=True))
        raise _explain_download(model_id, error) from error


def _explain_download(model_id: str, error: Exception) -> WorkerError:
    from huggingface_hub import errors as hub

    def refuse(message: str, hint: str) -> WorkerError:
        return WorkerError("input", message, hint)

    responses = (getattr(cause, "response", None) for cause in causes(error))
    status = next((each.status_code for each in responses if each is not None), None)
    if isinstance(error, hub.HFValidationError):
        return refuse(f'"{model_id}" is neither a model id nor a path that exists', _MODEL_HINT)
    if isinstance(error, hub.GatedRepoError):
        return refuse(
            f"{model_id} is gated, and you do not have access",
            f"accept its terms at https://huggingface.co/{model_id} and run `hf auth login`; "
            "or give a built-in shape or a config.json",
        )
    if isinstance(error, hub.EntryNotFoundError) and status == 404:
        return refuse(f"{model_id} has no config.json", _MODEL_HINT)
    if status in (401, 403, 404):
        return refuse(
            f'unknown model "{model_id}": it is not on the Hugging Face hub, or it is private',
            f"{_MODEL_HINT}; for a private model, run `hf auth login`",
        )
    reason = f"it answered with status {status}" if status else one_line(causes(error)[-1])
    return refuse(
        f"cannot reach the Hugging Face hub for the config of {model_id}: {reason}",
        "check the network, HF_ENDPOINT and HF_HUB_OFFLINE; "
        "a built-in shape or a local config.json needs no network",
    )
