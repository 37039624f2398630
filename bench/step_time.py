"""Whether measuring changes what is measured.

In interleaved rounds: trainmark's step against a bare PyTorch loop's, and a forked attempt's
against a fresh one's. Then the share of a core that the harness takes while a model steps.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from running import BINARY, Words, bare_loop, mean_and_noise, processor_seconds, trainmark, verdict

BATCH, WARMUP, STEPS = 4, 10, 90
MODEL: Words = ["model", "tiny-llama", "--seq", 128, "--batch", BATCH]


def compare(label: str, ours: list[float], theirs: list[float]) -> None:
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    mean, noise = mean_and_noise(ratios)
    print(
        f"{label}: {1e3 * statistics.median(ours):.2f} ms against "
        f"{1e3 * statistics.median(theirs):.2f} ms, ratio {mean:.3f} ± {noise:.3f} (two standard "
        f"errors, {len(ratios)} pairs): {verdict(abs(mean - 1) <= max(0.02, noise))}"
    )


def share_of_a_core(store: Path, seconds: float) -> float:
    words = [BINARY, *MODEL, "--steps", 10**6, "--python", sys.executable, "--store", store]
    with psutil.Popen(
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as engine:
        while not list(store.glob("runs/*/jobs/0/*/stdout.log")):
            time.sleep(0.1)
        time.sleep(1)
        harness = [engine.pid, *(agent.pid for agent in engine.children())]
        before = processor_seconds(harness)
        time.sleep(seconds)
        share = (processor_seconds(harness) - before) / seconds
        engine.terminate()
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8)
    rounds = parser.parse_args().rounds
    medians: dict[str, list[float]] = {"forked": [], "bare": [], "fresh": []}
    outside: dict[str, list[float]] = {"forked": [], "fresh": []}
    with tempfile.TemporaryDirectory() as folder, bare_loop() as train:
        train("full", 1, 1)  # Waits for its import.
        for number in range(rounds):
            for way in list(medians)[:: 1 if number % 2 else -1]:
                if way == "bare":
                    medians[way].append(
                        statistics.median(train("full", BATCH, WARMUP + STEPS)[WARMUP:])
                    )
                    continue
                flags: Words = [
                    "--steps",
                    STEPS,
                    "--warmup",
                    WARMUP,
                    *(["--fresh"] * (way == "fresh")),
                ]
                (trial,) = trainmark(Path(folder), *MODEL, *flags)[1]["trials"]
                medians[way].append(trial["metrics"]["step_seconds"]["value"])
                outside[way].append(
                    trial["attempts"][0]["seconds"] - sum(trial["attempts"][0]["steps"])
                )
        share = share_of_a_core(Path(folder, "waiting"), 10)
    compare("trainmark against the bare loop", medians["forked"], medians["bare"])
    compare("forked against fresh", medians["forked"], medians["fresh"])
    forked, fresh = (statistics.median(outside[way]) for way in outside)
    print(
        f"an attempt outside its steps: {forked:.2f} s forked, {fresh:.2f} s fresh: "
        f"{verdict(forked < 0.3)}"
    )
    print(f"the harness while a model steps: {share:.2%} of a core: {verdict(share < 0.01)}")


if __name__ == "__main__":
    main()
