"""`sweep` and `run`: their plans, runs of small shell scripts, and searches of a command."""

from collections.abc import Iterator
from dataclasses import replace

from case import Case, case, every_report, in_formats, lines
from cases_of_models import plan
from stage import ROOT, SHARED

FILES = {
    "train.sh": """
        echo "speed $((100 + $1)) samples/s"; echo "loss 2.$1"; echo "step_ms $((900 / $1))"
        case $2 in
          oom) echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate' >&2; exit 1;;
          error) echo 'ValueError: no such layer' >&2; exit 3;;
          killed) kill -9 $$;;
          flaky) [ -e ran ] && exit 1; : > ran;;
          once) [ -e ran ] || { : > ran; exit 1; };;
        esac
    """,
    "trainer.sh": """
        for word; do [ "$last" = --output_dir ] && folder=$word; last=$word; done
        echo '{"train_samples_per_second": 4'$#'.5, "train_loss": 1.25}' > $folder/all_results.json
    """,
    # Its arguments are the batch, the curve, the memory wall and the noise in thousandths.
    "curve.sh": """
        b=$1; n=0; [ -e count ] && read n < count; echo $((n + 1)) > count
        [ $b -gt $3 ] && { echo 'RuntimeError: CUDA out of memory' >&2; exit 1; }
        case $2 in
          rising) t=$((160 + 10 * b));;
          flat) t=$((b < 16 ? 160 : 10 * b));;
          peak) t=$((400 + b * b));;
          cliff) t=$(((160 + 10 * b) * (b > 40 ? 2 : 1)));;
          broken) [ $b -gt 20 ] && exit 1; t=$((160 + 10 * b));;
        esac
        t=$((t * (1000 + (n * n * 7919 + b * 31) % (2 * $4 + 1) - $4)))
        echo "speed $((b * 1000000000 / t)) time $t"
    """,
    "benchmarks.yml": r"""
common_options: &common
  data:
    throughput: {regexp: 'speed (\d+)', unit: samples/s}
    loss: {regexp: 'loss ([\d.]+)', reduction_type: final}
  output: [[samples/s, throughput], [loss, loss]]
first:
  <<: *common
  parameters: {size: '1,3', kind: 'a,b'}
  env: {SIZE: '{size}'}
  derived: {doubled: {expr: '2 * {throughput}'}}
  cmd: sh train.sh {size} {kind}
bounded: {<<: *common, cmd: sh train.sh 2, expect: {loss: {max: 1}}}
broken: {<<: *common, cmd: sh train.sh 2 error}
later: {<<: *common, needs: broken, cmd: sh train.sh 4}
long_conv: {<<: *common, cmd: sh train.sh 5 --wandb}
steps: {model: tiny-llama, method: 'full, lora', seq: 32, batch: 4}
""",
    "config.yaml": """
defaults: [{backend: pytorch}, {benchmark: training}, experiment]
experiment_name: small
model: tiny-llama
device: cpu
backend: {no_weights: true}
benchmark: {warmup_steps: 1, training_arguments: {max_steps: 5, per_device_train_batch_size: 2}}
""",
}

