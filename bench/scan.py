"""How fast trainmark reads logs, beside a Python `re` loop, ripgrep and cat in the same run.

One line in ten holds all six metrics. The log is in the page cache, and each time is the best of
a few runs. Exits with 1 if a target is missed or trainmark's medians are not Python's.
"""

import argparse
import json
import math
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from running import BINARY

PATTERNS = {
    "throughput": r"throughput: *(.*?) samples/sec",
    "loss": r"total loss: *(\d*\.\d*)",
    "mlm_loss": r"mlm_loss: *(\d*\.\d*)",
    "nsp_loss": r"nsp_loss: *(\d*\.\d*)",
    "mlm_acc": r"mlm_acc: *(.*?) %",
    "latency": r"latency avg: *(.*?) ms",
}
PYTHON_LOOP = """
import json, re, statistics, sys
patterns = [(re.compile(text), []) for text in sys.argv[2:]]
for line in open(sys.argv[1]):
    for pattern, values in patterns:
        if match := pattern.search(line):
            values.append(float(match[1]))
print(json.dumps([statistics.median(values) for _, values in patterns]))
"""
WORDS = [
    "loader",
    "worker",
    "shard",
    "prefetch",
    "queue",
    "bucket",
    "allreduce",
    "finished",
    "in",
    "reading",
    "tensor",
    "memory",
    "allocated",
    "checkpoint",
    "optimizer",
    "scheduler",
    "learning",
    "rate",
    "tokens",
    "batch",
    "sequence",
    "cache",
    "rank",
]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    mebibytes: float
    out: str


def log_line(number: int, draw: random.Random) -> str:
    head = f"2026-01-05 08:{number // 60 % 60:02}:{number % 60:02},{draw.randrange(1000):03} INFO"
    if number % 10:
        words = " ".join(draw.choices(WORDS, k=draw.randrange(4, 12)))
        return f"{head} [rank {number % 8}] {words} {draw.randrange(10**6)}\n"
    loss = [f"{draw.uniform(0.1, 11):.4f}" for _ in range(3)]
    return (
        f"{head} step {number} - total loss: {loss[0]} - mlm_loss: {loss[1]} - nsp_loss: {loss[2]}"
        f" - mlm_acc: {draw.uniform(0, 70):.2f} % - latency avg: {draw.uniform(90, 99):.2f} ms"
        f" - throughput: {draw.uniform(900, 1100):.1f} samples/sec\n"
    )


def write_log(path: Path, megabytes: int) -> None:
    draw = random.Random(0)
    block = "".join(log_line(number, draw) for number in range(20_000)).encode()
    with path.open("wb") as file:
        for _ in range(math.ceil(megabytes * 1e6 / len(block))):
            file.write(block)


def cost_of(words: list[str], repeats: int) -> Cost:
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as out:
            start = time.perf_counter()
            process = subprocess.Popen(words, stdout=out, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                sys.exit(f"{shlex.join(words)} exited with {process.returncode}")
            out.seek(0)
            cpu = usage.ru_utime + usage.ru_stime
            costs.append(Cost(wall, cpu, usage.ru_maxrss / 1024, out.read()))
    return min(costs, key=lambda cost: cost.wall)


def measure(folder: Path, megabytes: int, repeats: int) -> dict[str, Cost]:
    log, tenth = folder / "log", folder / "tenth"
    write_log(log, megabytes)
    write_log(tenth, max(megabytes // 10, 1))
    binary = str(BINARY)
    scan = [binary, "scan", "--format", "json"]
    scan += [f"--metric={name}={pattern}" for name, pattern in PATTERNS.items()]
    auto = [binary, "scan", "--format", "json", "--preset", "auto"]
    ripgrep = ["rg", "--count", *(f"--regexp={pattern}" for pattern in PATTERNS.values())]
    sweep = [binary, "sweep", "--store", str(folder / "store"), "--format", "json", "--base-cmd"]
    copy = f"cat {shlex.quote(str(log))} | cat > {shlex.quote(str(folder / 'copy'))}"
    return {
        "scan": cost_of([*scan, str(log)], repeats),
        "scan, a tenth of the log": cost_of([*scan, str(tenth)], repeats),
        "--preset auto": cost_of([*auto, str(log)], repeats),
        "--preset auto, a tenth": cost_of([*auto, str(tenth)], repeats),
        "Python re": cost_of([sys.executable, "-c", PYTHON_LOOP, str(log), *PATTERNS.values()], 1),
        "ripgrep --count": cost_of([*ripgrep, str(log)], repeats),
        "sweep of cat": cost_of([*sweep, f"cat {shlex.quote(str(log))}"], repeats),
        "piped to cat > file": cost_of(["sh", "-c", copy], repeats),
    }


def missed_targets(costs: dict[str, Cost], clock: str) -> int:
    def ratio(slow: str, fast: str) -> float:
        return float(getattr(costs[slow], clock) / getattr(costs[fast], clock))

    captured = json.loads(costs["sweep of cat"].out)["trials"][0]["attempts"][0]["seconds"]
    checks = [
        ("scan's speed over Python's", ratio("Python re", "scan"), 25, math.inf),
        ("scan's speed over ripgrep's", ratio("ripgrep --count", "scan"), 0.5, math.inf),
        ("scan's time at ten times the log", ratio("scan", "scan, a tenth of the log"), 0, 12),
        ("scan's memory in MiB, at most", costs["scan"].mebibytes, 0, 64),
        (
            "auto's time at ten times the log",
            ratio("--preset auto", "--preset auto, a tenth"),
            0,
            12,
        ),
        ("auto's memory in MiB, at most", costs["--preset auto"].mebibytes, 0, 64),
        ("capture's speed over cat's", costs["piped to cat > file"].wall / captured, 0.5, math.inf),
    ]
    print("\n| figure | measured | target | |\n| --- | ---: | --- | --- |")
    for name, figure, least, most in checks:
        target = f"at least {least}" if least else f"at most {most}"
        print(
            f"| {name} | {figure:.2f} | {target} | {'' if least <= figure <= most else 'missed'} |"
        )
    return sum(not least <= figure <= most for _, figure, least, most in checks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu if busy")
    parser.add_argument("--quick", action="store_true", help="a smoke run that judges no speed")
    options = parser.parse_args()
    megabytes, repeats = (5, 1) if options.quick else (options.megabytes, 3)
    with tempfile.TemporaryDirectory() as folder:
        costs = measure(Path(folder), megabytes, repeats)

    print(f"| {megabytes} MB | wall s | CPU s |\n| --- | ---: | ---: |")
    for name, cost in costs.items():
        print(f"| {name} | {cost.wall:.3f} | {cost.cpu:.3f} |")
    metrics = json.loads(costs["scan"].out)["trials"][0]["metrics"]
    ours = [metrics[name]["value"] for name in PATTERNS]
    theirs = json.loads(costs["Python re"].out)
    if not all(map(math.isclose, ours, theirs)):
        sys.exit(f"the medians differ: {ours} against Python's {theirs}")
    found = json.loads(costs["--preset auto"].out)["trials"][0]["metrics"]["throughput"]["value"]
    if not math.isclose(found, theirs[0], rel_tol=0.01):
        sys.exit(f"--preset auto gives a throughput of {found} against Python's {theirs[0]}")
    return int(missed_targets(costs, options.clock) > 0 and not options.quick)


if __name__ == "__main__":
    sys.exit(main())
