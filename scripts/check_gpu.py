"""Checks on a real GPU what a CPU cannot show, and prints a table for docs/hardware.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

Trial = dict[str, Any]
Finding = tuple[bool | None, str]  # None where the machine lacks what the check needs.


@dataclass(frozen=True)
class Program:
    binary: str
    store: str

    def command(self, *words: object) -> list[str]:
        common = ("--python", sys.executable, "--store", self.store, "--format", "json")
        return [os.path.abspath(self.binary), *map(str, words), *common]

    def document(self, *words: object, folder: Path | None = None, **variables: str) -> Any:
        command, environment = self.command(*words), os.environ | variables
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment)
        if not done.stdout:
            raise RuntimeError(done.stderr.strip())
        return json.loads(done.stdout)

    def trials(self, *words: object, **variables: str) -> list[Trial]:
        return self.document(*words, folder=None, **variables)["trials"]


@dataclass(frozen=True)
class Rig(Program):
    device: str
    model: str
    seq: int
    batch: int = 8

    def axes(self, batch: object = None) -> tuple[object, ...]:
        sizes = ("--seq", self.seq, "--batch", batch or self.batch)
        return (self.model, "--device", self.device, "--precision", "fp32", *sizes)


def value(trial: Trial, metric: str) -> float:
    found = trial["metrics"].get(metric, {}).get("value")
    if found is None:
        raise RuntimeError(f"no {metric}: {trial['cause'] or trial['outcome']}")
    return found


def agree(ours: float, theirs: float, tolerance: float, unit: str) -> Finding:
    error = ours / theirs - 1
    text = f"{ours:.4g} against {theirs:.4g} {unit}: {error:+.1%}, allowed {tolerance:.0%}"
    return abs(error) <= tolerance, text


def nvidia_smi(fields: str) -> list[list[str]]:
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    return [line.split(", ") for line in subprocess.check_output(query, text=True).splitlines()]


def forking(rig: Rig) -> Finding:
    trials = rig.trials("model", *rig.axes("1,2"), "--steps", 3)
    seen = [f"{t['outcome']}, {t['attempts'][0]['settings'].get('process')}" for t in trials]
    return seen == ["ok, forked"] * 2, "; ".join(seen)


def out_of_memory(rig: Rig) -> Finding:
    limit = ("--memory-limit", "3GiB") if rig.device == "cpu" else ()
    trials = rig.trials("model", *rig.axes("16384,1"), "--steps", 3, *limit)
    seen = {trial["parameters"]["batch"]: trial["outcome"] for trial in trials}
    text = "; ".join(f"batch {batch}: {outcome}" for batch, outcome in seen.items())
    return seen == {"16384": "out-of-memory", "1": "ok"}, text


def prediction(rig: Rig, *axes: object) -> Finding:
    """Of fake tensors alone; check_emulator.py has the emulator's."""
    (predicted,) = rig.trials("fit", *(axes or rig.axes()), TRAINMARK_EMULATOR="off")
    # PyTorch counts cuBLAS's workspaces as live tensors, where a trace has them in its reserve.
    words = ("model", *(axes or rig.axes()), "--steps", 3)
    (measured,) = rig.trials(*words, CUBLAS_WORKSPACE_CONFIG=":0:0")
    if measured["outcome"] == "unsupported":
        return None, measured["cause"]
    peaks = [value(trial, "peak_memory_bytes") / 2**30 for trial in (predicted, measured)]
    return agree(peaks[0], peaks[1], 0.05, "GiB")


def kernel_prediction(rig: Rig, *flags: str) -> Finding:
    """On a Llama with shared key-value heads, where a GPU's kernels differ most from a CPU's."""
    shape = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 8}
    heads = {"num_attention_heads": 16, "num_key_value_heads": 4}
    config = Path(rig.store, "llama.json")
    config.write_text(json.dumps({"model_type": "llama"} | shape | heads))
    axes = (
        config,
        "--task",
        "causal-lm",
        "--device",
        rig.device,
        "--seq",
        rig.seq,
        "--batch",
        4,
        *flags,
    )
    return prediction(rig, *axes)


def recipes(rig: Rig, *axes: str) -> Finding:
    sizes = ("--seq", 64, "--batch", 2, "--steps", 3, "--keep-going")
    trials = rig.trials("model", "tiny-llama", "--device", rig.device, *sizes, *axes)
    failed = [f"{trial['name']}: {trial['cause']}" for trial in trials if trial["outcome"] != "ok"]
    return not failed, "; ".join([f"{len(trials) - len(failed)} of {len(trials)} ran", *failed])


def identity(rig: Rig) -> Finding:
    if rig.device == "cpu" or not shutil.which("nvidia-smi"):
        return None, "there is no nvidia-smi"
    rows = nvidia_smi("uuid,name,memory.total,memory.reserved")
    theirs = {uuid: (name, int(total) - int(reserved)) for uuid, name, total, reserved in rows}
    ours = rig.document("doctor")["gpus"]
    same = [
        gpu["uuid"] in theirs
        and theirs[gpu["uuid"]][0] == gpu["name"]
        and abs(theirs[gpu["uuid"]][1] - gpu["memory_bytes"] / 2**20) <= 2
        for gpu in ours
    ]
    return bool(same) and all(same), f"{sum(same)} of {len(same)} agree in UUID, name and memory"


