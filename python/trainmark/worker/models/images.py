"""The forms in which a model may take an image, told from the names of its arguments."""

import copy
import dataclasses
import math
from collections.abc import Collection, Iterator
from typing import Any

import torch
from transformers import PretrainedConfig

from .config import nested_configs, parts_of, setting
from .forms import Form, Noise, Ones, noise

ARGUMENTS = (
    "pixel_values",
    "pixel_values_images",
    "image_pixel_values",
    "flattened_patches",
    "pixel_values_videos",
)
_MERGES = ("spatial_merge_size", "merge_size", "pooling_kernel_size", "merge_kernel_size")
_TOKENS_A_SIDE = 16
_MOST_TILES = 5  # The image, and a grid of two by two.


def image_configs(config: PretrainedConfig) -> list[PretrainedConfig]:
    """Where the facts of the image may stand, the likeliest first."""
    towers = [
        each
        for outer in nested_configs(config)
        for name, part in parts_of(outer).items()
        if any(word in name for word in ("vision", "visual", "image")) or name == "encoder"
        for each in nested_configs(part)
    ]
    backbones = [part for name, part in parts_of(config).items() if "backbone" in name]
    return [*towers, config, *backbones]


def _fact(config: PretrainedConfig, *names: str) -> int | None:
    values = (setting(each, name) for each in image_configs(config) for name in names)
    sides = (each[-1] if isinstance(each, list | tuple) and each else each for each in values)
    return next((each for each in sides if isinstance(each, int) and each > 0), None)


def side_step(config: PretrainedConfig) -> int:
    """The side of the square of patches that becomes one token of a language model."""
    return (_fact(config, "patch_size") or 1) * (_fact(config, *_MERGES) or 1)


def image_sides(config: PretrainedConfig, usual: int) -> tuple[int, int]:
    """Height and width from the config, or else the task's usual side in whole patches."""
    timm = next((each for each in image_configs(config) if _is_timm(each)), None)
    if timm is not None and timm is not setting(config, "backbone_config"):
        stated = (timm.model_args or {}).get("img_size") or _timm_facts(timm)["input_size"][1:]
    else:
        # A backbone's own size is that of its pretraining, which only position tables depend on.
        places = [
            each
            for each in image_configs(config)
            if each is not setting(config, "backbone_config") or setting(each, "patch_size")
        ]
        sizes = (setting(each, name) for each in places for name in ("image_size", "crop_size"))
        stated = next(filter(None, sizes), None)
    if isinstance(stated, dict):
        return stated["height"], stated["width"]
    if stated:
        return (stated, stated) if isinstance(stated, int) else (stated[-2], stated[-1])
    step = side_step(config)
    side = max(step, round(usual / step) * step)
    if _fact(config, "pooling_kernel_size"):  # Gemma 4, whose processor has a budget of tokens.
        side = _TOKENS_A_SIDE * step
    return side, side


def with_image_side(config: PretrainedConfig, side: int) -> PretrainedConfig:
    """A copy of the config for images of this side, so that position embeddings fit them."""
    config = copy.deepcopy(config)
    for each in image_configs(config):
        if _is_timm(each) and _timm_facts(each).get("fixed_input_size"):
            each.model_args = (each.model_args or {}) | {"img_size": side}
        for name in ("image_size", "crop_size"):
            if stated := setting(each, name):
                setattr(each, name, side if isinstance(stated, int) else [side, side])
    return config


def _is_timm(config: PretrainedConfig) -> bool:
    return hasattr(config, "architecture") and hasattr(config, "model_args")


def _timm_facts(config: PretrainedConfig) -> dict[str, Any]:
    import timm

    known = timm.get_pretrained_cfg(config.architecture)
    facts = dataclasses.asdict(known) if known else {"input_size": (3, 224, 224)}
    return facts | (setting(config, "pretrained_cfg") or {})


