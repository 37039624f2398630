"""A function for each command. Keywords are its flags, so there is nothing here to fall behind."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .program import UsageError, call
from .results import Comparisons, Result

Word = str | os.PathLike[str]
Scalar = Word | int | float | bool
Option = Scalar | Iterable[Scalar] | Mapping[str, Any] | None


def _is_axis(name: str) -> bool:
    """A boolean is the value "on" or "off" of an axis, and any other boolean is a switch."""
    return name.replace("_", "-") in json.loads(call(["reference", "--format=json"]).text)["axes"]


def _text(value: Scalar) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _config_text(value: Any) -> str:
    """A value of `set`, which may also be a list or None."""
    return value if isinstance(value, str) else json.dumps(value)


def _flags(options: Mapping[str, Option]) -> list[str]:
    """`seq=[4, 8]` is `--seq=4 --seq=8`, and `metric={"a": b}` is `--metric=a=b`."""
    if "output" in options or "format" in options:
        raise UsageError("output and format are not options here; use save() or to_markdown()")
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool) and not _is_axis(name):
            words += [flag] if value else []
        elif isinstance(value, Mapping):
            text = _config_text if name == "set" else _text
            words += [f"{flag}={key}={text(each)}" for key, each in value.items()]
        elif isinstance(value, str | os.PathLike | int | float):
            words.append(f"{flag}={_text(value)}")
        elif value is not None:
            words += [f"{flag}={_text(each)}" for each in value]
    return words


def _result(command: str, operands: Sequence[Scalar], options: Mapping[str, Option]) -> Result:
    words = [_text(operand) for operand in operands]
    guarded = ["--", *words] if any(word.startswith("-") for word in words) else []
    flags = [*_flags(options), "--format=json"]
    return Result(call([command, *flags, *guarded] if guarded else [command, *words, *flags]))


def model(*models: Word, **options: Option) -> Result:
    """Measures training: `model("gpt2", seq=[256, 512], method=["full", "lora"], batch="auto")`."""
    return _result("model", models, options)


def fit(*models: Word, **options: Option) -> Result:
    """Predicts memory: `fit("llama-3-8b", gpu="h100", seq=[2048, 8192])`."""
    return _result("fit", models, options)


def plan(model: Word, **options: Option) -> Result:
    """Predicts time and cost: `plan("llama-3-8b", tokens=2e9, gpu="h100", price={"h100": 2})`."""
    return _result("plan", [model], options)


def profile(cmd: str, **options: Option) -> Result:
    """Measures an unchanged script from inside: `profile("train.py --config small.yaml")`."""
    return _result("profile", [], {"cmd": cmd, **options})


def sweep(base_cmd: str, variations: Sequence[str] = (), **options: Option) -> Result:
    """Compares variations of a command: `sweep("train.py", ["|--bf16"], preset="auto")`."""
    return _result("sweep", [], {"base_cmd": base_cmd, "variations": variations, **options})


def run(*files: Word, **options: Option) -> Result:
    """Runs benchmark files. Overrides of an optimum-benchmark config follow it as "key=value"."""
    return _result("run", files, options)


def scan(*logs: Word, **options: Option) -> Result:
    """Reads metrics from logs: `scan("train.log", metric={"speed": r"([\\d.]+) it/s"})`."""
    return _result("scan", logs, options)


def load(*runs: Word | int, store: Word | None = None) -> Result:
    """A stored run by id, name or "last", or a result document. Several are merged."""
    return _result("report", runs or ["last"], {"store": store})


def compare(
    base: Result | Word | int,
    new: Result | Word | int,
    store: Word | None = None,
    **options: Option,
) -> Comparisons:
    """Finds regressions: `compare("baseline.json", result, threshold="5%").passed`."""
    first, second = (
        side if isinstance(side, Result) else load(side, store=store) for side in (base, new)
    )
    return Comparisons(first, second, _flags(options))