def power(rig: Rig) -> Finding:
    if rig.device == "cpu" or not shutil.which("nvidia-smi"):
        return None, "there is no nvidia-smi"
    uuid = rig.document("doctor")["gpus"][0]["uuid"]
    command = rig.command("model", *rig.axes(), "--steps", 100)
    watts: list[float] = []
    with tempfile.TemporaryFile("w+") as out:
        with subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                rows = nvidia_smi("uuid,utilization.gpu,power.draw")
                watts += [float(row[2]) for row in rows if row[0] == uuid and int(row[1]) > 80]
                time.sleep(0.3)
        out.seek(0)
        (trial,) = json.load(out)["trials"]
    return agree(value(trial, "power_watts"), statistics.median(watts), 0.10, "W")


def two_devices(rig: Rig) -> Finding:
    words = ("--devices", 2, "--parallel", "ddp,fsdp", "--steps", 3)
    trials = rig.trials("model", *rig.axes(), *words)
    if all(trial["outcome"] == "unsupported" for trial in trials):
        return None, trials[0]["cause"]
    seen = [f"{t['parameters']['parallel']}: {t['cause'] or t['outcome']}" for t in trials]
    return all(trial["outcome"] == "ok" for trial in trials), "; ".join(seen)


def timing(rig: Rig) -> Finding:
    """Against many steps with one wait at their end, which no missing wait can shorten."""
    (trial,) = rig.trials("model", *rig.axes(), "--steps", 30, "--warmup", 5)

    from trainmark.worker.machine.device import open_device, synchronise
    from trainmark.worker.models.load import load_blueprint
    from trainmark.worker.protocol import request
    from trainmark.worker.training.build import build_workload
    from trainmark.worker.training.strategy import Strategy

    config = json.loads((ROOT / "data/models.json").read_text())[rig.model]
    device = open_device(rig.device, "fp32")
    blueprint = load_blueprint(request.ModelSpec(rig.model, config))
    axes = request.Trial(batch=rig.batch, seq=rig.seq)
    step = build_workload(blueprint, axes, Strategy(device)).step
    inputs = step.make_inputs()
    for count in (5, 30):
        start = time.perf_counter()
        for _ in range(count):
            step.run(inputs)
        synchronise(device)
    mean = (time.perf_counter() - start) / 30
    return agree(1000 * value(trial, "step_seconds"), 1000 * mean, 0.05, "ms")


CHECKS = {
    "a forked attempt can use the device": forking,
    "a real out-of-memory, and a trial after it": out_of_memory,
    "fake tensors against the allocator's peak": prediction,
    "the same for a Llama in bf16": lambda rig: kernel_prediction(rig, "--precision", "bf16"),
    "in bf16-mixed": lambda rig: kernel_prediction(rig, "--precision", "bf16-mixed"),
    "with LoRA and checkpointing": lambda rig: kernel_prediction(
        rig, "--method", "lora", "--checkpointing", "on"
    ),
    "with --clip": lambda rig: kernel_prediction(rig, "--precision", "fp16-mixed", "--clip", "1"),
    "precisions": lambda rig: recipes(rig, "--precision", "fp16,bf16-autocast,fp16-autocast"),
    "optimizers": lambda rig: recipes(rig, "--optimizer", "adafactor,muon"),
    "ways to save memory": lambda rig: recipes(
        rig, "--checkpointing", "selective", "--loss", "chunked", "--offload", "off,all"
    ),
    "compiling": lambda rig: recipes(rig, "--compile", "blocks"),
    "generating": lambda rig: recipes(rig, "--mode", "infer"),
    "devices against nvidia-smi": identity,
    "power against nvidia-smi": power,
    "two devices": two_devices,
    "step time against a synchronised loop": timing,  # Last: it leaves this process on the device.
}


def run_checks(checks: Mapping[str, Callable[[Rig], Finding]], description: str) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="only the checks with one of these in their name")
    parser.add_argument("--binary", default=os.environ.get("TRAINMARK_BINARY", "build/trainmark"))
    parser.add_argument("--rehearse", action="store_true", help="try this script on the CPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        subject = ("cpu", "tiny-gpt2", 64) if options.rehearse else ("cuda", "gpt2", 512)
        rig = Rig(options.binary, store, *subject)
        doctor = rig.document("doctor")
        if not options.rehearse and not doctor["gpus"]:
            print("There is no GPU here, so nothing was checked. `trainmark doctor` says why.")
            return 1
        environment = doctor["environment"]
        facts = [f"{k} {environment[k]}" for k in ("gpu", "driver", "torch") if k in environment]
        print("A rehearsal on the CPU." if options.rehearse else ", ".join(facts) + ".")
        print("\n| check | result | figures |\n| --- | --- | --- |")
        failed = False
        for name, check in checks.items():
            if options.words and not any(word in name for word in options.words):
                continue
            try:
                passed, figures = check(rig)
            except (RuntimeError, ValueError, subprocess.CalledProcessError) as error:
                passed, figures = False, " ".join(str(error).split())
            result = {True: "passed", False: "FAILED", None: "not run"}[passed]
            print(f"| {name} | {result} | {figures} |", flush=True)
            failed |= passed is False
    return int(failed)


if __name__ == "__main__":
    sys.exit(run_checks(CHECKS, __doc__))
