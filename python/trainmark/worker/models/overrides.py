"""`--set`: changes a config's values before transformers derives others from them."""

import copy
import difflib
import json
import re
from typing import Any

from transformers import PretrainedConfig

from ..protocol.errors import WorkerError
from ..protocol.request import ModelSpec
from .config import DECODER_DEPTHS, make_config, parts_of, text_config

_OPTION = "set."  # Before the key, among a model's options.
# Lists of the numbers of some layers, as opposed to lists with a value for each.
_LAYER_NUMBERS = re.compile(r"(?<!no_rope)_layers$|layer_(ids|indices|idxs?)$|_indexes$")
# Numbers that an author may have written without a point.
_FRACTIONS = re.compile(r"drop|theta|factor|scal|rate|ratio|coef")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", list: "a JSON list"}


def overridden(spec: ModelSpec, values: dict[str, Any]) -> dict[str, Any]:
    wanted = {k.removeprefix(_OPTION): v for k, v in spec.options.items() if k.startswith(_OPTION)}
    if not wanted:
        return values
    config = make_config(spec, values)
    values = copy.deepcopy(values)
    changes = [(_find(spec.id, config, key), key, text) for key, text in wanted.items()]
    # An encoder-decoder's depth is that of both stacks, unless the decoder's is given too.
    if "num_hidden_layers" in wanted and config.is_encoder_decoder:
        for key in (set(DECODER_DEPTHS) & vars(config).keys()) - wanted.keys():
            changes.append((_find(spec.id, config, key), key, wanted["num_hidden_layers"]))
    # Depths first, so that a list that is set as well stays as it was given.
    for (owner, path, old), key, text in sorted(changes, key=lambda c: not _is_depth(*c[0][:2])):
        new = _read(key, text, old)
        section = _section(config, values, path[:-1])
        if _is_depth(owner, path):
            if new < 1:
                raise WorkerError("input", f"--set {key} must be at least 1, not {text}")
            section.update(_resized_layer_settings(section, old, new))
        aliases = [name for name, real in owner.attribute_map.items() if real == path[-1]]
        section.update({name: new for name in aliases if name in section} | {path[-1]: new})
        if path[-1] == "num_labels":
            for name in ("id2label", "label2id", "label_names", "num_classes"):
                section.pop(name, None)
    return values


def _resized_layer_settings(values: dict[str, Any], old: int, new: int) -> dict[str, Any]:
    """The per-layer settings for another depth: cut short, or with their pattern repeated."""
    resized: dict[str, Any] = {}
    for name, value in values.items():
        if name == "per_layer_config" and isinstance(value, dict):
            given = {int(index): each for index, each in value.items()}
            resized[name] = dict(
                (index, each)
                for index, each in enumerate(_repeated([given.get(i) for i in range(old)], new))
                if each is not None
            )
        elif isinstance(value, list) and _LAYER_NUMBERS.search(name) and _are_numbers(value):
            marks = _repeated([index in value for index in range(old)], new)
            resized[name] = [index for index, is_marked in enumerate(marks) if is_marked]
        elif isinstance(value, list) and len(value) == old and not _is_about_tokens(name):
            resized[name] = _repeated(value, new)
        elif isinstance(value, str) and name.endswith("pattern") and len(value) == old:
            resized[name] = "".join(_repeated(list(value), new))
    return resized


def _are_numbers(values: list[Any]) -> bool:
    whole = all(type(each) is int and each >= 0 for each in values)
    return whole and len(set(values)) == len(values)


def _is_about_tokens(name: str) -> bool:
    return name == "architectures" or "token" in name


def _repeated(values: list[Any], length: int) -> list[Any]:
    period = next(p for p in range(1, len(values) + 1) if values[p:] == values[:-p])
    if period > len(values) / 2 and len(set(map(str, values[len(values) // 2 :]))) == 1:
        return (values + values[-1:] * length)[:length]  # A few unlike layers lead the rest.
    return [values[index % period] for index in range(length)]


def _is_depth(owner: PretrainedConfig, path: list[str]) -> bool:
    return path[-1] == owner.attribute_map.get("num_hidden_layers", "num_hidden_layers")


_Found = tuple[PretrainedConfig, list[str], Any]  # The config that has it, its path, its value.


def _keys(config: PretrainedConfig, path: list[str]) -> dict[str, _Found]:
    """By dotted name, with the names that transformers gives the same keys in every model."""
    values = config.to_dict() | {"num_labels": getattr(config, "num_labels", None)}
    names = {name: name for name in values} | config.attribute_map
    parts = parts_of(config)
    keys: dict[str, _Found] = {}
    for name, real in names.items():
        if real in parts:
            keys |= _keys(parts[real], [*path, real])
        elif real in values:
            keys[".".join([*path, name])] = config, [*path, real], values[real]
            for inner, each in values[real].items() if isinstance(values[real], dict) else ():
                keys[".".join([*path, name, str(inner)])] = config, [*path, real, inner], each
    return keys


def _find(model_id: str, config: PretrainedConfig, key: str) -> _Found:
    """A key that the config itself lacks means its language model's, or else the only such."""
    keys = _keys(config, [])
    nested = [name for name in keys if name.endswith("." + key)]
    in_text = [name for name in nested if keys[name][0] is text_config(config)]
    for names in ([key] if key in keys else [], in_text, nested):
        if len(names) == 1:
            return keys[names[0]]
    if nested:
        message = f'--set {key}: the config of {model_id} has several keys "{key}"'
        raise WorkerError("input", message, "write " + " or ".join(nested))
    near = difflib.get_close_matches(key, {*keys, *(name.split(".")[-1] for name in keys)}, 1)
    raise WorkerError(
        "input",
        f'--set {key}: the config of {model_id} has no key "{key}"',
        f'did you mean "{near[0]}"?' if near else "its config.json shows the keys",
    )


def _section(config: Any, values: dict[str, Any], path: list[str]) -> dict[str, Any]:
    """The values at this path. A part that the author left out starts from what was derived."""
    for name in path:
        config = config[name] if isinstance(config, dict) else getattr(config, name)
        if not isinstance(values.get(name), dict):
            values[name] = dict(config) if isinstance(config, dict) else config.to_dict()
        values = values[name]
    return values


def _read(key: str, text: str, old: Any) -> Any:
    if isinstance(old, str) and text != "null":
        return text
    try:
        new = json.loads(text)
    except ValueError:
        new = text
    if type(old) is float and type(new) is int:
        return float(new)
    is_rate = type(old) is int and type(new) is float and bool(_FRACTIONS.search(key))
    is_unset = new is None and "layer" not in key
    if type(old) in _KINDS and type(new) is not type(old) and not (is_rate or is_unset):
        message = f'--set {key} must be {_KINDS[type(old)]}, not "{text}"'
        raise WorkerError("input", message, f"it is {json.dumps(old)} now")
    return new
