"""Holds predicted step times against the real GPU here, and prints a table for docs/speed.md.

Each trial is predicted twice: from the GPU's row in the device table, and from `calibrate`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check_gpu import Program, Trial

# The largest trial needs 70 GiB. One that does not fit on this GPU is left out.
STUDIES = (
    "gpt2 --seq 1024 --batch 1,8,32",
    "gpt2 --seq 512 --batch 16 --precision fp32,tf32,bf16-mixed,fp16-mixed",
    "llama-3.2-1b --seq 1024 --batch 8 --attention eager,sdpa --optimizer sgd,adamw-foreach",
    "qwen3-0.6b gemma-3-1b llama-3.2-3b --seq 2048 --batch 2 --method full,lora",
    "llama-3-8b --seq 2048 --batch 1,4 --method lora",
    "llama-3-8b --seq 512,8192 --batch 1 --checkpointing on",
    "mistral-7b --seq 2048 --batch 8 --mode infer --new-tokens 0",
    "tiny-bert --set hidden_size=1024 --set intermediate_size=4096 --set num_attention_heads=16"
    " --set num_hidden_layers=24 --seq 128 --batch 128",
    "qwen3-30b-a3b --set num_hidden_layers=4 --seq 2048 --batch 4",
)
TARGET = 0.1  # Of the median error.


def error_cell(predicted: Trial, seconds: float, errors: list[float], held: list[bool]) -> str:
    step = predicted["metrics"].get("step_seconds")
    if not step:
        return "not predicted"
    errors.append(step["value"] / seconds - 1)
    held.append(step["low"] <= seconds <= step["high"])
    return f"{errors[-1]:+.1%}" + ("" if held[-1] else ", outside the range")


def check(program: Program) -> bool:
    file = Path(program.store, "device.json")
    calibrate = program.command("calibrate", "--devices", 1, "--output", file)
    subprocess.run(calibrate, check=True, stdout=subprocess.DEVNULL)
    sources = {"table": (), "calibrated": ("--gpu", file)}
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # Before any timing, which they would disturb.
        fits = {
            (study, name): pool.submit(program.trials, "fit", *study.split(), *flags)
            for study in STUDIES
            for name, flags in sources.items()
        }
    errors: dict[str, list[float]] = {name: [] for name in sources}
    held: dict[str, list[bool]] = {name: [] for name in sources}
    print("| trial | measured, ms | error from the table | calibrated |\n" + "| --- " * 4 + "|")
    for study in STUDIES:
        for at, real in enumerate(program.trials("model", *study.split(), "--trial-budget", "3s")):
            label = f"`{real['name']}`"
            if real["outcome"] != "ok":
                print(f"| {label} | {real['outcome']}: {real['cause']} |", flush=True)
                continue
            seconds = real["metrics"]["step_seconds"]["value"]
            cells = [
                error_cell(fits[study, name].result()[at], seconds, errors[name], held[name])
                for name in sources
            ]
            print(f"| {label} | {1000 * seconds:.1f} | {' | '.join(cells)} |", flush=True)
    medians = {name: statistics.median(map(abs, errors[name])) for name in sources if errors[name]}
    for name, median in medians.items():
        within = f"{sum(held[name])} of {len(held[name])} in the range"
        print(f"{name}: a median error of {median:.1%}, allowed {TARGET:.0%}; {within}")
    return bool(medians) and max(medians.values()) <= TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=os.environ.get("TRAINMARK_BINARY", "build/trainmark"))
    parser.add_argument("--store", help="keep the runs here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        program = Program(options.binary, options.store or scratch)
        if not program.document("doctor")["gpus"]:
            print("There is no GPU here, so no predicted time was checked.")
            return 1
        return int(not check(program))


if __name__ == "__main__":
    sys.exit(main())
