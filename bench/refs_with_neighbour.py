"""`compare --refs` on real training, beside a neighbour that takes a core on and off.

The runs can be made a few at a time: each is added to --state, and all there are counted.
"""

import argparse
import json
import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from running import BINARY, ROOT, verdict
from three_commits import make_repository


def neighbour(seed: int) -> None:
    draw = random.Random(seed)
    while True:
        end = time.monotonic() + draw.uniform(0.5, 4)
        while time.monotonic() < end:
            pass
        time.sleep(draw.uniform(0.5, 4))


def compare(folder: Path, case: str) -> dict[str, Any]:
    words = ["compare", "--refs", f"base,{case}", "--cmd", "train.py", "--profile"]
    busy = multiprocessing.Process(target=neighbour, args=(time.time_ns(),), daemon=True)
    busy.start()
    start = time.perf_counter()
    done = subprocess.run(
        [str(BINARY), *words, "--python", sys.executable, "--format", "json"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - start
    busy.kill()
    if not done.stdout:
        sys.exit(done.stderr[-3000:])
    speed = json.loads(done.stdout)["comparisons"][0]
    return speed | {"seconds": seconds, "alarm": done.returncode != 0}


def report(case: str, runs: list[dict[str, Any]]) -> None:
    verdicts = [run["verdict"] for run in runs]
    if case == "unchanged":
        met = not any(run["alarm"] for run in runs)
    else:
        met = verdicts.count("regressed") >= 0.9 * len(runs)
    print(
        f"{case}: { {each: verdicts.count(each) for each in sorted(set(verdicts))} }, "
        f"{sum(run['alarm'] for run in runs)} alarms; the median change is "
        f"{statistics.median(run['change_percent'] or 0 for run in runs):.1f}%, after "
        f"{statistics.median(run['seconds'] for run in runs):.0f} s: "
        + (verdict(met) if len(runs) >= 20 else f"only {len(runs)} of 20 runs")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="of each case, with those in --state")
    parser.add_argument("--state", type=Path, default=ROOT / "build/refs_with_neighbour.json")
    options = parser.parse_args()
    state: dict[str, list[dict[str, Any]]] = {"unchanged": [], "slower": []}
    if options.state.exists():
        state = json.loads(options.state.read_text())
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder))
        while len(state[case := min(state, key=lambda name: len(state[name]))]) < options.runs:
            run = compare(Path(folder), case)
            state[case].append(run)
            options.state.write_text(json.dumps(state))
            print(
                f"{case}: {run['verdict']}, {run['change_percent'] or 0:.1f}% "
                f"in {run.get('rounds')} rounds and {run['seconds']:.0f} s",
                flush=True,
            )
    for case, runs in state.items():
        if runs:
            report(case, runs)


if __name__ == "__main__":
    main()
