"""The whole chain of a prediction, without a GPU: `calibrate`, then `fit` against `model`.

Target: over these models and settings, a median error of the step's time of at most 10%.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from running import BINARY, timed, trainmark, verdict

TINY = "tiny-llama tiny-gpt2 tiny-bert tiny-t5 tiny-mixtral"
WIDE = "--set hidden_size=512 --set intermediate_size=1536 --set num_hidden_layers=4"
STUDIES = (
    f"{TINY} --seq 128 --batch 2,16",
    "tiny-vit --batch 4,32",
    "tiny-llama tiny-gpt2 --seq 512 --batch 4 --attention sdpa,eager",
    f"tiny-llama tiny-bert {WIDE} --seq 256 --batch 2 --method full,lora",
    f"tiny-llama {WIDE} --seq 128 --batch 4 --checkpointing on --optimizer sgd,adamw-foreach",
    "gpt2 --set n_layer=4 --seq 128 --batch 1,4",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device-file", type=Path, help="in place of calibrating anew")
    given = parser.parse_args().device_file
    errors, held = [], 0
    print("| trial | measured, ms | predicted | error |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        store, file = Path(folder, "store"), given or Path(folder, "cpu.json")
        if not given:
            words = ["--device=cpu", "--python", sys.executable, "--store", str(store)]
            timed([BINARY, "calibrate", *words, "--output", file])
        for study in STUDIES:
            _, predicted = trainmark(store, "fit", *study.split(), "--gpu", file)
            _, measured = trainmark(
                store, "model", *study.split(), "--device=cpu", "--trial-budget=3s"
            )
            for ours, real in zip(predicted["trials"], measured["trials"], strict=True):
                step, seconds = (
                    ours["metrics"]["step_seconds"],
                    real["metrics"]["step_seconds"]["value"],
                )
                errors.append(step["value"] / seconds - 1)
                held += step["low"] <= seconds <= step["high"]
                cells = f"{1e3 * seconds:.1f} | {1e3 * step['value']:.1f} | {errors[-1]:+.1%}"
                print(f"| {real['name']} | {cells} |", flush=True)
    median = statistics.median(map(abs, errors))
    print(f"\nthe range holds {held} of {len(errors)}")
    print(f"median error {median:.1%}: {verdict(median <= 0.1)}")
    return int(median > 0.1)


if __name__ == "__main__":
    sys.exit(main())
