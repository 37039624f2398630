"""Races optimum-benchmark to the best batch of a small Llama. See docs/benchmarks.md.

Its parts can run one at a time. Each keeps what it measured in --state, and all that is there is
reported at the end.
"""

import argparse
import importlib.metadata
import json
import math
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from running import ROOT, Loop, Words, bare_loop, timed, trainmark, verdict

METHODS = ("full", "lora")
BATCHES = (1, 2, 4, 8, 16)
WARMUP, STEPS = 40, 100  # The peer's own recipe.
MODEL: Words = ["model", "tiny-llama", "--seq", 128, "--method", ",".join(METHODS)]

BEYOND_THE_GRID = (24, 32, 48, 64)
PARTS = ("peer", "search", "reference", "grid")
Choice = dict[str, int]
Round = dict[str, float]  # Samples a second, by batch.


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


def run_search(store: Path) -> dict[str, Any]:
    seconds, document = trainmark(store, *MODEL)
    findings = dict(zip(METHODS, document["findings"], strict=True))
    return {"seconds": seconds, "findings": findings}


def run_bare_grid() -> float:
    start = time.perf_counter()
    with bare_loop() as train:
        for method in METHODS:
            for batch in BATCHES:
                train(method, batch, WARMUP + STEPS)
    return time.perf_counter() - start


def against(rounds: list[Round], one: str, other: str) -> tuple[float, float]:
    """The median ratio of two sizes within a round, and two standard errors of it."""
    logs = [math.log(each[one] / each[other]) for each in rounds if one in each and other in each]
    return math.exp(statistics.median(logs)), 2.5 * statistics.stdev(logs) / len(logs) ** 0.5


def best_of(rounds: list[Round]) -> str:
    sizes = list(rounds[-1])
    return max(sizes, key=lambda size: sum(math.log(against(rounds, size, o)[0]) for o in sizes))


def run_reference(train: Loop, method: str, chosen: set[int], sets: int) -> list[Round]:
    """Sets of new processes in turns. After the first, sizes far behind stay only if chosen."""
    sizes = sorted({*BATCHES, *BEYOND_THE_GRID, *chosen})
    rounds: list[Round] = []
    for count in [8, *[20] * sets]:
        for seconds in train(method, ",".join(map(str, sizes)), count):
            rounds.append({str(b): b / s for b, s in zip(sizes, seconds, strict=True)})
        best = best_of(rounds)
        near = sorted(sizes, key=lambda size: -against(rounds, str(size), best)[0])
        near = near[:2] + [size for size in near if sum(against(rounds, str(size), best)) > 0.9]
        sizes = sorted({*near, *chosen})
    return rounds


def report_choices(state: dict[str, Any]) -> None:
    right = uncertain = total = 0
    for method in METHODS:
        rounds = state["reference"][method]
        best = best_of(rounds)
        shares = {size: f"{against(rounds, size, best)[0]:.0%}" for size in rounds[0]}
        print(f"{method}: the best is {best}, in {len(rounds)} rounds; {shares}")
        for search in state["search"]:
            finding = search["findings"][method]
            ratio, noise = against(rounds, str(finding["batch"]), best)
            sure = "certain" if finding["certain"] else "uncertain"
            print(f"  chose {finding['batch']}, {sure}: {1 - ratio:.1%} ± {noise:.1%} below it")
            total += 1
            right += ratio >= 0.95 or not finding["certain"]
            uncertain += not finding["certain"]
    print(f"{right} of {total} within 5% or uncertain: {verdict(right >= 0.9 * total)}")
    print(f"{uncertain} of {total} uncertain: {verdict(uncertain <= 0.3 * total)}")


def report(state: dict[str, Any]) -> None:
    peer = state.get("peer", {}).get("seconds")
    if peer:
        print(f"optimum-benchmark: {peer:.1f} s; it chose {state['peer']['choice']}")
    if "search" in state:
        times = [round(search["seconds"], 1) for search in state["search"]]
        ours = statistics.median(times)
        print(f"trainmark with default flags: {ours:.1f} s, the median of {times}")
        if peer:
            print(f"  {peer / ours:.1f} times sooner: {verdict(peer / ours >= 25)}")
    if "reference" in state:
        report_choices(state)
    for way, seconds in state.get("grid", {}).items():
        print(f"{way} on the peer's grid and step counts: {seconds:.1f} s")


def run_part(part: str, options: argparse.Namespace, state: dict[str, Any], folder: Path) -> Any:
    if part == "peer":
        seconds, choice = run_peer(folder)
        return {"seconds": seconds, "choice": choice}
    if part == "search":
        state.pop("reference", None)  # It may lack what these searches choose.
        return [run_search(folder / "store") for _ in range(options.searches)]
    if part == "grid":
        flags: Words = [
            "--batch",
            ",".join(map(str, BATCHES)),
            "--warmup",
            WARMUP,
            "--steps",
            STEPS,
        ]
        ours = trainmark(folder / "store", *MODEL, *flags)[0]
        return {"trainmark": ours, "a bare forked loop": run_bare_grid()}
    if "search" not in state:
        sys.exit("run the part search first")
    chosen = {m: {search["findings"][m]["batch"] for search in state["search"]} for m in METHODS}
    with bare_loop() as train:
        return {m: run_reference(train, m, chosen[m], options.sets) for m in METHODS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} or report (default: all)")
    parser.add_argument("--searches", type=int, default=5, help="each makes two choices")
    parser.add_argument("--sets", type=int, default=5, help="of 20 rounds, in the reference")
    parser.add_argument("--state", type=Path, default=ROOT / "build/race.json")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "report"}:
        parser.error(f"there is no part {unknown.pop()}")
    state = json.loads(options.state.read_text()) if options.state.exists() else {}
    for part in PARTS:
        if part in (options.parts or PARTS):
            with tempfile.TemporaryDirectory() as folder:
                state[part] = run_part(part, options, state, Path(folder))
            options.state.write_text(json.dumps(state))
    report(state)


if __name__ == "__main__":
    main()
