"""The program's documents as tidy pandas frames: a row an observation, and a type a column."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from .keywords import NUMERIC_AXES
from .program import UsageError

Entry = dict[str, Any]

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?")


def _types(**names: str) -> dict[str, str]:
    """From `float="a b"` to each column's type."""
    kinds = {"text": "string", "float": "float64", "int": "Int64", "bool": "bool"}
    return {name: kinds[kind] for kind, listed in names.items() for name in listed.split()}


def _axis(name: str, texts: list[str | None]) -> Any:
    """A column of numbers if all texts are, unless two would merge, as 3.1 and 3.10 would.

    In an axis of numbers, "auto" and "off" are missing values.
    """
    import pandas

    if name in NUMERIC_AXES:
        texts = [None if text in ("auto", "off") else text for text in texts]
    given = {text for text in texts if text is not None}
    if not all(map(_NUMBER.fullmatch, given)) or len(set(map(float, given))) < len(given):
        return pandas.array(texts, dtype="string")
    if all(text.lstrip("-").isdigit() for text in given):
        return pandas.array([text and int(text) for text in texts], dtype="Int64")
    return pandas.Series([text and float(text) for text in texts], dtype="float64")


def _frame(rows: Iterable[Entry], types: dict[str, str]) -> Any:
    """The axes in each row's `parameters`, and then a column for each of `types`."""
    import pandas

    listed = list(rows)
    columns = {}
    for name in dict.fromkeys(name for row in listed for name in row.get("parameters", ())):
        texts = [row["parameters"].get(name) for row in listed]
        columns[f"parameter.{name}" if name in types else name] = _axis(name, texts)
    for name, kind in types.items():
        columns[name] = pandas.Series([row.get(name) for row in listed], dtype=kind)
    return pandas.DataFrame(columns)


def _compared_metric(document: Entry, trial: Entry) -> str | None:
    chosen = document.get("suite", {}).get("presentation", {}).get("metric")
    return chosen or trial.get("first_metric")


def trials_frame(document: Entry, wanted: Sequence[str]) -> Any:
    known = dict.fromkeys(name for trial in document["trials"] for name in trial["metrics"])
    if unknown := [name for name in wanted if known and name not in known]:
        raise UsageError(f"there is no metric {unknown[0]}; there are {', '.join(known)}")
    rows = []
    for trial in document["trials"]:
        for name in wanted or trial["metrics"] or [None]:
            is_compared = name == _compared_metric(document, trial)
            own = {"metric": name, "diff_percent": trial["diff_percent"] if is_compared else None}
            rows.append(trial | trial["metrics"].get(name, {}) | own)
    types = _types(text="name metric", float="value low high diff_percent")
    types |= _types(text="unit scope better over", int="n") | _types(bool="best")
    return _frame(rows, types | _types(text="outcome cause"))


def steps_frame(document: Entry) -> Any:
    rows = (
        trial
        | {"attempt": number, "step": step, "seconds": seconds}
        | {"warmup": step <= (attempt.get("warmup_steps") or 0), "outcome": attempt["outcome"]}
        for trial in document["trials"]
        for number, attempt in enumerate(trial["attempts"], start=1)
        for step, seconds in enumerate(attempt.get("steps") or (), start=1)
    )
    return _frame(
        rows, _types(text="name outcome", int="attempt step", float="seconds", bool="warmup")
    )


def comparisons_frame(document: Entry) -> Any:
    figures = "base new change_percent low_percent high_percent p_value"
    types = _types(text="name metric", float=figures) | _types(text="unit verdict note")
    return _frame(document["comparisons"], types)


def culprits_frame(document: Entry) -> Any:
    figures = "change_percent low_percent high_percent"
    types = _types(text="commit name against metric", float=figures, int="rounds")
    return _frame(document["culprits"], types)


def history_frame(document: Entry) -> Any:
    import pandas

    rows = []
    for timeline in document["history"]:
        for point in timeline["points"]:
            batch = {} if point["batch"] is None else {"batch": str(point["batch"])}
            own = {"run_name": point["name"], "parameters": timeline["parameters"] | batch}
            rows.append(point | timeline | own)
    types = _types(text="name hardware run run_name created git_commit metric")
    types |= _types(float="value low high change_percent", bool="changed", text="unit outcome")
    frame = _frame(rows, types)
    return frame.assign(created=pandas.to_datetime(frame["created"], utc=True))