SPEED = r"--metric 'speed=speed (\d+)'"
TRAIN = "--base-cmd 'sh train.sh'"
SWEEPS = rf"""
    {TRAIN} --variations '1|2|9' 'a|b' {SPEED} --metric 'loss=loss (.+)' --base-variation '2 a'
    {TRAIN} --variations '1|1|50' {SPEED} --repeat 3 --name thrice
    {TRAIN} --variations '1|2 oom|3 error|4 killed|5 flaky' {SPEED} --repeat 2
    {TRAIN} --variations '1|2|3|4' error {SPEED}
    {TRAIN} --variations '1|2' --metric 'absent=absent (\d+)'
    {TRAIN} --variations '1|2' --metric 'step_ms=step_ms (\d+)'
    {TRAIN} --variations '1|2' {SPEED} --better speed=lower
    {TRAIN} --variations 1 {SPEED} --verbose
    {TRAIN} --variations '1 --token=hunter2|2 日本語<&>' {SPEED} --output-dir out
    --base-cmd 'sh train.sh {{batch}}' --batch 2,4 --variations 'a|b' {SPEED}
    --base-cmd 'sh trainer.sh' --variations '|--fp16' --target-metric-key train_samples_per_second
    --base-cmd 'sh trainer.sh' --target-metric-key nothing --report-metric-keys train_loss
    --base-cmd no-such-program {SPEED}
"""
SWEEP_PLANS = """
    --base-cmd 'train.py --output_dir mine' --variations '|--fp16|--bf16' '--tf32 0|--tf32 1'
    --base-cmd 'train.py --output_dir mine' --target-metric-key a --report-metric-keys 'b c' d
    --base-cmd 'train.py {output_dir} $HOME $UNSET' --results-file r.csv --target-metric-key a.b
    --base-cmd 'train.py {batch}' --batch auto --preset auto --max-batch 64 --budget 5m
    --base-cmd 'torchrun --nproc-per-node 2 train.py' --variations "--a 'x|y'|--b" --repeat 2
"""
RUNS = """
    benchmarks.yml --log-dir logs
    benchmarks.yml --benchmark first --log-dir logs --csv-metrics doubled --repeat 2
    benchmarks.yml --benchmark broken first --stop-on-error
    benchmarks.yml --benchmark long_conv --include-convergence --allow-wandb
    config.yaml --log-dir logs
    config.yaml --multirun model=tiny-llama,tiny-gpt2 --log-dir logs
"""
ENTRIES = """
    {model: tiny-llama, batch: '2, 4', devices: 2, parallel: [ddp, tp2], lora_rank: 4, method: lora}
    {model: tiny-llama, mode: infer, new-tokens: 4, checkpointing: true, compile: off, repeat: 2}
    {model: tiny-bert, task: token-classification, device: cpu, weights: true, steps: 3}
    {model: tiny-llama, method: lora, lora_targets: 'q_proj, v_proj', optimizer: sgd, accumulate: 2}
    {model: tiny-llama, global_batch: 8, batch: 2}
    {model: tiny-llama, methd: lora}
    {model: tiny-llama, precision: bf61}
    {model: tiny-llama, cmd: echo}
    {cmd: 'echo {model} {batch}', parameters: {model: 'a,b', batch: auto}, data: {x: {regexp: (.)}}}
    {cmd: echo, data: {x: {regexp: (.), reduction_type: avg}}}
    {cmd: 'echo {nothing}'}
    {cmd: echo, needs: entry}
    {cmd: [unclosed
"""


def sweeps() -> Iterator[Case]:
    for words in lines(SWEEPS):
        yield case(f"sweep {words}", *every_report(), files=FILES)
    yield from (plan(f"sweep {words}") for words in lines(SWEEP_PLANS))


def searches() -> Iterator[Case]:
    def search(words: str, flags: str = SPEED, *later: str) -> Case:
        start = f"sweep --base-cmd 'sh curve.sh {{batch}} {words}' --batch auto {flags}"
        return case(start, *later, files=FILES)

    for curve in ("rising", "flat", "peak", "cliff", "broken"):
        yield from (search(f"{curve} {rest}") for rest in ("9999 0", "47 0", "300 20", "11 80"))
    for name in ("step_seconds", "step_ms", "latency", "train_runtime", "train_steps_per_second"):
        yield search("peak 99 0", rf"--metric '{name}=time (\d+)'")
    yield search("rising 0 0")
    yield search("rising 99 10", f"{SPEED} --max-batch 24 --repeat 2")
    yield search("", f"{SPEED} --variations 'peak|cliff' '70 10'", *every_report())


def runs() -> Iterator[Case]:
    for words in lines(RUNS):
        yield case(f"run {words}", *every_report(), files=FILES)
    for entry in lines(ENTRIES):
        steps = in_formats("run --dry-run", ("table", "json"))
        yield case(*steps, name=entry, files={"benchmarks.yml": f"entry: {entry}\n"})
    yield case("run --compile-only --dry-run", files=FILES)
    yield case("run --benchmark steps --global-batch 16 --dry-run --format json", files=FILES)


def specs() -> Iterator[Case]:
    for name in ("benchmarks.yml", "training-llamas.yml", "onnx-runtime/benchmarks.yml"):
        yield plan(f"run ../in/examples/{name}", gpus=2)
    for kind in ("benchmarks", "optimum"):
        for file in sorted((ROOT / "tests/fuzz/corpus" / kind).iterdir()):
            files = {"spec.yaml": file.read_text().split("\n%%\n")[0]}
            steps = in_formats("run spec.yaml --dry-run", ("table", "json"))
            yield case(*steps, name=f"{kind}/{file.name}", files=files)
    for file in sorted(SHARED.glob("graphcore/specs/*.yml")):
        spec = plan(f"run ../in/shared/graphcore/specs/{file.name} --include-convergence")
        yield replace(spec, variables={"DATASETS_DIR": "/data"})
    for file in sorted(SHARED.glob("optimum/*/[!_]*.yaml")):
        model = "model=llama-2-7b" if file.parent.name == "v0.0.1" else ""
        yield plan(f"run ../in/shared/{file.relative_to(SHARED)} --multirun {model}", gpus=2)


GROUPS = {"sweep": sweeps, "cmd-search": searches, "run": runs, "specs": specs}
