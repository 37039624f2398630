"""The Slurm launcher's own cost at 100 and 1,000 trials, on a loopback cluster that this starts.

The jobs are held in the queue, so that only the launcher is measured. The baseline is what a
script does: one sbatch for each trial. Needs root and Slurm's Debian packages.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

import psutil
from running import BINARY, ROOT, print_headings, print_row

sys.path.insert(0, str(ROOT / "tests/e2e"))
slurm_cluster = importlib.import_module("slurm_cluster")


def measure(cluster: Any, trials: int, watch_seconds: float) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | cluster.variables | {"TRAINMARK_STORE": folder}

        def timed(*words: str) -> float:
            start = time.perf_counter()
            subprocess.run([BINARY, *words], env=variables, check=True, capture_output=True)
            return time.perf_counter() - start

        variations = "|".join(map(str, range(trials)))
        sweep = ("sweep", "--base-cmd", "echo", "--variations", variations, "--metric", r"n=(\d+)")
        submit = timed(*sweep, "--slurm", "--yes", "--detach", "--sbatch=--hold")
        if len(cluster.run("squeue", "-hr").splitlines()) != trials:
            sys.exit("not every trial is in the queue")
        show = timed("show", "last")
        quiet = subprocess.DEVNULL
        command = [str(BINARY), "resume", "last"]
        with psutil.Popen(command, env=variables, stdout=quiet, stderr=quiet) as engine:
            time.sleep(2)
            before = sum(engine.cpu_times()[:4])
            time.sleep(watch_seconds)
            share = (sum(engine.cpu_times()[:4]) - before) / watch_seconds
            memory = engine.memory_info().rss
            engine.terminate()
        cancel = timed("cancel", "last")

    start = time.perf_counter()
    for _ in range(trials):
        cluster.run("sbatch", "--hold", "--wrap=true")
    loop = time.perf_counter() - start
    cluster.run("scancel", "--me")
    seconds = [f"{figure:.2f} s" for figure in (submit, loop, show, cancel)]
    return [f"{trials:,}", *seconds, f"{share:.2%}", f"{memory / 2**20:.0f} MiB"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 trials only")
    options = parser.parse_args()
    if reason := slurm_cluster.obstacle():
        print(f"Not measured: {reason}.")
        return 0
    print_headings(
        "trials", "submit", "an sbatch each", "`show`", "`cancel`", "core while waiting", "memory"
    )
    with slurm_cluster.Cluster() as cluster:
        for trials in (20,) if options.quick else (100, 1000):
            row = measure(cluster, trials, 2 if options.quick else 20)
            print_row(*row)
    return 0


if __name__ == "__main__":
    sys.exit(main())
