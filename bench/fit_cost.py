"""The time and memory that `trainmark fit` and `plan` take for large models, from start to answer.

The baseline is a Python that only imports the same libraries. Targets: a model of 7B to 8B in four
times that and a script or a plan in ten, all under 2 GiB; every model within a minute.
"""

import argparse
import contextlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from running import BINARY, ROOT, verdict

GIB = 2**30
BASELINE = "import peft, transformers.models.llama.modeling_llama, os; os._exit(0)"


# Configs that are not built in. The rest of each is the default of its type, which has this size.
CONFIGS = {
    "deepseek-v3.json": {"model_type": "deepseek_v3", "architectures": ["DeepseekV3ForCausalLM"]},
    "mamba-130m.json": {
        "model_type": "mamba",
        "architectures": ["MambaForCausalLM"],
        "num_hidden_layers": 24,
    },
    "llama-3-8b.json": json.loads((ROOT / "data/models.json").read_text())["llama-3-8b"],
}


@dataclass(frozen=True)
class Case:
    words: str
    most_imports: float | None = None  # Else it has a minute, and no limit on memory.
    command: str = "fit"


CASES = (
    Case("llama-2-7b --gpu a100-80gb --seq 2048", 4),
    Case("llama-3-8b --gpu h100 --seq 2048 --method lora", 4),
    Case("llama-3-8b --gpu h100 --seq 2048 --checkpointing on", 4),
    Case("mistral-7b --gpu h100 --seq 2048 --method lora --checkpointing on", 4),
    Case("--cmd 'finetune.py llama-3-8b.json --lora --batch {batch}' --gpu h100", 10),
    Case(
        "--cmd 'finetune.py llama-3-8b.json --lora --seq 512 --uneven --batch {batch}' --gpu h100",
        10,
    ),
    Case(
        "llama-3-8b --seq 4k --tokens 2B --gpu a100-80gb,h100,mi300x "
        "--price a100-80gb=1.4,h100=2.5,mi300x=2",
        10,
        "plan",
    ),
    Case("llama-2-70b --gpu h100 --seq 2048 --method qlora --checkpointing on"),
    Case("llama-2-70b --gpu h100 --seq 2048"),  # Does not fit, so remedies are sought too.
    Case("deepseek-v3.json --gpu h100 --seq 2048"),
    Case("mamba-130m.json --gpu h100 --seq 2048"),
)
PATIENCE = 150  # Seconds.


def tree_bytes(root: psutil.Process) -> int:
    """Proportional sizes, so that pages shared by a fork count once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            total += process.memory_full_info().pss
    return total


def cost_of(command: list[str], folder: str) -> tuple[float, int]:
    start, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, tree_bytes(watched))
            time.sleep(0.3)
            if time.monotonic() - start > PATIENCE:
                process.terminate()
        if process.returncode not in (0, 143):
            log.seek(0)
            sys.exit(log.read())
    return time.monotonic() - start, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases that match this pattern")
    only = parser.parse_args().only
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for name, config in CONFIGS.items():
            Path(folder, name).write_text(json.dumps(config))
        Path(folder, "finetune.py").symlink_to(ROOT / "tests/e2e/scripts/finetune.py")
        base, base_bytes = sorted(
            cost_of([sys.executable, "-c", BASELINE], folder) for _ in range(3)
        )[1]
        print("| `trainmark` | seconds | times the imports | GiB | target |")
        print("| --- | ---: | ---: | ---: | --- |")
        print(f"| the imports alone | {base:.1f} | 1.0 | {base_bytes / GIB:.2f} | |")
        for case in (each for each in CASES if re.search(only, each.words)):
            words = [
                str(BINARY),
                case.command,
                *shlex.split(case.words),
                "--python",
                sys.executable,
            ]
            seconds, peak = cost_of(words, folder)
            met = (
                seconds <= case.most_imports * base and peak < 2 * GIB
                if case.most_imports
                else seconds <= 60
            )
            target = f"{case.most_imports}×" if case.most_imports else "60 s"
            cells = f"{seconds:.1f} | {seconds / base:.1f} | {peak / GIB:.2f}"
            print(
                f"| `{case.command} {case.words}` | {cells} | {target}: {verdict(met)} |",
                flush=True,
            )
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