def image_forms(
    config: PretrainedConfig, takes: Collection[str], sides: tuple[int, int], is_video: bool
) -> Iterator[Form]:
    """The forms that the model may take an image in, the likeliest first."""
    name = next((each for each in ARGUMENTS if each in takes), ARGUMENTS[0])
    channels = _fact(config, "num_channels", "in_channels", "in_chans") or 3
    if _is_timm(config):
        channels = _timm_facts(config)["input_size"][0]
    image = (channels, *sides)
    if is_video or ("video" in name and "pixel_values_images" not in takes):
        yield {name: noise(1, _fact(config, "num_frames", "frames_per_clip") or 8, *image)}
        return
    if "pixel_values_images" in takes:
        name = "pixel_values_images"
    if name == "flattened_patches":  # Each with its row and column in front.
        area = _fact(config, "patch_embed_hidden_size") or 0
        count = math.prod(sides) * channels // max(1, area)
        yield {name: Noise((1, count, 2 + area), blank=2)}
        return
    if "input_ids" in takes and (patch := _fact(config, "patch_size")):
        yield from _as_patches(config, takes, name, channels, patch, sides)
    if "aspect_ratio_ids" in takes:  # Padded to the most tiles, of which it fills one.
        tiles = _fact(config, "max_num_tiles") or 1
        yield {
            name: noise(1, 1, tiles, *image),
            "aspect_ratio_ids": [[1]],
            "aspect_ratio_mask": [[[1] + [0] * (tiles - 1)]],
        }
    sizes: Form = {"image_sizes": [list(sides)]} if "image_sizes" in takes else {}
    if "num_local_patches" in takes:  # The whole image, with no crops beside it.
        yield {name: noise(1, *image), "num_local_patches": [0]}
    if "high_res_pixel_values" in takes:
        side = config.high_res_vision_config.image_size
        sizes["high_res_pixel_values"] = noise(1, channels, side, side)
    if not setting(config, "image_grid_pinpoints"):
        yield {name: noise(1, *image)} | {k: v for k, v in sizes.items() if k != "image_sizes"}
        yield {name: noise(1, *image)} | sizes
    for tiles in range(1, _MOST_TILES + 1):
        yield {name: noise(1, tiles, *image)} | sizes
        if "pixel_attention_mask" in takes:
            mask = Ones((1, tiles), torch.bool)
            yield {name: noise(1, tiles, *image), "pixel_attention_mask": mask}


def _as_patches(
    config: PretrainedConfig,
    takes: Collection[str],
    name: str,
    channels: int,
    patch: int,
    sides: tuple[int, int],
) -> Iterator[Form]:
    """For towers that take images of any size, cut up already."""
    rows, columns = (side // patch for side in sides)
    count, area = rows * columns, channels * patch * patch
    if "image_grid_thw" in takes:
        frames = _fact(config, "temporal_patch_size", "patch_temporal") or 1
        grid: Form = {"image_grid_thw": [[1, rows, columns]]}
        if "image_merge_sizes" in takes:
            grid["image_merge_sizes"] = [_fact(config, *_MERGES) or 1]
        for shape in (
            (frames * area,),
            (area,),
            (channels, patch, patch),
            (frames, patch, patch, channels),
        ):
            yield {name: noise(count, *shape)} | grid
        yield {name: noise(1, count, channels, patch, patch)} | grid
        step = side_step(config)  # The patches of one token stay together.
        squares = [side // step for side in sides]
        yield {
            name: noise(math.prod(squares), step, step, channels),
            "image_grid_thw": [[1, *squares]],
        }
    if "image_grid_hw" in takes:
        yield {name: noise(count, area), "image_grid_hw": [[rows, columns]]}
    if "target_sizes" in takes:  # All patches of a batch in one row.
        yield {
            name: Noise((1, channels, patch, count * patch), 3),
            "target_sizes": [[rows, columns]],
        }
    if "spatial_shapes" in takes:
        yield {
            name: noise(1, count, area),
            "spatial_shapes": [[rows, columns]],
            "pixel_attention_mask": Ones((1, count), torch.int32),
        }
    if "image_token_pooling" in takes:  # One crop, whose patches are pooled two by two.
        corners = [y * columns + x for y in range(0, rows, 2) for x in range(0, columns, 2)]
        steps = (0, 1, columns, columns + 1)
        form: Form = {
            name: noise(1, count, area),
            "image_token_pooling": [[min(each + s, count - 1) for s in steps] for each in corners],
            "image_grids": [[(rows + 1) // 2, (columns + 1) // 2, 0, 0]],
            "image_num_crops": [1],
        }
        yield form
        places = [[x, y] for y in range(rows) for x in range(columns)]
        yield form | {"image_position_ids": [places]}
    elif "image_position_ids" in takes:
        for merged in (1, _fact(config, *_MERGES) or 1):
            places = [[x, y] for y in range(rows // merged) for x in range(columns // merged)]
            yield {name: noise(1, len(places), area * merged**2), "image_position_ids": [places]}
    if "image_patches" in takes:
        yield {"image_patches": noise(1, count, area)}
    if not any(hasattr(each, "image_size") for each in image_configs(config)):  # It has no tower.
        yield {name: noise(count, area)}


def patches_in(config: PretrainedConfig, sides: tuple[int, int]) -> int:
    return math.prod(side // (_fact(config, "patch_size") or 1) for side in sides)
