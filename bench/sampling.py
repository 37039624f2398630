"""The share of a core that trainmark takes while it samples an attempt that does nothing.

The baseline reads the same processes through psutil, as often. The GPUs are the tests' stand-in,
which reads files: its cost is not that of a real driver.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from running import BINARY, ROOT, print_headings, print_row, processor_seconds

STAND_IN = ROOT / "build/sanitize/stand_in"
TARGET = 0.01
PERIOD = 0.25

IDLE = """\
import os, sys, threading, time
processes, threads = map(int, sys.argv[1:])
first = all(os.fork() for _ in range(processes - 1))
for _ in range(threads - 1):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
if first:
    time.sleep(0.5)
    open("ready", "w").close()
while not os.path.exists("done"):
    time.sleep(0.5)
print("speed 1")
"""


def add_gpus(folder: Path, count: int) -> dict[str, str]:
    readings = {"name": "NVIDIA H200", "total": 1 << 37, "used": 0, "percent": 0, "milliwatts": 1}
    for index in range(count):
        (folder / str(index)).mkdir(parents=True)
        for name, reading in readings.items():
            (folder / str(index) / name).write_text(f"{reading}\n")
    return {"LD_LIBRARY_PATH": str(STAND_IN), "STAND_IN_GPUS": str(folder)} if count else {}


def measure(case: tuple[int, int, int], seconds: float) -> tuple[float, float]:
    """Our share of a core, and the baseline's."""
    processes, threads, gpus = case
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "idle.py").write_text(IDLE)
        words = ["sweep", "--base-cmd", f"idle.py {processes} {threads}", "--metric", r"s=d (\d)"]
        with subprocess.Popen(
            [BINARY, *words, "--python", sys.executable, "--store", "store"],
            cwd=folder,
            env=os.environ | add_gpus(folder / "gpus", gpus),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as run:
            while not (folder / "ready").exists():
                if run.poll() is not None:
                    sys.exit("the sweep failed")
                time.sleep(0.05)
            engine = psutil.Process(run.pid)
            agents = engine.children()
            harness = [engine.pid, *(agent.pid for agent in agents)]
            ours, theirs, start = processor_seconds(harness), time.process_time(), time.monotonic()
            while time.monotonic() - start < seconds:
                for child in agents[0].children(recursive=True):
                    child.memory_info()
                time.sleep(PERIOD)
            ours, theirs = processor_seconds(harness) - ours, time.process_time() - theirs
            elapsed = time.monotonic() - start
            (folder / "done").touch()
    return ours / elapsed, theirs / elapsed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="2 s a row, and not 20")
    options = parser.parse_args()
    cases = [(1, 1, 0), (8, 64, 0)] + ([(8, 64, 8)] if STAND_IN.is_dir() else [])
    print_headings(
        "processes", "threads each", "stand-in GPUs", "trainmark", "psutil loop", "ratio"
    )
    worst = 0.0
    for case in cases:
        ours, theirs = measure(case, 2 if options.quick else 20)
        cells = [*map(str, case), f"{ours:.3%}", f"{theirs:.3%}", f"{ours / theirs:.2f}"]
        print_row(*cells)
        worst = max(worst, ours)
    print(f"\nLargest share of a core: {worst:.2%} (target under {TARGET:.0%})")
    return int(worst >= TARGET and not options.quick)


if __name__ == "__main__":
    sys.exit(main())
