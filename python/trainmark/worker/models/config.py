"""Finds a model's config, and reads the facts of its shape. Only config.json is downloaded."""

import contextlib
import copy
import difflib
import json
import math
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers
from transformers import PretrainedConfig
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from ..protocol.errors import WorkerError, causes, explain, missing_package, one_line
from ..protocol.request import ModelSpec

_MODEL_HINT = (
    "give a Hugging Face id (owner/name), a folder with a config.json, or a built-in shape"
)

DECODER_DEPTHS = ("num_decoder_layers", "decoder_layers")  # Keys of an encoder-decoder's config.
_IMAGENET_CLASSES = 1000
_TEXT_PARTS = ("text_config", "thinker_config", "vlm_config", "decoder", "decoder_config")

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
    is_rotary: bool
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
        if "architecture" in values and not {"model_type", "num_classes"} & set(values):
            values = values | {"num_classes": _classes_in_timm(values["architecture"])}
        config = config_class.from_dict(_with_floats(copy.deepcopy(values)))
    except WorkerError:
        raise
    except ImportError as error:
        raise missing_library(spec, error) from error
    except Exception as error:
        message = f"the config of {spec.id} is not valid: {one_line(error)}"
        raise WorkerError("input", message) from error
    config.name_or_path = repository_of(spec)
    return config


def _classes_in_timm(architecture: str) -> int:
    """The classes of its usual checkpoint, or ImageNet's where that has no head."""
    import timm

    if not timm.is_model(architecture):
        near = difflib.get_close_matches(architecture, timm.list_models(), 1)
        hint = f'did you mean "{near[0]}"?' if near else "timm.list_models() has the names"
        raise WorkerError("input", f'timm has no architecture "{architecture}"', hint)
    return getattr(timm.get_pretrained_cfg(architecture), "num_classes", 0) or _IMAGENET_CLASSES


def missing_library(spec: ModelSpec, error: ImportError) -> WorkerError:
    """transformers names the package in a paragraph of advice."""
    named = re.search(r"requires the (\w+) library", str(error))
    return missing_package(named[1].lower(), spec.id) if named else explain(error)


def setting(config: PretrainedConfig, name: str) -> Any:
    """A setting's value, or None. If it differs by layer, their greatest common divisor."""
    if name not in (getattr(config, "per_layer_attributes", None) or ()):
        return getattr(config, name, None)
    values: list[Any] = [getattr(layer, name, None) for layer in config.per_layer_config]
    return math.gcd(*values) if all(isinstance(each, int) for each in values) else None


def first_count(config: PretrainedConfig, *names: str) -> int | None:
    """The first of these settings that is a positive whole number."""
    values = (setting(config, name) for name in names)
    return next((value for value in values if isinstance(value, int) and value > 0), None)


def parts_of(config: PretrainedConfig) -> dict[str, PretrainedConfig]:
    """The configs directly inside this one, by name."""
    return {name: each for name, each in vars(config).items() if isinstance(each, PretrainedConfig)}


def nested_configs(config: PretrainedConfig) -> list[PretrainedConfig]:
    """This config, then all configs inside it at any depth."""
    return [config, *(each for part in parts_of(config).values() for each in nested_configs(part))]


def text_config(config: PretrainedConfig) -> PretrainedConfig:
    parts = parts_of(config)
    return next((text_config(parts[name]) for name in _TEXT_PARTS if name in parts), config)


def has_one_text_stack(config: PretrainedConfig) -> bool:
    """Whether `text_config` tells of all layers that text passes through."""
    text = text_config(config)
    return text is config or text is parts_of(config).get("text_config")


def shape_of(config: PretrainedConfig) -> Shape:
    config = text_config(config)
    heads = first_count(config, "num_attention_heads")
    return Shape(
        max_context=_max_context(config),
        # GPT-J and its like are not: they keep their angles in a table of the stated length.
        is_rotary=any(setting(config, name) for name in ("rope_parameters", "rope_theta")),
        layers=first_count(config, "num_hidden_layers"),
        heads=heads,
        kv_heads=first_count(config, "num_key_value_heads") or heads,
    )


def _max_context(config: PretrainedConfig) -> int | None:
    limit = first_count(config, "max_position_embeddings", "max_seq_len", "max_target_positions")
    if limit is None:
        return None
    if config.model_type in _OFFSET_POSITIONS:
        return limit - config.pad_token_id - 1
    rope = setting(config, "rope_parameters") or setting(config, "rope_scaling") or {}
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
    if model_type is None and "architecture" in values:  # As timm writes it.
        model_type = "timm_wrapper"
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
        _wait_for_hub(hub.hf_hub_url(model_id, "config.json"))
        return Path(hub.hf_hub_download(model_id, "config.json"))
    except Exception as error:
        with contextlib.suppress(Exception):
            return Path(hub.hf_hub_download(model_id, "config.json", local_files_only=True))
        raise _explain_download(model_id, error) from error


def _wait_for_hub(url: str) -> None:
    """Asks again only if the hub is busy. Without a network, a download would retry for 23 s."""
    import huggingface_hub as hub

    for pause in (1, 2, 4, 8, None):
        try:
            hub.get_hf_file_metadata(url)
            return
        except Exception as error:
            if pause is None or _status_of(error) not in (429, 500, 502, 503, 504):
                raise
            time.sleep(pause)


def _status_of(error: Exception) -> int | None:
    responses = (getattr(cause, "response", None) for cause in causes(error))
    return next((each.status_code for each in responses if each is not None), None)


def _explain_download(model_id: str, error: Exception) -> WorkerError:
    from huggingface_hub import errors as hub

    def refuse(message: str, hint: str) -> WorkerError:
        return WorkerError("input", message, hint)

    status = _status_of(error)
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
