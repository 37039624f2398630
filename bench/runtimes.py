"""trainmark's latency in each runtime against a bare loop's, in turns of a few steps.

It needs onnxruntime, onnxscript and openvino. runtime_loop.py has the model and the bare loop.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from running import ROOT, Words, mean_and_noise, trainmark, verdict
from runtime_loop import BATCH, TURN

LOOP = ROOT / "bench/runtime_loop.py"


def ratio_in_turns(runtime: str, rounds: int) -> tuple[float, float]:
    """The median ratio of a pair of processes, and our median step."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/turns", "w+") as turns:
        address = os.environ["BARE_LOOP"] = f"{folder}/socket"
        with subprocess.Popen([sys.executable, LOOP, runtime, address], stdout=turns) as bare:
            while not os.path.exists(address):
                if bare.poll() is not None:
                    sys.exit("the bare loop failed")
                time.sleep(0.2)
            words: Words = ["model", f"{LOOP}:build", "--mode", "infer", "--runtime", runtime]
            words += ["--batch", BATCH, "--steps", rounds * TURN, "--warmup", 0, "--device", "cpu"]
            try:
                (trial,) = trainmark(Path(folder, "store"), *words)[1]["trials"]
            finally:
                bare.kill()
        turns.seek(0)
        theirs = [list(map(float, line.split())) for line in turns.readlines()[1:]]
    steps = trial["attempts"][0]["steps"]
    # Our turns begin a step or two before a multiple of TURN, so the last two are left out too.
    late = slice(TURN // 2, TURN - 2)
    ours = [steps[start : start + TURN] for start in range(0, len(steps), TURN)]
    ratios = [
        statistics.median(own[late]) / statistics.median(other[late])
        for own, other in zip(ours[1:], theirs[1:], strict=False)
    ]
    return statistics.median(ratios), statistics.median(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=4, help="of processes, for each runtime")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--runtime", default="torch,onnxruntime,openvino")
    options = parser.parse_args()
    for runtime in options.runtime.split(","):
        pairs = [ratio_in_turns(runtime, options.rounds) for _ in range(options.pairs)]
        ratios, steps = zip(*pairs, strict=True)
        mean, noise = mean_and_noise(ratios)
        print(
            f"{runtime}: {1e3 * statistics.median(steps):.1f} ms, {mean:.3f} ± {noise:.3f} of the "
            f"bare loop's (two standard errors): {verdict(abs(mean - 1) <= 0.03)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
