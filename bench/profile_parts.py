"""Plants a delay in each part of a step, and sees what `profile` finds. See docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from planted_scripts import FRAMEWORKS, Framework
from running import verdict

ACCUMULATE = 2
FOR_EACH_BATCH = {"data": 10, "forward": 15, "backward": 20}  # Milliseconds.
FOR_EACH_STEP = {"optimizer": 12, "other": 8}
PARTS = ("data", "forward", "backward", "communication", "optimizer", "other")
# Of a batch: samples, tokens, and tokens without padding.
COUNTS = {"samples_per_second": 4, "tokens_per_second": 64, "real_tokens_per_second": 56}


def value(trial: Any, name: str) -> float:
    return trial["metrics"][name]["value"] or 0


def errors(framework: Framework, folder: Path) -> tuple[dict[str, float], bool]:
    """What each part gained beyond its delay, as a share of the step; and if counts are exact."""
    delays = [f"--{part}={delay}" for part, delay in (FOR_EACH_BATCH | FOR_EACH_STEP).items()]
    _, bare = framework.profile(folder, f"--accumulate={ACCUMULATE}")
    _, slow = framework.profile(folder, f"--accumulate={ACCUMULATE}", *delays)
    planted = {part: ACCUMULATE * delay for part, delay in FOR_EACH_BATCH.items()} | FOR_EACH_STEP
    if slow["metrics"]["data_seconds"]["value"] is None:
        planted["other"] += planted.pop("data")
    step = value(slow, "step_seconds")
    gained = {
        part: value(slow, f"{part}_seconds") - value(bare, f"{part}_seconds") for part in PARTS
    }
    exact = all(
        abs(value(slow, rate) * step - count * ACCUMULATE * framework.ranks) < 1e-6
        for rate, count in COUNTS.items()
    )
    return {part: (gained[part] - planted.get(part, 0) / 1000) / step for part in PARTS}, exact


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frameworks", nargs="*", default=list(FRAMEWORKS))
    print(f"{'error, % of the step':20}", *(f"{part[:9]:>9}" for part in PARTS), " counts")
    for name in parser.parse_args().frameworks:
        with tempfile.TemporaryDirectory() as folder:
            found, exact = errors(FRAMEWORKS[name], Path(folder))
        met = exact and max(map(abs, found.values())) < 0.05
        cells = (f"{100 * error:+9.1f}" for error in found.values())
        print(f"{name:20}", *cells, " exact" if exact else " WRONG", verdict(met), flush=True)


if __name__ == "__main__":
    main()
