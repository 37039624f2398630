"""The forms in which a model may take a clip, told from the names of its arguments."""

import math
from collections.abc import Collection, Iterator

import torch
from transformers import PretrainedConfig

from .config import first_count, nested_configs, parts_of, setting
from .forms import Form, Ones, noise

ARGUMENTS = ("input_features", "input_values", "audio_input_features")
_MASKS = ("input_features_mask", "feature_attention_mask")
_USUAL_SECONDS = 30.0
_SAMPLES_A_SECOND = 16_000
_FRAMES_A_SECOND = 100  # Of a spectrogram, in every feature extractor for speech.
_WIDTHS = (
    "num_mel_bins",
    "feature_projection_input_dim",
    "input_feat_per_channel",
    "input_feat_size",
    "input_dim",
    "feature_size",
    "feat_in",
    "n_mel_bins",
)
_USUAL_BINS = (80, 128)
_STACKED = 160  # Two frames of 80 bins side by side, and so half as many of them.


def _audio_configs(config: PretrainedConfig) -> list[PretrainedConfig]:
    towers = [
        each
        for outer in nested_configs(config)
        for name, part in parts_of(outer).items()
        if any(word in name for word in ("audio", "sound", "speech", "encoder", "acoustic"))
        for each in nested_configs(part)
    ]
    return [*towers, config]


def _fact(config: PretrainedConfig, *names: str) -> int | None:
    return next(filter(None, (first_count(each, *names) for each in _audio_configs(config))), None)


def _window(config: PretrainedConfig) -> int | None:
    """The most frames that the encoder has positions for. In Whisper one covers two frames."""
    if config.model_type == "audio-spectrogram-transformer":
        return config.max_length
    positions = _fact(config, "max_source_positions")
    return 2 * positions if positions and _fact(config, "num_mel_bins") else None


def usual_seconds(config: PretrainedConfig) -> float:
    window = _window(config)
    return min(_USUAL_SECONDS, window / _FRAMES_A_SECOND) if window else _USUAL_SECONDS


def audio_forms(config: PretrainedConfig, takes: Collection[str], seconds: float) -> Iterator[Form]:
    """The forms that the model may take a clip in, the likeliest first."""
    name = next((each for each in ARGUMENTS if each in takes), ARGUMENTS[0])
    if "input_values" in takes:
        samples = round(seconds * (_fact(config, "sampling_rate") or _SAMPLES_A_SECOND))
        if patches := next(
            filter(None, (setting(c, "patch_sizes") for c in _audio_configs(config))), None
        ):
            samples += -samples % math.prod(patches)  # Padded to whole tokens.
        names = ("padding_mask", "input_values_mask")
        mask: Form = {each: Ones((1, samples)) for each in names if each in takes}
        yield {"input_values": noise(1, samples)} | mask
        yield {"input_values": noise(1, 1, samples)} | mask
    if piece := _fact(config, "audio_embed_dim"):  # The waveform itself, cut into tokens.
        count = max(1, round(seconds * _SAMPLES_A_SECOND / piece))
        yield {name: noise(1, count, piece), _MASKS[0]: Ones((1, count), torch.bool)}
    stated = _fact(config, *_WIDTHS)
    for width in [stated] if stated else _USUAL_BINS:
        stacked = width // _USUAL_BINS[0] if width % _STACKED == 0 else 1
        frames = max(1, round(seconds * _FRAMES_A_SECOND / stacked))
        masks: Form = {each: Ones((1, frames), torch.bool) for each in _MASKS if each in takes}
        if "chunk_sample_lengths" in takes:
            masks["chunk_sample_lengths"] = [round(seconds * _SAMPLES_A_SECOND)]
        if "attention_mask" in takes and not {"input_ids", "decoder_position_ids"} & set(takes):
            masks["attention_mask"] = Ones((1, frames))  # Their losses read the lengths from it.
        for mask in (masks, {}) if masks else ({},):
            for shape in ((frames, width), (width, frames)):
                yield {name: noise(1, *shape)} | mask


def padded_seconds(config: PretrainedConfig, seconds: float) -> float | None:
    """What a processor pads a shorter clip to, for a model that takes one length only."""
    window = _window(config)
    return window / _FRAMES_A_SECOND if window and seconds * _FRAMES_A_SECOND < window else None
