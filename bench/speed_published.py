"""Holds the predicted speed against training runs that other people measured on real GPUs.

It reads the `plain` and `near` rows of the table that --runs names. `fit` records
each kind of step once, and the program prices those records for every row. It does so with its own
constants, and with a grid of others, to judge each source by constants fitted without it.

Targets: on plain rows a median error of at most 8%, and nine in ten within 20%; on near rows 12%;
the range holds 80%; and our first choice is within 5% of a job's best in nine of ten jobs.
"""

import argparse
import csv
import hashlib
import itertools
import json
import math
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from running import BINARY, ROOT, timed, trainmark, verdict

Row = dict[str, str]
Price = list[float]  # Seconds, and the two ends of their range.

# The only constants that published runs have a say in.
GRID = {
    "sustained_share": [0.76 + 0.02 * step for step in range(13)],
    "launch_seconds": [step * 2e-6 for step in range(5, 16)],
    "interference": [0.0, 0.1, 0.2, 0.3, 0.4, 0.5],
}
ROOMY_GPU = "9000GiB"  # So that `fit` looks for no remedy.
NODE = 8
JOB = ("source", "model", "gpu", "devices", "seq", "method", "precision", "autocast", "versions")


@dataclass(frozen=True)
class Run:
    row: Row
    flags: Row

    @property
    def recorded_flags(self) -> tuple[str, ...]:
        """Equal for the runs of one model that one record serves."""
        flags = self.flags | {"--gpu": ROOMY_GPU, "--batch": "1"}
        flags["--devices"] = str(min(self.count("devices"), NODE))
        flags["--accumulate"] = "2" if self.row["match"] == "near" else "1"
        return tuple(itertools.chain(*sorted(flags.items())))

    def count(self, name: str) -> int:
        return int(self.flags.get(f"--{name}", 1))

    @property
    def measured(self) -> float:
        return float(self.row["tokens_per_second_per_device"])

    def rate(self, seconds: float) -> float:
        return self.count("seq") * self.count("batch") * self.count("accumulate") / seconds

    def error(self, price: Price) -> float:
        """Of the step's time."""
        return self.measured / self.rate(price[0]) - 1

    def is_held(self, price: Price) -> bool:
        return self.rate(price[2]) <= self.measured <= self.rate(price[1])


def read_runs(file: Path) -> list[Run]:
    with file.open(newline="") as text:
        rows = [row for row in csv.DictReader(text) if row["match"] and row["outcome"] == "ok"]
    words = (row["flags"].split() for row in rows)
    flags = (dict(zip(each[::2], each[1::2], strict=True)) for each in words)
    return list(map(Run, rows, flags))


def record(flags: tuple[str, ...], models: list[str], shapes: Path, kept: Path) -> dict[str, Any]:
    file = kept / (hashlib.sha256(repr((flags, models)).encode()).hexdigest()[:16] + ".json")
    if not file.exists():
        print("recording", *models, *flags, file=sys.stderr)
        with tempfile.TemporaryDirectory() as store:
            trainmark(Path(store), "fit", *(shapes / each for each in models), *flags)
            stored = (json.loads(each.read_text()) for each in Path(store).rglob("attempt.json"))
            records = {
                Path(each["trial"]["parameters"]["model"]).name: each["record"]
                for each in stored
                if each["record"]
            }
        file.write_text(json.dumps(records))
    return json.loads(file.read_text())


def price(runs: list[Run], sets: list[Any], shapes: Path, kept: Path) -> list[list[Price]]:
    """For each set of constants, the price of each run."""
    models = defaultdict(set)
    for run in runs:
        models[run.recorded_flags].add(run.row["model"])
    records = {
        (flags, model): each
        for flags, names in models.items()
        for model, each in record(flags, sorted(names), shapes, kept).items()
    }
    steps = [
        {
            "record": list(records).index((run.recorded_flags, run.row["model"])),
            "layout": run.flags.get("--parallel", "none"),
            "recorded_devices": min(run.count("devices"), NODE),
            "gpu": run.flags["--gpu"],
            **{name: run.count(name) for name in ("devices", "batch", "accumulate")},
        }
        for run in runs
    ]
    with tempfile.NamedTemporaryFile("w") as question:
        json.dump({"records": list(records.values()), "steps": steps, "constants": sets}, question)
        question.flush()
        return json.loads(timed([BINARY, "price", question.name])[1])


def misfit(runs: list[Run], prices: list[Price], sources: set[str]) -> float:
    """Each source counts the same, however many rows it has."""
    errors = defaultdict(list)
    for run, each in zip(runs, prices, strict=True):
        errors[run.row["source"]].append(abs(math.log1p(run.error(each))))
    return sum(statistics.mean(errors[source]) for source in sources)


