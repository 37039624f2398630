"""A small config of each model type of the installed transformers that has a training head."""

import copy
import functools
import inspect
import itertools
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import transformers
from transformers import PretrainedConfig
from transformers.models.auto import modeling_auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

# A type's class comes from the first of these tables that has it, then from any other.
FIRST_TABLES = [
    "IMAGE_TEXT_TO_TEXT",
    "MULTIMODAL_LM",
    "SPEECH_SEQ_2_SEQ",
    "CTC",
    "ZERO_SHOT_IMAGE_CLASSIFICATION",
    "OBJECT_DETECTION",
    "SEMANTIC_SEGMENTATION",
    "UNIVERSAL_SEGMENTATION",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "MASKED_LM",
    "CAUSAL_LM",
    "IMAGE_CLASSIFICATION",
    "SEQUENCE_CLASSIFICATION",
    "QUESTION_ANSWERING",
]
HEADLESS_TABLES = ["IMAGE", "BACKBONE", "TEXT_ENCODING"]
TARGET = re.compile(
    r"(?<!input_)labels$|return_loss|start_positions|(target|future)_values|actions|^noise$"
)

WIDTH = 64
MOST = {  # By a pattern of the key: the greatest value that it keeps. The first match counts.
    r"hidden_size_per_layer_input|laurel_rank|(^|_)(q|kv|o)_lora_rank": 16,
    r"(intermediate|ffn|ff|mlp|inner|feedforward)_(size|dim|hidden_size)": 64,
    r"d_ff|d_inner|dff|dim_feedforward": 64,
    r"(^|_)(n|num)_(local_|routed_|moe_)?experts$": 8,
    r"experts_per_tok(en)?$|top_k_experts$|moe_(top_?)?k$": 2,
    r"^(n_group|num_expert_group|topk_group|(mamba_)?n_groups)$": 1,
    r"(state|^(mamba_)?chunk)_size$|d_state$": 16,
    r"^num_queries$": 20,
    r"^max_source_positions$": 50,
    r"ngram_vocab|engram_vocab|hash_buckets|entity_vocab_size|hash_byte_group_vocab": 512,
    r"^(linear_num_\w+|mamba_num_heads|index_n_heads)$": 4,
}
WIDTHS = re.compile(
    r"^(hidden_size|d_model|n_embd|embed_dim|hidden_dim|dim|emb_dim|embedding_size|embedding_dim"
    r"|projection_dim|word_embed_proj_dim|lru_width)$"
)
DEPTHS = re.compile(
    r"^(depth|n_layers?|num_layers|num_blocks|(num_)?\w*(hidden|encoder|decoder)_layers)$"
)
HEADS = re.compile(r"^(n_heads?|num_heads|\w*attention_heads)$")
KV_HEADS = re.compile(r"key_value_heads$|kv_heads$")
VOCABULARY = 512
# Keys that transformers leaves empty, and that every published config has.
FILLED = {
    "num_experts_per_tok": 2,
    "n_routed_experts": 8,
    "n_shared_experts": 1,
    "vocab_size": VOCABULARY,
    "image_token_index": 500,
    "image_token_id": 500,
    "audio_token_id": 502,
    "video_token_index": 501,
}
# By type: what its default lacks, and sizes that depend on others in a way of its own.
GIVEN = json.loads(Path(__file__).with_suffix(".json").read_text())


def classes_with_heads(only: Collection[str] = ()) -> dict[str, str]:
    """By model type. A head trains if its `forward` takes a target."""
    tables = {
        name.removeprefix("MODEL_FOR_").removesuffix("_MAPPING_NAMES"): table
        for name, table in vars(modeling_auto).items()
        if re.fullmatch(r"MODEL_FOR_\w+_MAPPING_NAMES", name)
    }
    found: dict[str, str] = {}
    for title in dict.fromkeys([*FIRST_TABLES, *tables]):
        for kind, names in {} if title in HEADLESS_TABLES else tables.get(title, {}).items():
            name = names if isinstance(names, str) else names[0]
            is_wanted = kind in only or not only
            if is_wanted and kind not in found and kind in CONFIG_MAPPING and takes_target(name):
                found[kind] = name
    return dict(sorted(found.items()))


def takes_target(name: str) -> bool:
    forward = getattr(getattr(transformers, name, None), "forward", None)
    return forward is not None and any(map(TARGET.search, inspect.signature(forward).parameters))


def default_config(kind: str) -> PretrainedConfig:
    """Some types only join two others, and have no default."""
    decoder = {"model_type": "bert", "is_decoder": True, "add_cross_attention": True}
    encoders = {
        "encoder-decoder": "bert",
        "vision-encoder-decoder": "vit",
        "speech-encoder-decoder": "wav2vec2",
    }
    if kind in encoders:
        return CONFIG_MAPPING[kind](encoder={"model_type": encoders[kind]}, decoder=decoder)
    config = CONFIG_MAPPING[kind]()
    towers = {  # Those that the default leaves out.
        name: part().to_dict()
        for name, part in config.sub_configs.items()
        if getattr(config, name) is None
        and issubclass(part, PretrainedConfig)
        and part is not PretrainedConfig
    }
    return CONFIG_MAPPING[kind](**towers) if towers else config


def small_configs(kind: str, class_name: str) -> list[dict[str, Any]]:
    """From smallest to largest. Sizes depend on each other in ways that only a model knows."""
    values = default_config(kind).to_dict() | {"architectures": [class_name], "model_type": kind}
    values = json.loads(json.dumps(values))
    configs = [shrunk(values, widths_in(values), level) for level in range(3)]
    for small, (path, value) in itertools.product(configs, GIVEN.get(kind, {}).items()):
        *parts, key = path.split(".")
        functools.reduce(dict.__getitem__, parts, small)[key] = value
    return configs


