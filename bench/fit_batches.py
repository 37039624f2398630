"""Whether the largest batch of `fit` runs, judged by `model` on the emulated GPU.

That is PyTorch's real allocator, in other processes and for more steps than `fit` took, but it is
no real card: scripts/check_emulator.py holds the emulator against one.

Targets: the emulator's batch always runs and a tenth more never does; the batch of the margin,
which answers where there is no emulator, runs in 95% of the cases.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from running import BINARY, timed, verdict

Trial = dict[str, Any]

STEPS = 6
LEAST_SHARE_OF_MARGIN = 0.95
# A GPU, and a command of `fit` whose trials are cases.
STUDIES = (
    ("h100", "llama-3-8b qwen2.5-7b gemma-2b mistral-7b --seq 2048 --checkpointing on"),
    ("h100", "llama-3-8b gemma-2b --seq 1024,4096 --method lora"),
    ("h100", "gpt2 --seq 256,1024 --precision bf16,bf16-mixed"),
    ("h100", "llama-3-8b gemma-2b --seq 2048 --checkpointing on --allocator expandable"),
    ("a100-80gb", "llama-2-7b --seq 512 --method full,lora --checkpointing off,on"),
    ("a100-40gb", "gpt2 --seq 512 --attention sdpa,eager --accumulate 2 --optimizer adafactor"),
    ("rtx-4090", "mistral-7b --seq 1024 --method qlora --checkpointing on"),
    ("l4", "gemma-2b llama-2-7b --seq 1024 --mode infer --new-tokens 0"),
    ("t4", "gpt2 --seq 512 --precision fp32,fp16-mixed"),
    ("l4", "tiny-bert tiny-t5 tiny-mixtral --seq 512"),
    ("h100", "gemma-2b --seq 1024 --devices 2 --parallel ddp,fsdp"),
    ("a100-80gb", "llama-2-7b --seq 1024 --devices 2 --parallel fsdp,tp2"),
)


@dataclass(frozen=True)
class Outcomes:
    runs: bool
    more_fails: bool
    margin_runs: bool | None  # None where the margin says that nothing fits.
    margin_share: float  # Of the emulator's batch.


def trials_of(folder: Path, variables: dict[str, str], *words: str | Path) -> list[Trial]:
    common: list[str | Path] = ["--python", sys.executable, "--store", folder, "--format", "json"]
    done = subprocess.run(
        [BINARY, *words, *common], env=os.environ | variables, capture_output=True, text=True
    )
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)["trials"]


def largest(trial: Trial) -> int:
    return int(trial["metrics"]["largest_batch"]["value"])


def tenth_more(batch: int) -> int:
    return batch + math.ceil(batch / 10)


def run_study(gpu: str, study: str, folder: Path) -> list[Outcomes]:
    fit = ("fit", *study.split(), "--gpu", gpu)
    emulated = trials_of(folder, {}, *fit)
    by_margin = trials_of(folder, {"TRAINMARK_EMULATOR": "off"}, *fit)
    pairs = zip(emulated, by_margin, strict=True)
    batches = [(largest(ours), largest(margin)) for ours, margin in pairs]
    entries = {
        f"case{number}": trial["parameters"]
        | {"batch": sorted({batch, tenth_more(batch), margin} - {0}), "steps": STEPS, "warmup": 0}
        for number, (trial, (batch, margin)) in enumerate(zip(emulated, batches, strict=True))
    }
    (folder / "cases.yml").write_text(json.dumps(entries))
    lines = timed([BINARY, "emulator", gpu, "--devices", 2])[1].splitlines()
    on_gpu = dict(line.split("=", 1) for line in lines)
    outcome = {
        (trial["name"].split()[0], int(trial["parameters"]["batch"])): trial["outcome"]
        for trial in trials_of(folder, on_gpu, "run", folder / "cases.yml", "--keep-going")
    }
    results = []
    for entry, trial, (batch, margin) in zip(entries, emulated, batches, strict=True):
        seen = [outcome.get((entry, each), "-") for each in (batch, tenth_more(batch), margin)]
        name = trial["name"].replace(f" batch={batch}", "")
        if trial["attempts"][0]["settings"]["predicted_by"] != "emulator":
            name += " (not emulated)"
        print(f"| {gpu} | {name} | {batch}: {seen[0]} | {seen[1]} | {margin}: {seen[2]} |")
        margin_runs = seen[2] == "ok" if margin else None
        results.append(
            Outcomes(seen[0] == "ok", seen[1] == "out-of-memory", margin_runs, margin / batch)
        )
    sys.stdout.flush()
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the studies whose command has this text")
    parser.add_argument("--store", type=Path, help="keep the runs here")
    options = parser.parse_args()
    print("| GPU | case | the emulator's batch | a tenth more | the margin's batch |")
    print("| --- " * 5 + "|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.store or Path(scratch)
        chosen = [(gpu, study) for gpu, study in STUDIES if options.only in study]
        cases = [case for gpu, study in chosen for case in run_study(gpu, study, folder)]
    margins = [case.margin_runs for case in cases if case.margin_runs is not None]
    checks = [
        ("The emulator's batch ran", [case.runs for case in cases], 1.0),
        ("A tenth more did not", [case.more_fails for case in cases], 1.0),
        ("The margin's batch ran", margins, LEAST_SHARE_OF_MARGIN),
    ]
    print()
    met = [sum(seen) >= least * len(seen) for _, seen, least in checks]
    for (what, seen, _), is_met in zip(checks, met, strict=True):
        print(f"{what} in {sum(seen)} of {len(seen)}: {verdict(is_met)}")
    share = sum(case.margin_share for case in cases) / len(cases)
    print(f"The margin's batch was {share:.0%} of the emulator's on average.")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