def summary(priced: list[tuple[Run, Price]]) -> tuple[float, float, float, float]:
    """The median error with and without its sign, and the shares within 20% and in the range."""
    errors = [run.error(each) for run, each in priced]
    return (
        statistics.median(errors),
        statistics.median(map(abs, errors)),
        statistics.mean(abs(error) <= 0.2 for error in errors),
        statistics.mean(run.is_held(each) for run, each in priced),
    )


def good_choices(priced: list[tuple[Run, Price]], job: tuple[str, ...]) -> tuple[int, int]:
    jobs = defaultdict(list)
    for run, each in priced:
        jobs[tuple(run.row[name] for name in job)].append((run.rate(each[0]), run.measured))
    several = [each for each in jobs.values() if len(each) > 1]
    good = sum(max(each)[1] >= 0.95 * max(real for _, real in each) for each in several)
    return good, len(several)


def report(priced: list[tuple[Run, Price]], held_out: list[tuple[Run, Price]]) -> bool:
    print("| rows | runs | median error | signed | within 20% | in the range | fitted without it |")
    print("| --- " * 7 + "|")
    found = {}
    for column in ("source", "match"):
        for name in sorted({run.row[column] for run, _ in priced}):
            own, apart = (
                [pair for pair in pairs if pair[0].row[column] == name]
                for pairs in (priced, held_out)
            )
            signed, error, near, held = found[name] = summary(own)
            cells = (
                f"{error:.1%} | {signed:+.1%} | {near:.0%} | {held:.0%} | {summary(apart)[1]:.1%}"
            )
            print(f"| {name} | {len(own)} | {cells} |")
    held = summary(priced)[3]
    good, jobs = good_choices(priced, JOB)
    checks = {
        f"plain: median error {found['plain'][1]:.1%}": found["plain"][1] <= 0.08,
        f"plain: {found['plain'][2]:.0%} within 20%": found["plain"][2] >= 0.9,
        f"near: median error {found['near'][1]:.1%}": found["near"][1] <= 0.12,
        f"the range holds {held:.0%}": held >= 0.8,
        f"the first choice is good in {good} of {jobs} jobs": good >= 0.9 * jobs,
    }
    for text, met in checks.items():
        print(f"{text}: {verdict(met)}")
    good, jobs = good_choices(priced, tuple(name for name in JOB if name != "devices"))
    print(f"with the count of GPUs as a setting too, by GPU-hours: {good} of {jobs}")
    return all(checks.values())


def write_errors(file: Path, priced: list[tuple[Run, Price]], held_out: list[Price]) -> None:
    with file.open("w", newline="") as text:
        table = csv.writer(text, lineterminator="\n")
        names = ("id", "match", "model", "gpu", "devices", "seq", "batch", "method")
        table.writerow([*names, "time_error_percent", "in_range", "fitted_without_source"])
        for (run, own), apart in zip(priced, held_out, strict=True):
            errors = (f"{100 * run.error(each):.1f}" for each in (own, apart))
            table.writerow([*map(run.row.get, names), next(errors), run.is_held(own), next(errors)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=ROOT.parent / "shared/gpu-runs/runs.csv")
    parser.add_argument("--keep", type=Path, help="a folder for the records, to use them again")
    parser.add_argument("--errors", type=Path, default=ROOT / "docs/speed-errors.csv")
    options = parser.parse_args()
    if not options.runs.is_file():
        sys.exit(f"{options.runs} is absent; give --runs")
    os.environ["TRAINMARK_EMULATOR"] = "off"  # It gives no time.
    runs = read_runs(options.runs)
    grid = [dict(zip(GRID, each, strict=True)) for each in itertools.product(*GRID.values())]
    with tempfile.TemporaryDirectory() as folder:
        kept = options.keep or Path(folder)
        kept.mkdir(exist_ok=True)
        own, *others = price(runs, [{}, *grid], options.runs.parent / "shapes", kept)

    sources = {run.row["source"] for run in runs}
    fitted = {}
    for left_out in [*sorted(sources), "none"]:
        best = min(range(len(grid)), key=lambda at: misfit(runs, others[at], sources - {left_out}))
        fitted[left_out] = others[best]
        print(f"without {left_out}:", *(f"{key}={value:.3g}" for key, value in grid[best].items()))
    held_out = [fitted[run.row["source"]][at] for at, run in enumerate(runs)]
    priced = list(zip(runs, own, strict=True))
    write_errors(options.errors, priced, held_out)
    return 0 if report(priced, list(zip(runs, held_out, strict=True))) else 1


if __name__ == "__main__":
    sys.exit(main())