def widths_in(values: dict[str, Any]) -> set[int]:
    own = {v for k, v in values.items() if WIDTHS.match(k) and type(v) is int and v > WIDTH}
    return own.union(*(widths_in(each) for each in values.values() if isinstance(each, dict)))


def shrunk(values: dict[str, Any], widths: set[int], level: int) -> dict[str, Any]:
    """Level 0 narrows the heads too, level 1 keeps their size, and level 2 keeps the widths."""
    small = copy.deepcopy(values)
    for key, value in values.items():
        if isinstance(value, dict) and key.endswith(("config", "encoder", "decoder")):
            if key != "per_layer_config":
                small[key] = shrunk(value, widths, level)
        elif type(value) is int:
            small[key] = shrunk_count(key, value, values, widths, level)
        elif key == "depths" and isinstance(value, list | tuple):
            small[key] = [min(each, 2) if type(each) is int else each for each in value]
        elif key.endswith("token_id") and isinstance(value, list):
            small[key] = [special_token(each) for each in value]
        elif key == "conv_dim" and isinstance(value, list | tuple):
            small[key] = [32] * len(value)
        elif key.endswith("suppress_tokens"):
            small[key] = None
        elif value is None and key in FILLED:
            small[key] = FILLED[key]
    depths = [k for k, v in values.items() if DEPTHS.match(k) and type(v) is int]
    if depths and "depths" not in values:
        depth = "num_hidden_layers" if "num_hidden_layers" in depths else depths[0]
        shorten(small, depth, values[depth])
    derive(small)
    return small


def derive(small: dict[str, Any]) -> None:
    """Sizes that follow from those that were shrunk."""
    width, heads = small.get("hidden_size"), small.get("num_attention_heads")
    if type(width) is int and type(heads) is int:
        for key, value in (("head_dim", width // heads), ("num_key_value_heads", heads)):
            if small.get(key, value) is None:
                small[key] = value
    for count, size, factor in (
        ("mamba_n_heads", "mamba_d_head", "mamba_expand"),
        ("num_heads", "head_dim", "expand"),
    ):
        if {count, size, factor} <= set(small) and not small.get("mamba_d_ssm"):
            small |= {count: small[factor] * small["hidden_size"] // 32, size: 32}


def special_token(token: int) -> int:
    return token if token < VOCABULARY else VOCABULARY - 1 - token % 211


def shrunk_count(key: str, value: int, values: dict[str, Any], widths: set[int], level: int) -> int:
    if re.search(r"(token|patch)_(id|index)$", key):
        return special_token(value)
    if re.search(r"^(\w*_)?vocab_size(_per_layer_input)?$", key):
        return min(value, VOCABULARY)
    if key == "upsample_groups":
        return 1
    if key == "image_size" and "patch_size" not in values:
        return min(value, 224)
    if "depths" in values and not re.search("intermediate|^num_queries", key):
        return value  # The widths of a pyramid's stages go together.
    if DEPTHS.match(key):
        return min(value, 2)
    if key == "image_size" and type(patch := values.get("patch_size")) is int and patch >= 14:
        return min(value, 8 * patch) if level == 0 else value
    for pattern, most in MOST.items():
        if re.search(pattern, key):
            return min(value, most)
    if level == 2:
        return value
    is_width = value in widths or (
        value > 256
        and re.search(r"hidden_(size|dim)$|(out|output|input|proj|projection)_(dim|size)$", key)
    )
    is_other = re.search(r"image|patch|window|head|vocab|max_|position", key)
    if is_width and not is_other and re.search(r"size|dim|width|d_model|n_embd|channels", key):
        return WIDTH if level == 0 else 4 * WIDTH
    if HEADS.match(key) or KV_HEADS.search(key):
        return min(value, 2)
    return (
        min(value, WIDTH // 2)
        if level == 0 and key in ("head_dim", "d_kv", "d_head") and "qk_rope_head_dim" not in values
        else value
    )


def shorten(small: dict[str, Any], depth: str, old: int) -> None:
    """Keeps a layer of each kind, so that a hybrid stays one."""
    lists = {
        k: v
        for k, v in small.items()
        if isinstance(v, list | tuple) and len(v) == old > 2 and not k.startswith(("conv", "stage"))
    }
    kinds = [str([v[i] for k, v in lists.items() if "type" in k]) for i in range(old)]
    kept = sorted(
        {kinds.index(each) for each in kinds} | ({0, 1} if len(set(kinds)) < 2 else set())
    )
    taps = next((k for k in ("out_indices", "backbone_out_indices") if small.get(k)), None)
    kept = list(range(max(2, len(small[taps])))) if taps else kept[:old]
    small[depth] = len(kept)
    small |= {key: [value[index] for index in kept] for key, value in lists.items()}
    if overrides := small.get("per_layer_config"):
        by_index = {int(index): each for index, each in overrides.items()}
        small["per_layer_config"] = {
            str(n): by_index[i] for n, i in enumerate(kept) if i in by_index
        }
    for key in {"out_features", "stage_names"} & set(small) if taps else ():
        del small[key]
    for key, value in small.items():
        is_numbers = isinstance(value, list | tuple) and all(type(each) is int for each in value)
        if key in ("out_indices", "backbone_out_indices") and value:
            last = len(kept) - (key != "out_indices")
            small[key] = list(range(last - len(value) + 1, last + 1))
        elif (
            is_numbers
            and key not in lists
            and re.search(r"_layers$|indexes$|layer_i|indices$", key)
        ):
            small[key] = [len(kept) - 1] * bool(value)
        elif key in ("num_kv_shared_layers", "num_nextn_predict_layers"):
            small[key] = 0
        elif key in ("first_k_dense_replace", "num_dense_layers") and value:
            small[key] = 1
