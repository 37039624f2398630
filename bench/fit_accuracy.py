"""How close `trainmark fit` comes to PyTorch's profiler, and to traces that extrapolate nothing.

docs/fit.md has the worst errors. Memory is not timing, so a busy machine gives the same.
"""

import argparse
import gc
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from running import ROOT, print_headings, print_row, trainmark

sys.path.insert(0, str(ROOT / "python"))
os.environ.setdefault("KINETO_LOG_LEVEL", "6")

import torch
from trainmark.worker import trace
from trainmark.worker.models.load import load_blueprint
from trainmark.worker.protocol.request import ModelSpec, Trial
from trainmark.worker.training.build import build_workload
from trainmark.worker.training.strategy import Strategy

Axes = dict[str, Any]

SHAPES = json.loads((ROOT / "data/models.json").read_text())
PROFILER_TARGET = 0.02
EXTRAPOLATION_TARGET = 0.01
LAYOUT_TARGET = 0.05

# Deeper than what is traced, and at another batch, so that both extrapolations are checked too.
DEPTH, BATCH, SEQ = 6, 5, 128
MODELS = {
    "Llama": SHAPES["tiny-llama"] | {"num_hidden_layers": DEPTH, "num_key_value_heads": 2},
    "GPT-2": SHAPES["tiny-gpt2"] | {"n_layer": DEPTH},
    "BERT": SHAPES["tiny-bert"] | {"num_hidden_layers": DEPTH},
    "T5": SHAPES["tiny-t5"] | {"num_layers": DEPTH, "num_decoder_layers": DEPTH},
    "ViT": SHAPES["tiny-vit"] | {"num_hidden_layers": DEPTH, "image_size": 160},
    "Mixtral": SHAPES["tiny-mixtral"] | {"num_hidden_layers": DEPTH},
}
VARIANTS: list[Axes] = [
    {},
    {"method": "lora", "checkpointing": True},
    {"method": "lora"},
    {"method": "qlora"},
    {"precision": "bf16"},
    {"precision": "bf16-mixed"},
    {"checkpointing": True},
    {"optimizer": "adafactor", "batch": 1},
    {"optimizer": "adamw-8bit", "batch": 1},
    {"optimizer": "sgd", "accumulate": 3},
]
LAYOUTS = [(2, "ddp,fsdp,tp2"), (4, "fsdp,fsdp+tp2")]
FULL_SIZE: list[tuple[str, Axes]] = [
    ("llama-2-7b", {"batch": 1, "seq": 256}),
    ("llama-2-7b", {"batch": 16, "seq": 256}),
    ("llama-3-8b", {"batch": 8, "seq": 8192, "method": "lora", "checkpointing": True}),
    ("llama-3-70b", {"batch": 1, "seq": 2048, "method": "qlora", "checkpointing": True}),
    ("mistral-7b", {"batch": 1, "seq": 8192, "precision": "bf16-mixed"}),
    ("mixtral-8x7b", {"batch": 32, "seq": 2048, "optimizer": "adafactor"}),
    ("gemma-2b", {"batch": 64, "seq": 512, "attention": "eager"}),
]


def flags_of(axes: Axes) -> list[str]:
    pairs = ((f"--{name}", "on" if value is True else str(value)) for name, value in axes.items())
    return list(itertools.chain.from_iterable(pairs))


def peaks_of(folder: Path, words: list[str]) -> list[float]:
    trials = trainmark(folder / "store", *words)[1]["trials"]
    return [trial["metrics"]["peak_memory_bytes"]["value"] for trial in trials]


def profiled(config: Axes, axes: Axes) -> int:
    """The allocator's peak in a second step. The profiler sees every tensor from its birth."""
    blueprint = load_blueprint(ModelSpec("model", config))
    gc.collect()
    cpu = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=cpu, profile_memory=True) as profiler:
        step = build_workload(blueprint, Trial(**axes), Strategy(torch.device("cpu"))).step
        step.run(step.make_inputs())
        with torch.profiler.record_function("second step"):
            step.run(step.make_inputs())
        del step
        gc.collect()
    events = sorted(profiler.profiler.kineto_results.events(), key=lambda each: each.start_ns())
    start = next(event.start_ns() for event in events if event.name() == "second step")
    changes = [event for event in events if event.name() == "[memory]"]
    live = itertools.accumulate(event.nbytes() for event in changes)
    return max(size for size, at in zip(live, changes, strict=True) if at.start_ns() >= start)


