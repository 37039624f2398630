"""Holds the emulator against the real GPU here. Needs a built program, and no network.

For each case, `fit` names the largest batch. `model`, or `profile` for a script, must then run it,
within the allowed error of the predicted peaks, and must run out of memory at a tenth more.
"""

import argparse
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

from check_gpu import ROOT, Program, Trial

GIB = 2**30
ALLOWED = {"peak_memory_bytes": 0.01, "peak_reserved_bytes": 0.05}
CASES = [
    "llama-3-8b --seq 2048 --checkpointing on",
    "gpt2 --seq 1024",
    "gemma-2b --seq 2048 --checkpointing on",
    "llama-3-8b --seq 2048 --method lora",
    "finetune.py --uneven",
    "mistral-7b --seq 2048 --method lora --checkpointing on",
    "llama-3-8b --seq 2048 --checkpointing on --allocator expandable",
    "gpt2 --seq 512 --precision bf16-mixed --attention eager",
    "qwen2.5-7b --seq 2048 --checkpointing on",
    "llama-2-7b --seq 512",
    "llama-3-8b --seq 2048 --mode infer --new-tokens 0",
]

# A script's model, a Llama of 1.1B parameters, and the steps that take it through all of its data.
LLAMA = {"model_type": "llama", "hidden_size": 2048, "intermediate_size": 5632}
LLAMA |= {"num_hidden_layers": 22, "num_key_value_heads": 4}
ROWS = 600
SCRIPTS = ROOT / "tests/e2e/scripts"


def run_case(binary: str, seconds: float, command: str, case: str, *more: str) -> list[Trial]:
    with tempfile.TemporaryDirectory() as store:
        subject = shlex.split(case)
        if is_script(case):
            Path(store, "config.json").write_text(json.dumps(LLAMA))
            subject = ["--cmd", f"{SCRIPTS}/{case} config.json --batch {{batch}}"]
        words = (command, *subject, *more, "--timeout", f"{seconds:.0f}s")
        return Program(binary, store).document(*words, folder=Path(store))["trials"]


def is_script(case: str) -> bool:
    return ".py" in case


def value(trial: Trial, metric: str) -> float | None:
    return trial["metrics"].get(metric, {}).get("value")


def peak_cell(predicted: Trial, measured: Trial, metric: str) -> tuple[bool, str]:
    ours, theirs = value(predicted, metric), value(measured, metric)
    if ours is None or theirs is None:
        return False, "-" if ours is None else f"{ours / GIB:.2f}, -"
    error = ours / theirs - 1
    return abs(error) <= ALLOWED[metric], f"{ours / GIB:.2f}, {theirs / GIB:.2f} ({error:+.2%})"


def judge(
    run: Callable[..., list[Trial]], case: str, predicted: Trial, steps: int
) -> tuple[bool, list[str]]:
    """Whether the case passed, and the cells of its row."""
    if value(predicted, "peak_reserved_bytes") is None:
        why = predicted["cause"] or "; ".join(predicted["warnings"])
        raise RuntimeError(f"no batch from the emulator: {why}")
    batch = int(predicted["parameters"]["batch"])
    more = batch + math.ceil(batch / 10)
    if is_script(case):
        steps = ROWS // batch + 1
    flags = ("--batch", f"{batch},{more}", "--steps", str(steps), "--warmup", "0", "--keep-going")
    largest, beyond = run("profile" if is_script(case) else "model", case, *flags)
    if is_script(case):  # There this is what the allocator reserved.
        largest["metrics"]["peak_reserved_bytes"] = largest["metrics"].pop(
            "peak_device_memory_bytes"
        )
    peaks = [peak_cell(predicted, largest, metric) for metric in ALLOWED]
    outcomes = [largest["outcome"], beyond["outcome"]]
    cells = [f"{batch}: {outcomes[0]}", f"{more}: {outcomes[1]}", *(text for _, text in peaks)]
    device, reserved = (value(largest, f"peak_{x}_bytes") for x in ("device_memory", "reserved"))
    cells.append(f"{(device - reserved) / 2**20:.0f}" if device and reserved else "-")
    if largest["outcome"] != "ok":
        print(f"{case}: {largest['cause']}", file=sys.stderr)
    return outcomes == ["ok", "out-of-memory"] and all(agrees for agrees, _ in peaks), cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="only the cases that match one of these")
    parser.add_argument("--binary", default=os.environ.get("TRAINMARK_BINARY", "build/trainmark"))
    parser.add_argument("--case", action="append", help="a case of your own: 'gpt2 --seq 256'")
    parser.add_argument("--list", action="store_true", help="print the cases, and run none")
    parser.add_argument("--gpu", help="predict for this row of the table, not for the GPU as it is")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="`fit`s at a time")
    parser.add_argument("--steps", type=int, default=4, help="of each real run")
    parser.add_argument("--minutes", type=float, default=60, help="start no case after this")
    options = parser.parse_args()
    cases = [
        case
        for case in options.case or CASES
        if not options.patterns or any(re.search(each, case) for each in options.patterns)
    ]
    if options.list or not cases:
        print("\n".join(cases) or "No case matches.")
        return 0 if cases else 2

    doctor = [options.binary, "doctor", "--python", sys.executable, "--format", "json"]
    if not shutil.which("nvidia-smi") and not json.loads(subprocess.check_output(doctor))["gpus"]:
        print("There is no GPU here, so the emulator was not checked.")
        return 1
    deadline = time.monotonic() + 60 * options.minutes
    run = partial(run_case, options.binary, 60 * options.minutes)
    target = ("--gpu", options.gpu) if options.gpu else ()
    print("Peaks are GiB: predicted, measured. Outside is the MiB beside PyTorch's allocator.\n")
    print("| case | result | largest | a tenth more | allocated | reserved | outside |")
    print("| --- " * 7 + "|", flush=True)
    results = []
    with ThreadPoolExecutor(options.jobs) as pool:
        fits = {pool.submit(run, "fit", case, *target): case for case in cases}
        for fit in as_completed(fits):  # The card takes one at a time, while other `fit`s go on.
            case = fits[fit]
            try:
                if time.monotonic() > deadline:
                    result, cells = "not run", ["out of time"]
                else:
                    passed, cells = judge(run, case, fit.result()[0], options.steps)
                    result = "passed" if passed else "FAILED"
            except RuntimeError as error:
                result, cells = "FAILED", [" ".join(str(error).split())]
            results.append(result)
            print(f"| `{case}` | {result} | {' | '.join(cells)} |", flush=True)
    return 0 if set(results) == {"passed"} else 1


if __name__ == "__main__":
    sys.exit(main())
