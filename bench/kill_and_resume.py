"""Kills a batch search at random moments, and checks that `resume` ends with the same result.

The tests run 15 rounds of this. Nothing is timed, so a busy machine gives the same.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from running import BINARY, timed

# Its speed peaks at a batch of 12, and memory ends above 20. It notes each start.
TRAINER = """echo $1 $2 >> started
[ $1 -gt 20 ] && { echo "torch.OutOfMemoryError: CUDA out of memory." >&2; exit 1; }
echo speed $((1000 * $2 - 5 * ($1 - 12) * ($1 - 12)))
"""
SEARCH = [
    *("sweep", "--base-cmd", "sh train.sh {batch}", "--variations", "1|2"),
    *("--batch", "auto", "--metric", r"speed=speed (\d+)"),
]

# About as long as an attempt and its record take, so that a kill can land anywhere in them.
LONGEST_DELAY_SECONDS = 0.005
# A kill may come after the search has finished, and such a round is not counted.
TRIES_FOR_A_ROUND = 10


class Search:
    """One run of the search, in a new folder that holds its store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        (folder / "train.sh").write_text(TRAINER)
        (folder / "started").touch()

    def ask(self, *words: str) -> Any:
        flags = ("--store", "store", "--format", "json")
        return json.loads(timed([BINARY, *words, *flags], cwd=self.folder)[1])

    def starts(self) -> int:
        return (self.folder / "started").read_text().count("\n")

    def kill_after(self, starts: int, delay_seconds: float) -> bool:
        """Starts the search and kills it. Returns whether it was still unfinished."""
        words = [str(BINARY), *SEARCH, "--store", "store"]
        quiet = subprocess.DEVNULL
        stored = self.folder / "store/runs/1/run.json"
        with subprocess.Popen(words, cwd=self.folder, stdout=quiet, stderr=quiet) as engine:
            while engine.poll() is None and not (stored.exists() and self.starts() >= starts):
                time.sleep(0.0005)
            time.sleep(delay_seconds)
            engine.kill()
        return not self.ask("list")["runs"][0]["finished"]


def essence(document: Any) -> list[Any]:
    return [
        (t["name"], t["parameters"], t["outcome"], t["best"], t["metrics"].get("speed"))
        for t in document["trials"]
    ]


def kill_and_resume(folder: Path, rounds: int, moments: random.Random) -> None:
    whole = Search(folder / "whole")
    expected = essence(whole.ask(*SEARCH))
    killed = 0
    for number in range(rounds * TRIES_FOR_A_ROUND):
        # The rounds are spread over the search, and the first comes before any attempt.
        starts = whole.starts() * (number % rounds) // rounds
        search = Search(folder / str(number))
        killed += search.kill_after(starts, moments.uniform(0, LONGEST_DELAY_SECONDS))
        if (found := essence(search.ask("resume", "1"))) != expected:
            sys.exit(f"killed after {starts} attempts, it ends with\n{found}\nand not\n{expected}")
        # Only the attempt that was under way may run twice.
        if (repeated := search.starts() - whole.starts()) > 1:
            sys.exit(f"killed after {starts} attempts, it repeats {repeated}")
        if killed == rounds:
            return
    sys.exit(f"only {killed} of {rounds} kills came before the search had finished")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100, help="kills of an unfinished search")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        kill_and_resume(Path(folder), options.rounds, random.Random(options.seed))
    print(f"{options.rounds} searches were killed, and each resumed to the same result")


if __name__ == "__main__":
    main()