class Peak:
    """Takes the worker's events in place of the agent."""

    bytes = 0

    def send(self, event: str, **fields: Any) -> None:
        for segment in fields.get("segments", ()):
            self.bytes = max(self.bytes, *map(sum, segment["points"]))


def fully_traced(model: str, axes: Axes) -> int:
    peak: Any = Peak()
    request = {"model": {"id": model, "config": SHAPES[model]}, "trial": axes, "whole": True}
    trace.run(peak, request | {"device": "cuda", "gpu": {"bf16": True}})
    return peak.bytes


def errors_on_ranks(folder: Path, model: str, axes: Axes) -> list[float]:
    """The error of `fit` against real ranks on the CPU, for full training and for LoRA."""
    (file := folder / "model.json").write_text(json.dumps(MODELS[model]))
    words = [str(file), *flags_of(axes), "--method", "full,lora", "--device", "cpu"]
    real = peaks_of(folder, ["model", *words, "--steps", "2", "--warmup", "0"])
    predicted = peaks_of(folder, ["fit", *words])
    return [peak / seen - 1 for peak, seen in zip(predicted, real, strict=True)]


def against_profiler(folder: Path, variants: list[Axes]) -> float:
    files = [folder / f"{name}.json" for name in MODELS]
    for file, config in zip(files, MODELS.values(), strict=True):
        file.write_text(json.dumps(config))
    print_headings("settings", *MODELS)
    worst = 0.0
    for variant in variants:
        axes = {"batch": BATCH, "seq": SEQ} | variant
        peaks = peaks_of(folder, ["fit", *map(str, files), "--device", "cpu", *flags_of(axes)])
        pairs = zip(peaks, MODELS.values(), strict=True)
        errors = [peak / profiled(config, axes) - 1 for peak, config in pairs]
        settings = f"`{' '.join(flags_of(variant))}`" if variant else "defaults"
        print_row(settings, *(f"{error:+.2%}" for error in errors))
        worst = max(worst, *map(abs, errors))
    return worst


def against_full_traces(folder: Path, cases: list[tuple[str, Axes]]) -> float:
    print_headings("model and settings", "full trace, GiB", "error")
    worst = 0.0
    for model, variant in cases:
        axes = {"precision": "bf16"} | variant
        # So large that no time goes on looking for remedies.
        (peak,) = peaks_of(folder, ["fit", model, "--gpu", "9999GiB", *flags_of(axes)])
        full = fully_traced(model, axes)
        words = " ".join([model, *flags_of(variant)])
        print_row(f"`{words}`", f"{full / 2**30:.2f}", f"{peak / full - 1:+.2%}")
        worst = max(worst, abs(peak / full - 1))
    return worst


def against_ranks(folder: Path, cases: list[tuple[int, str]]) -> float:
    """A small batch, so that weights and their buffers weigh as much as activations."""
    print_headings("layout", "full", "LoRA")
    worst = 0.0
    for devices, layouts in cases:
        for layout in layouts.split(","):
            axes = {"devices": devices, "parallel": layout}
            errors = errors_on_ranks(folder, "Llama", axes | {"batch": 2, "seq": 32})
            print_row(f"`{' '.join(flags_of(axes))}`", *(f"{error:+.2%}" for error in errors))
            worst = max(worst, *map(abs, errors))
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one row of each table")
    parser.add_argument("--only", choices=["profiler", "traces", "ranks"], help="one table")
    options = parser.parse_args()
    checks: list[tuple[str, Callable[..., float], list[Any], list[Any], float]] = [
        ("profiler", against_profiler, VARIANTS, VARIANTS[1:2], PROFILER_TARGET),
        ("traces", against_full_traces, FULL_SIZE, FULL_SIZE[1:2], EXTRAPOLATION_TARGET),
        ("ranks", against_ranks, LAYOUTS, [(2, "fsdp")], LAYOUT_TARGET),
    ]
    missed = False
    for name, check, cases, few, target in checks:
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                worst = check(Path(folder), few if options.quick else cases)
            print(f"\nLargest error against {name}: {worst:.2%} (target {target:.0%})\n")
            missed |= worst > target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
