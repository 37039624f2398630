"""Starts the program and the bare loop for the benchmarks, times them, and words results."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("TRAINMARK_BINARY", ROOT / "build/trainmark")).resolve()

Words = list[str | int | Path]
Loop = Callable[[str, int | str, int], Any]


def timed(words: Words, **options: Any) -> tuple[float, str]:
    """The wall time and standard output of a command that must succeed."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{words[0]} failed:\n{done.stderr[-3000:]}")
    return seconds, done.stdout


def trainmark(store: Path, *words: str | int | Path) -> tuple[float, Any]:
    """The wall time and result document of a command that runs trials."""
    seconds, text = timed(
        [BINARY, *words, "--python", sys.executable, "--store", store, "--format", "json"]
    )
    return seconds, json.loads(text)


def git(folder: Path, *words: str) -> str:
    who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    return subprocess.check_output(["git", *who, *words], cwd=folder, text=True)


@contextmanager
def bare_loop() -> Iterator[Loop]:
    """Gives a function from a method, batch and step count to what bare_loop.py answers."""
    words = [sys.executable, str(ROOT / "bench/bare_loop.py")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as loop:

        def train(method: str, batch: int | str, steps: int) -> Any:
            assert loop.stdin and loop.stdout
            print(method, batch, steps, file=loop.stdin, flush=True)
            return json.loads(loop.stdout.readline())

        yield train


def processor_seconds(pids: Iterable[int]) -> float:
    """The time that these processes have run, from the scheduler. Ticks would be too coarse."""
    lines = (Path(f"/proc/{pid}/schedstat").read_text() for pid in pids)
    return sum(int(line.split()[0]) for line in lines) / 1e9


def mean_and_noise(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and two of its standard errors."""
    return statistics.mean(values), 2 * statistics.stdev(values) / len(values) ** 0.5


def print_row(*cells: str) -> None:
    """A row of a Markdown table."""
    print("| " + " | ".join(cells) + " |", flush=True)


def print_headings(*headings: str) -> None:
    print_row(*headings)
    print_row(*["---"] * len(headings))


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
