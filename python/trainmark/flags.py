"""Python's values as the words of a command line."""

import json
import os
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from .program import UsageError

_Value = TypeVar("_Value")

Word = str | os.PathLike[str]
Scalar = Word | int | float | bool
Option = Scalar | Iterable[Scalar] | Mapping[str, Any] | None
Many: TypeAlias = _Value | Iterable[_Value]
Function = Callable[..., Any]


def text_of(value: Scalar) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _config_text(value: Any) -> str:
    """A value of `set`, which may also be a list or None."""
    return value if isinstance(value, str) else json.dumps(value)


def flags_of(options: Mapping[str, Any], axes: Container[str]) -> list[str]:
    """`seq=[4, 8]` is `--seq=4 --seq=8`, and `metric={"a": b}` is `--metric=a=b`.

    A boolean is the value "on" or "off" of an axis, and any other boolean is a switch.
    """
    if "output" in options or "format" in options:
        raise UsageError("output and format are not options here; use save() or to_markdown()")
    words = []
    for keyword, value in options.items():
        name = keyword.replace("_", "-")
        if isinstance(value, bool) and name not in axes:
            words += [f"--{name}"] if value else []
        elif isinstance(value, Mapping):
            text = _config_text if name == "set" else text_of
            words += [f"--{name}={key}={text(each)}" for key, each in value.items()]
        elif isinstance(value, Iterable) and not isinstance(value, str):
            words += [f"--{name}={text_of(each)}" for each in value]
        elif value is not None:
            words.append(f"--{name}={text_of(value)}")
    return words
