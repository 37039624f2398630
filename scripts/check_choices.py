"""Checks on a real GPU the verdicts that rest on turns, and prints rows for docs/hardware.md."""

import sys
import tempfile
from pathlib import Path

from check_gpu import ROOT, Finding, Rig, run_checks, value

sys.path.insert(0, str(ROOT / "bench"))

from three_commits import make_repository


def search(rig: Rig) -> Finding:
    """Against whole attempts at the choice and at sizes that double."""
    axes = ("model", rig.model, "--device", rig.device, "--seq", rig.seq)
    (found,) = rig.document(*axes)["findings"]
    sizes = ",".join(map(str, sorted({found["batch"], 8, 16, 32, 64, 128})))
    speeds = {
        int(trial["parameters"]["batch"]): value(trial, "samples_per_second")
        for trial in rig.trials(*axes, "--batch", sizes)
        if trial["outcome"] == "ok"
    }
    behind = 1 - speeds[found["batch"]] / max(speeds.values())
    certain = "certain" if found["certain"] else "uncertain"
    return behind <= 0.03, f"{found['batch']}, {certain}: {behind:.1%} behind the best of {sizes}"


def commits(rig: Rig, ref: str) -> Finding:
    words = ("compare", "--refs", f"base,{ref}", "--cmd", "train.py", "--profile")
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder), rig.device)
        speed = rig.document(*words, folder=Path(folder))["comparisons"][0]
    right = (speed["verdict"] == "regressed") == (ref == "slower")
    return right, f"{speed['verdict']}, {speed['change_percent']:+.2f}%"


CHECKS = {
    "the search's choice": search,
    "`compare --refs` of unchanged code": lambda rig: commits(rig, "unchanged"),
    "`compare --refs` with 5% more work": lambda rig: commits(rig, "slower"),
}

if __name__ == "__main__":
    sys.exit(run_checks(CHECKS, __doc__))
