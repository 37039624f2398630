"""Races optimum-benchmark to the best batch of a small Llama. See docs/benchmarks.md."""

import argparse
import importlib.metadata
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from running import ROOT, Words, bare_loop, timed, trainmark, verdict

METHODS = ("full", "lora")
BATCHES = (1, 2, 4, 8, 16)
WARMUP, STEPS = 40, 100  # The peer's own recipe.
MODEL: Words = ["model", "tiny-llama", "--seq", 128, "--method", ",".join(METHODS)]

Choice = dict[str, int]


def peer_python() -> Path:
    home = Path(
        os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "trainmark/optimum-benchmark"
    )
    uv: Words = [Path(sys.executable).with_name("uv"), "--system-certs", "--quiet"]
    if not home.exists():
        timed([*uv, "venv", "--python", sys.executable, home])
    packages: Words = [
        "-r",
        ROOT / "bench/peer-requirements.txt",
        f"torch=={importlib.metadata.version('torch')}",
    ]
    timed([*uv, "pip", "install", "--compile-bytecode", "--python", home / "bin/python", *packages])
    return home / "bin/python"


def run_peer(folder: Path) -> tuple[float, Choice]:
    """One process asks for all trials of a method, so its own import is paid only twice."""
    start: Words = [peer_python(), ROOT / "bench/peer_trial.py", folder / "model"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    timed(start, env=offline)
    seconds = sum(
        timed([*start, method, *BATCHES], env=offline, cwd=folder)[0] for method in METHODS
    )
    rates = {
        method: json.loads((folder / f"model/{method}.json").read_text()) for method in METHODS
    }
    return seconds, {method: int(max(rate, key=rate.get)) for method, rate in rates.items()}


def run_ours(store: Path, *flags: str | int | Path) -> tuple[float, Choice]:
    seconds, document = trainmark(store, *MODEL, *flags)
    winners = [trial["parameters"] for trial in document["trials"] if trial["best"]]
    return seconds, {winner["method"]: int(winner["batch"]) for winner in winners}


def run_bare_grid() -> float:
    start = time.perf_counter()
    with bare_loop() as train:
        for method in METHODS:
            for batch in BATCHES:
                train(method, batch, WARMUP + STEPS)
    return time.perf_counter() - start


def exhaust(choices: list[Choice], rounds: int) -> dict[str, dict[int, list[float]]]:
    """Samples a second in each round, for the grid and for every size that anyone chose."""
    rates: dict[str, dict[int, list[float]]] = {
        method: {batch: [] for batch in sorted({*BATCHES, *(choice[method] for choice in choices)})}
        for method in METHODS
    }
    with bare_loop() as train:
        for _ in range(rounds):
            for method, by_batch in rates.items():
                for batch, seen in by_batch.items():
                    seen.append(batch / statistics.median(train(method, batch, 30)[5:]))
    return rates


def judge(choice: Choice, rates: dict[str, dict[int, list[float]]]) -> str:
    parts = []
    for method, batch in choice.items():
        best = max(rates[method].values(), key=statistics.median)
        ratios = [ours / top for ours, top in zip(rates[method][batch], best, strict=True)]
        loss = 1 - statistics.median(rates[method][batch]) / statistics.median(best)
        noise = 2 * statistics.stdev(ratios) / len(ratios) ** 0.5
        parts.append(
            f"{method} {batch}, {loss:.1%} ± {noise:.1%} below the best "
            f"({verdict(loss <= max(0.05, noise))})"
        )
    return "; ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=3, help="how often ours runs")
    parser.add_argument("--rounds", type=int, default=7, help="of the exhaustive run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = folder / "store"
        peer, peer_choice = run_peer(folder)
        print(f"optimum-benchmark: {peer:.1f} s", flush=True)
        ways: dict[str, Words] = {
            "with default flags": [],
            "on the grid's range": ["--max-batch", max(BATCHES)],
        }
        searches = {
            way: [run_ours(store, *flags) for _ in range(options.searches)]
            for way, flags in ways.items()
        }
        grid = ",".join(map(str, BATCHES))
        equal = run_ours(store, "--batch", grid, "--warmup", WARMUP, "--steps", STEPS)[0]
        bare = run_bare_grid()
    choices = [choice for runs in searches.values() for _, choice in runs]
    rates = exhaust([peer_choice, *choices], options.rounds)

    print(f"  it chose {judge(peer_choice, rates)}")
    medians = []
    for way, runs in searches.items():
        medians.append(statistics.median(seconds for seconds, _ in runs))
        ratio = peer / medians[-1]
        print(
            f"trainmark {way}: {medians[-1]:.1f} s, {ratio:.1f} times sooner: "
            f"{verdict(ratio >= 10)}"
        )
        for seconds, choice in runs:
            print(f"  {seconds:.1f} s: {judge(choice, rates)}")
    print(f"at equal step counts: {equal:.1f} s, {peer / equal:.1f} times sooner")
    print(
        f"a bare forked loop at those counts: {bare:.1f} s, "
        f"{bare / medians[0]:.1f} times the search and {bare / equal:.2f} times our grid"
    )
    for method, by_batch in rates.items():
        print(method, "samples/s:", {b: round(statistics.median(r)) for b, r in by_batch.items()})


if __name__ == "__main__":
    main()
