"""Holds `fit` against training runs that other people measured on real GPUs.

It reads the `plain` rows of the table that --runs names, whose column `flags` says
how to ask `fit` about each. Targets: a median error of the peak of at most 2%, nine in ten within
10%, no finished run refused, and no failed run said to fit.
"""

import argparse
import csv
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from running import ROOT, trainmark, verdict

Row = dict[str, str]

GIB = 2**30
BATCH = re.compile(r" --batch \d+")


@dataclass(frozen=True)
class Judged:
    row: Row
    fits: bool | None  # None where `fit` gave no answer.
    peak: float | None
    is_by_margin: bool  # And not by the emulator.

    @property
    def finished(self) -> bool:
        return self.row["outcome"] == "ok"

    @property
    def error(self) -> float | None:
        measured = self.row["peak_allocated_bytes"]
        return self.peak / float(measured) - 1 if measured and self.peak else None

    @property
    def has_flat_adapters(self) -> bool:
        """The older FSDP with frozen weights; bench/flat_fsdp.py shows what that holds."""
        return self.row["parallel"] == "fsdp1" and self.row["method"] != "full"


def judge(shape: Path, flags: str, rows: list[Row], store: Path) -> list[Judged]:
    """One command answers for the rows that differ only in their batch."""
    batches = ",".join(sorted({row["batch"] for row in rows}, key=int))
    _, document = trainmark(store, "fit", shape, *flags.split(), "--batch", batches)
    trials = {trial["parameters"]["batch"]: trial for trial in document["trials"]}
    judged = []
    for row in rows:
        trial = trials[row["batch"]]
        fits = {"ok": True, "predicted-out-of-memory": False}.get(trial["outcome"])
        peak = trial["metrics"].get("peak_memory_bytes", {}).get("value")
        is_by_margin = "predicted-by-margin" in trial["warning_codes"]
        judged.append(Judged(row, fits, peak, is_by_margin))
    return judged


def describe(each: Judged) -> str:
    row = each.row
    precision = row["flags"].split("--precision ")[1].split()[0]
    measured = row["peak_allocated_bytes"]
    cells = [
        row["id"],
        f"{row['model']} {row['method']} {precision} batch {row['batch']} x{row['devices']}",
        f"{int(measured) / GIB:.2f}" if measured else row["outcome"],
        f"{each.peak / GIB:.2f}" if each.peak else "",
        "" if each.error is None else f"{each.error:+.1%}",
        "WRONG VERDICT " * (each.fits != each.finished) + "by the margin" * each.is_by_margin,
    ]
    return "| " + " | ".join(cells) + " |"


def summarise(title: str, judged: list[Judged]) -> bool:
    errors = [abs(each.error) for each in judged if each.error is not None]
    finished = [each for each in judged if each.finished]
    failed = [each for each in judged if not each.finished]
    refused = sum(each.fits is not True for each in finished)
    passed = sum(each.fits is True for each in failed)
    checks = {
        f"{refused} of {len(finished)} finished runs refused": refused == 0,
        f"{passed} of {len(failed)} failed runs said to fit": passed == 0,
    }
    if errors:
        median, near = statistics.median(errors), sum(error <= 0.1 for error in errors)
        checks[f"median error {median:.1%}"] = median <= 0.02
        checks[f"{near} of {len(errors)} within 10%"] = near >= 0.9 * len(errors)
    print(f"\n{title}")
    for text, met in checks.items():
        print(f"  {text}: {verdict(met)}")
    return all(checks.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=ROOT.parent / "shared/gpu-runs/runs.csv")
    parser.add_argument("--only", default="", help="a pattern for a row's model and flags")
    options = parser.parse_args()
    if not options.runs.is_file():
        sys.exit(f"{options.runs} is absent; give --runs")
    studies: dict[tuple[str, str], list[Row]] = {}
    with options.runs.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["match"] == "plain" and re.search(
                options.only, f"{row['model']} {row['flags']}"
            ):
                studies.setdefault((row["model"], BATCH.sub("", row["flags"])), []).append(row)

    print("| run | settings | measured, GiB | predicted | error | |\n" + "| --- " * 6 + "|")
    judged = []
    with tempfile.TemporaryDirectory() as store:
        for (model, flags), rows in studies.items():
            for each in judge(options.runs.parent / "shapes" / model, flags, rows, Path(store)):
                print(describe(each), flush=True)
                judged.append(each)
    met = summarise("All runs", judged)
    summarise("With adapters under the older FSDP", [j for j in judged if j.has_flat_adapters])
    summarise("The others", [j for j in judged if not j.has_flat_adapters])
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
