"""A function for each command. Its keywords are passed on as that command's flags."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from . import keywords
from .flags import Function, Scalar, Word, flags_of, text_of
from .flags import Option as Option
from .live import sending
from .program import Answer, UsageError, call
from .results import Bisection, Calibration, Comparisons, History, RefComparisons, Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A name or a path; a function that returns (module, make_batch, loss); that tuple; or a module.
Model = Word | Function | tuple[Any, ...]

_Function = TypeVar("_Function", bound=Function)


def _with_keywords(table: type) -> Callable[[_Function], _Function]:
    """Lists the keywords in the signature, which is where a notebook looks for them."""

    def add_keywords(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *named, rest = signature.parameters.values()
        for name in table.__annotations__:
            named.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None))
        vars(function)["__signature__"] = signature.replace(parameters=[*named, rest])
        return function

    return add_keywords


def _ask(
    command: str, operands: Sequence[Scalar], options: Mapping[str, Any], form: str | None = "json"
) -> Answer:
    words = [text_of(operand) for operand in operands]
    flags = flags_of(options, keywords.AXES) + ([f"--format={form}"] if form else [])
    is_guarded = any(word.startswith("-") for word in words)
    return call([command, *flags, "--", *words] if is_guarded else [command, *words, *flags])


def _ask_about(
    command: str, models: Sequence[Model], options: dict[str, Any], form: str | None = "json"
) -> Answer:
    with sending(models, options) as operands:
        return _ask(command, operands, options, form)


def _run_of(answer: Answer, options: Mapping[str, Any]) -> Result:
    """Loads the stored run that `compare --refs` or `bisect` has judged."""
    return load(json.loads(answer.text)["run"], store=options.get("store"))


def _of_any_kind(answer: Answer, options: Mapping[str, Any]) -> Result | Comparisons | Bisection:
    document = json.loads(answer.text)
    if "trials" in document:
        return Result(answer)
    kind = Bisection if "culprits" in document else RefComparisons
    return kind(answer, _run_of(answer, options))


def _refuse_without_answer(options: Mapping[str, Any]) -> None:
    if options.get("dry_run") or options.get("detach"):
        raise UsageError("dry_run and detach give no answer here; the command line has them")


@_with_keywords(keywords.ModelKeywords)
def model(*models: Model, **options: Unpack[keywords.ModelKeywords]) -> Result:
    """Measures training: `model("gpt2", seq=[256, 512], method=["full", "lora"], batch="auto")`."""
    return Result(_ask_about("model", models, dict(options)))


@_with_keywords(keywords.FitKeywords)
def fit(*models: Model, **options: Unpack[keywords.FitKeywords]) -> Result:
    """Predicts memory: `fit("llama-3-8b", gpu="h100", seq=[2048, 8192])`."""
    return Result(_ask_about("fit", models, dict(options)))


@_with_keywords(keywords.PlanKeywords)
def plan(model: Model, **options: Unpack[keywords.PlanKeywords]) -> Result:
    """Predicts time and cost: `plan("llama-3-8b", tokens=2e9, gpu="h100", price={"h100": 2})`."""
    return Result(_ask_about("plan", [model], dict(options)))


@_with_keywords(keywords.PlanKeywords)
def export_plan(model: Model, tool: str, **options: Unpack[keywords.PlanKeywords]) -> str:
    """The best plan's settings for "trainer", "accelerate" or "deepspeed", as a file's text."""
    return _ask_about("plan", [model], {"export": tool, **options}, None).text


@_with_keywords(keywords.ProfileKeywords)
def profile(cmd: str, **options: Unpack[keywords.ProfileKeywords]) -> Result:
    """Measures an unchanged script from inside: `profile("train.py --config small.yaml")`."""
    return Result(_ask("profile", [], {"cmd": cmd, **options}))


@_with_keywords(keywords.SweepKeywords)
def sweep(
    base_cmd: str, variations: Sequence[str] = (), **options: Unpack[keywords.SweepKeywords]
) -> Result:
    """Compares variations of a command: `sweep("train.py", ["|--bf16"], preset="auto")`."""
    return Result(_ask("sweep", [], {"base_cmd": base_cmd, "variations": variations, **options}))


@_with_keywords(keywords.RunKeywords)
def run(*files: Word, **options: Unpack[keywords.RunKeywords]) -> Result:
    """Runs benchmark files. Overrides of an optimum-benchmark config follow it as "key=value"."""
    return Result(_ask("run", files, options))


@_with_keywords(keywords.ScanKeywords)
def scan(*logs: Word, **options: Unpack[keywords.ScanKeywords]) -> Result:
    """Reads metrics from logs: `scan("train.log", metric={"speed": r"([\\d.]+) it/s"})`."""
    return Result(_ask("scan", logs, options))


@_with_keywords(keywords.ImportKeywords)
def import_results(*paths: Word, **options: Unpack[keywords.ImportKeywords]) -> Result:
    """Stores results that were made elsewhere."""
    return Result(_ask("import", paths, options))


def load(*runs: Word | int, store: Word | None = None) -> Result:
    """A stored run by id, name or "last", or a result document. Several are merged."""
    return Result(_ask("report", runs or ["last"], {"store": store}))


@_with_keywords(keywords.CompareKeywords)
def compare(
    base: Result | Word | int,
    new: Result | Word | int,
    store: Word | None = None,
    **options: Unpack[keywords.CompareKeywords],
) -> Comparisons:
    """Finds regressions: `compare("baseline.json", result, threshold="5%").passed`."""
    first, second = (
        side if isinstance(side, Result) else load(side, store=store) for side in (base, new)
    )
    return Comparisons(first, second, flags_of(options, ()))


@_with_keywords(keywords.RefsKeywords)
def compare_refs(
    base: str, new: str, cmd: str, **options: Unpack[keywords.RefsKeywords]
) -> RefComparisons:
    """Measures two git refs in turns: `compare_refs("main", "HEAD", "train.py", profile=True)`."""
    _refuse_without_answer(options)
    answer = _ask("compare", [], {"refs": f"{base},{new}", "cmd": cmd, **options})
    return RefComparisons(answer, _run_of(answer, options))


@_with_keywords(keywords.BisectKeywords)
def bisect(good: str, bad: str, cmd: str, **options: Unpack[keywords.BisectKeywords]) -> Bisection:
    """Finds the commit that slowed it: `bisect("v1.2", "HEAD", "train.py", profile=True)`."""
    _refuse_without_answer(options)
    answer = _ask("bisect", [], {"good": good, "bad": bad, "cmd": cmd, **options})
    return Bisection(answer, _run_of(answer, options))


@_with_keywords(keywords.CalibrateKeywords)
def calibrate(**options: Unpack[keywords.CalibrateKeywords]) -> Calibration:
    """Measures this machine for `fit` and `plan`: `calibrate().save("mine.json")`."""
    _refuse_without_answer(options)
    return Calibration(_ask("calibrate", [], options))


@_with_keywords(keywords.HistoryKeywords)
def history(*trials: str, **options: Unpack[keywords.HistoryKeywords]) -> History:
    """Trials over the stored runs: `history("gpt2", "method=lora").to_frame()`."""
    return History(
        {form: _ask("history", trials, options, form) for form in ("json", "md", "html")}
    )


@_with_keywords(keywords.ResumeKeywords)
def resume(
    run: Word | int = "last", **options: Unpack[keywords.ResumeKeywords]
) -> Result | Comparisons | Bisection:
    """Goes on with an interrupted run, and gives what its own function would have."""
    return _of_any_kind(_ask("resume", [run], options), options)


@_with_keywords(keywords.RerunKeywords)
def rerun(
    run: Word | int = "last", **options: Unpack[keywords.RerunKeywords]
) -> Result | Comparisons | Bisection:
    """Repeats a stored run or a result document."""
    return _of_any_kind(_ask("rerun", [run], options), options)
