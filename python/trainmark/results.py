"""The program's documents as values. The program renders them, too."""

import html
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from . import frames
from .program import Answer, call


def _known(kind: type, entry: dict[str, Any]) -> dict[str, Any]:
    return {each.name: entry.get(each.name) for each in fields(kind)}


@dataclass(frozen=True)
class Metric:
    value: float | None
    low: float | None
    high: float | None
    n: int
    over: str
    unit: str | None
    scope: str
    better: str


@dataclass(frozen=True)
class Trial:
    name: str
    parameters: dict[str, str]
    command: str | None
    outcome: str
    cause: str | None
    best: bool
    diff_percent: float | None
    metrics: dict[str, Metric] = field(repr=False)
    attempts: list[dict[str, Any]] = field(repr=False)
    warnings: list[str]

    def __getitem__(self, metric: str) -> float | None:
        """The metric's value."""
        return self.metrics[metric].value


def _trial(entry: dict[str, Any]) -> Trial:
    metrics = {name: Metric(**_known(Metric, each)) for name, each in entry["metrics"].items()}
    return Trial(**_known(Trial, entry | {"metrics": metrics}))


def render(command: str, results: Sequence["Result"], flags: Sequence[str]) -> Answer:
    """Runs a command on results that need not be in any store."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.json") for number in range(len(results))]
        for result, file in zip(results, files, strict=True):
            result.save(file)
        return call([command, *map(str, files), *flags])


def _framed(page: str) -> str:
    """A frame keeps the page's styles and script out of the notebook's."""
    return (
        f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:40em;border:0"></iframe>'
    )


class Result:
    """A result document. A failed trial is a row with its cause, and no exception."""

    def __init__(self, answer: Answer) -> None:
        self.document: dict[str, Any] = json.loads(answer.text)
        self.exit_status = answer.status
        self.trials = [_trial(entry) for entry in self.document["trials"]]

    @property
    def id(self) -> str | None:
        """In the store, for `load` and the command line."""
        return self.document["run"]["id"]

    @property
    def best(self) -> list[Trial]:
        """The best trial of each cell."""
        return [trial for trial in self.trials if trial.best]

    def save(self, path: str | Path) -> None:
        Path(path).write_text(json.dumps(self.document, indent=2) + "\n", encoding="utf-8")

    def to_frame(self, *metrics: str) -> Any:
        """A row for each trial and metric, or only these, with typed axes and the interval."""
        return frames.trials_frame(self.document, metrics)

    def steps_to_frame(self) -> Any:
        """A row for each step of each attempt."""
        return frames.steps_frame(self.document)

    def to_pandas(self) -> Any:
        """A row for each trial: its parameters as text, its outcome, and each metric's value."""
        import pandas

        metrics = {name for trial in self.trials for name in trial.metrics}
        return pandas.DataFrame(
            {
                **{
                    f"parameter.{name}" if name in metrics else name: value
                    for name, value in trial.parameters.items()
                },
                "name": trial.name,
                "outcome": trial.outcome,
                "cause": trial.cause,
                "best": trial.best,
                **{name: metric.value for name, metric in trial.metrics.items()},
            }
            for trial in self.trials
        )

    def _report(self, form: str) -> str:
        return render("report", [self], ["--format", form]).text

    def to_markdown(self) -> str:
        return self._report("md")

    def to_html(self) -> str:
        return self._report("html")

    def __repr__(self) -> str:
        return self._report("table")

    def _repr_html_(self) -> str:
        return _framed(self.to_html())


@dataclass(frozen=True)
class Comparison:
    name: str
    metric: str | None
    base: float | None
    new: float | None
    change_percent: float | None
    verdict: str


class Comparisons:
    """What `compare` found. `passed` is false where the command's exit status is 1."""

    def __init__(self, base: Result, new: Result, flags: Sequence[str]) -> None:
        self._results = (base, new)
        self._flags = flags
        self._read(self._compare("json"))

    def _read(self, answer: Answer) -> None:
        self.document: dict[str, Any] = json.loads(answer.text)
        self.passed = answer.status == 0
        self.comparisons = [
            Comparison(**_known(Comparison, entry)) for entry in self.document["comparisons"]
        ]

    def _compare(self, form: str) -> Answer:
        return render("compare", self._results, [*self._flags, "--format", form])

    def to_frame(self) -> Any:
        """A row for each trial and metric."""
        return frames.comparisons_frame(self.document)

    def to_markdown(self) -> str:
        return self._compare("md").text

    def __repr__(self) -> str:
        return self._compare("table").text

    def _repr_html_(self) -> str:
        return _framed(self._compare("html").text)


class RefComparisons(Comparisons):
    """What `compare_refs` found. `result` is the run that measured the two commits."""

    def __init__(self, answer: Answer, result: Result) -> None:
        self.result = result
        self._read(answer)

    def _compare(self, form: str) -> Answer:
        return render("report", [self.result], ["--format", form])


@dataclass(frozen=True)
class Culprit:
    commit: str
    name: str
    change_percent: float


class Bisection:
    """What `bisect` found. Without a culprit, `certain` says that nothing has changed."""

    def __init__(self, answer: Answer, result: Result) -> None:
        self.document: dict[str, Any] = json.loads(answer.text)
        self.result = result
        self.certain: bool = self.document["certain"]
        self.culprits = [Culprit(**_known(Culprit, each)) for each in self.document["culprits"]]

    def to_frame(self) -> Any:
        """A row for each culprit."""
        return frames.culprits_frame(self.document)

    def __repr__(self) -> str:
        return repr(self.result)

    def _repr_html_(self) -> str:
        return self.result._repr_html_()


class History:
    """Trials over the stored runs, as they were when `history` was called."""

    def __init__(self, answers: dict[str, Answer]) -> None:
        self.document: dict[str, Any] = json.loads(answers["json"].text)
        self._answers = answers

    def to_frame(self) -> Any:
        """A row for each trial and run."""
        return frames.history_frame(self.document)

    def __repr__(self) -> str:
        return self._answers["md"].text

    def _repr_html_(self) -> str:
        return _framed(self._answers["html"].text)


class Calibration:
    """A machine's device file."""

    def __init__(self, answer: Answer) -> None:
        self.document: dict[str, Any] = json.loads(answer.text)
        self._text = answer.text

    def save(self, path: str | Path) -> Path:
        """Returns the path, which `fit` and `plan` take as `gpu`."""
        Path(path).write_text(self._text, encoding="utf-8")
        return Path(path)
