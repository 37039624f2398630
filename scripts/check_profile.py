"""Checks `profile` on a real GPU, and prints rows for the table in docs/hardware.md."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from check_gpu import ROOT, Finding, Trial, agree, value

BINARY = Path(os.environ.get("TRAINMARK_BINARY", "build/trainmark")).resolve()
SCRIPT = [sys.executable, str(ROOT / "tests/e2e/scripts/on_gpu.py")]
VARIABLES = os.environ | {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}  # Needed for determinism.
STORE = tempfile.TemporaryDirectory()


@functools.cache
def profile(mode: str, *flags: str, steps: int = 100_000) -> Trial:
    words = [str(BINARY), "profile", "--store", STORE.name, "--format", "json", *flags, "--"]
    words += [*SCRIPT, f"--mode={mode}", f"--steps={steps}"]
    done = subprocess.run(words, capture_output=True, text=True, env=VARIABLES)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)["trials"][0]


def printed(text: str) -> dict[str, Any]:
    return dict(line.split() for line in text.splitlines())


@functools.cache
def alone(mode: str) -> dict[str, Any]:
    words = [sys.executable, "-Wignore", *SCRIPT[1:], f"--mode={mode}", "--steps=50"]
    return printed(subprocess.check_output(words, text=True, env=VARIABLES))


def step_time(mode: str) -> Finding:
    ours = value(profile(mode), "step_seconds")
    return agree(1000 * ours, 1000 * float(alone(mode)["step"]), 0.05, "ms")


def peak_memory() -> Finding:
    ours = value(profile(""), "peak_memory_bytes")
    return agree(ours / 2**30, int(alone("")["peak"]) / 2**30, 0.01, "GiB")


def no_harm() -> Finding:
    trial = profile("strict", "--steps=1000", steps=50)
    log = Path(trial["attempts"][0]["folder"], "stdout.log").read_text()
    same = printed(log)["losses"] == alone("strict")["losses"]
    return same, f"20 losses {'are the same' if same else 'differ'}, and nothing waited"


def planted() -> Finding:
    delays = {"forward": 0.03, "backward": 0.04, "optimizer": 0.01, "data": 0, "other": 0}
    slow, plain = profile("planted"), profile("")
    errors = [
        value(slow, f"{part}_seconds") - value(plain, f"{part}_seconds") - delay
        for part, delay in delays.items()
    ]
    worst = max(map(abs, errors)) / value(slow, "step_seconds")
    return worst < 0.05, f"the worst part is off by {worst:.1%} of the step"


def advice(mode: str, *expected: str) -> Finding:
    trial = profile(mode)
    found = {each["code"]: each["saves_percent"] for each in trial["advice"]}
    words = [code + (f" (up to {saves:.0f}%)" if saves else "") for code, saves in found.items()]
    step = f"{1000 * value(trial, 'step_seconds'):.1f} ms"
    return set(found) == set(expected), f"{step}: {', '.join(words) or 'none'}"


def scaler() -> Finding:
    trial = profile("fp16")
    skipped = int(trial["attempts"][0]["settings"].get("steps_without_update", 0))
    loss = value(trial, "loss")
    return skipped > 0 and 5 < loss < 10, f"{skipped} steps left out, loss {loss:.2f}"


def trace() -> Finding:
    file = Path(STORE.name, "trace.json")
    profile("compile", f"--trace={file}")
    kernels = sum(
        each.get("cat") == "kernel" for each in json.loads(file.read_text())["traceEvents"]
    )
    return kernels > 0, f"{kernels} kernels"


CHECKS = {
    "a step, against the script alone": lambda: step_time(""),
    "the same where the host is the limit": lambda: step_time("small,unfused"),
    "peak memory": peak_memory,
    "losses, and no synchronisation": no_harm,
    "delays planted on the GPU": planted,
    "advice for a healthy script": lambda: advice(""),
    "for fp32": lambda: advice("fp32", "full-precision"),
    "for `loss.item()` and a leak": lambda: advice("item,leak", "read-back", "memory-leak"),
    "for a batch of 1": lambda: advice("small,unfused", "unused-memory"),
    "a loss scaler that skips steps": scaler,
    "a trace of a compiled model": trace,
}


def main() -> int:
    if subprocess.run(
        [sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]
    ).returncode:
        print("There is no GPU here, so `profile` was not checked.")
        return 1
    failed = False
    for name, check in CHECKS.items():
        try:
            passed, figures = check()
        except (RuntimeError, OSError, ValueError, subprocess.CalledProcessError) as error:
            passed, figures = False, " ".join(str(error).split())
        print(f"| `profile`: {name} | {'passed' if passed else 'FAILED'} | {figures} |", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
