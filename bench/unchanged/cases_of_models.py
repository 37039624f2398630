"""`model` and `fit`: plans, predictions, measurements and searches."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from case import Case, case, every_report, in_formats, lines

METHODS = "--method full,lora,qlora,gptq-lora"
PRECISIONS = "--precision fp32,tf32,bf16,fp16,bf16-mixed,fp16-mixed"
LAYOUTS = "--parallel none,ddp,fsdp,zero1,zero2,zero3,tp2,tp4,fsdp+tp2,ddp+tp2"
OPTIMIZERS = "--optimizer adamw,adamw-8bit,adafactor,sgd"
ATTENTIONS = "--attention sdpa,eager,flash_attention_2"

PLANS = f"""
    tiny-llama
    tiny-llama tiny-gpt2 tiny-bert tiny-t5 tiny-vit tiny-mixtral --seq 16,32
    tiny-llama --batch 1,2 --checkpointing off,on --compile off,on --accumulate 1,4
    tiny-llama {METHODS} --lora-rank 4,16 --lora-targets q_proj,v_proj
    tiny-llama {METHODS} --weights --trust-remote-code
    tiny-llama {PRECISIONS} {ATTENTIONS}
    tiny-llama --devices 1,2,3,4,8 {LAYOUTS}
    tiny-llama --devices 4 {LAYOUTS} {METHODS}
    tiny-llama --devices 4 {LAYOUTS} {OPTIMIZERS}
    tiny-llama --devices 4 {LAYOUTS} --mode train,infer
    tiny-llama tiny-gpt2 org/nine-heads llama-3-8b --devices 1,2,3,6,16 --parallel auto
    tiny-gpt2 org/nine-heads gemma-2b --devices 2,3 --parallel tp2,tp3
    tiny-llama --devices 2 {METHODS} --optimizer adamw,adafactor
    tiny-llama --mode train,infer --new-tokens 0,8 --accumulate 1,2 --optimizer adamw,sgd
    tiny-llama tiny-bert tiny-t5 tiny-vit --mode infer --checkpointing off,on --method full,qlora
    tiny-vit --batch 2,4 --devices 1,2
    tiny-bert --task sequence-classification --device cpu
    ../in/examples/custom-model/convnet.py:build --devices 1,2 --method full,lora
"""
MODEL_PLANS = """
    tiny-llama --global-batch 16 --batch 1,3,4,32 --devices 1,2,4
    tiny-llama --global-batch 6 --devices 1,4
    tiny-llama --global-batch 8 --accumulate 2
    tiny-llama --global-batch 8 --mode infer
    tiny-llama --mode infer --seq 2040 --new-tokens 32 --max-latency 1s
    tiny-llama --steps 5 --warmup 0 --tolerance 1% --trial-budget 9s --fresh --repeat 2 --jobs 2
"""

FITS = f"""
    llama-2-13b --gpu v100-32gb --seq 512 --method lora
    llama-2-7b --gpu t4 --seq 512 {METHODS}
    llama-2-7b --gpu v100-16gb --precision fp16,bf16,fp32
    llama-2-7b --gpu rtx-4090 {OPTIMIZERS}
    llama-2-7b --gpu a100-40gb --precision fp32,bf16-mixed
    llama-2-7b --gpu a100-80gb --seq 4096 --batch 1,4,64 --attention eager
    llama-2-70b --gpu h100
    llama-2-70b --gpu l4 --method qlora
    llama-2-70b --gpu a40 --method gptq-lora --devices 2 --parallel ddp
    llama-3-70b --gpu h100 --devices 8,16 --parallel fsdp,zero3,tp8,fsdp+tp2
    llama-3-8b --gpu h100 --seq 2048,8192 --method full,lora --checkpointing off,on
    llama-3-8b --gpu 24GiB --devices 2
    llama-3-8b --gpu 24GiB --devices 2 --parallel ddp --optimizer adafactor
    llama-3-8b --gpu 12GiB --devices 2 --parallel tp2 --method lora
    llama-3-8b --gpu 12GiB --devices 2 --parallel zero3,zero1 --method lora
    llama-3-8b --gpu t4 --mode infer --seq 4096 --new-tokens 512
    llama-3-8b --gpu h100 --memory-limit 20GiB --compile on --accumulate 4
    mixtral-8x7b qwen2.5-7b --gpu mi300x
    gpt2 --memory-limit 2GiB --batch 4,8
    mistral-7b
    tiny-vit tiny-t5 --gpu t4
"""

MEASUREMENTS = f"""
    tiny-llama --seq 32,64 --batch 1,4 --method full,lora
    tiny-llama --batch 2 --repeat 3 --price 2.5
    tiny-llama --batch 2,4 --devices 1,2,4 --parallel ddp,fsdp,tp2 --steps 4 --warmup 1
    tiny-llama --batch 2 --mode infer --new-tokens 0,8
    tiny-vit tiny-bert --batch 2 --checkpointing off,on
    tiny-llama --batch 2 {METHODS} --lora-rank 4 --lora-targets q_proj --compile on --accumulate 2
    tiny-llama --batch 2,4096 --memory-limit 1GiB --precision fp32,tf32 --optimizer sgd
    tiny-llama --global-batch 16 --batch 2,4 --weights --attention eager --fresh
"""

WARNINGS = {
    "warnings": "--batch 1,2,4 --method full,lora --repeat 2",
    "stalls": "--batch 1,2,4 --steps 20",
    "drift": "--batch 1,2 --steps 30 --warmup 1",
    "straggler": "--batch 1,2,4 --devices 2 --parallel ddp,fsdp",
    "warnings,stalls,straggler,skips": "--max-batch 8 --devices 2 --parallel ddp --steps 12",
}
FAILURES = "input missing-package unsupported timeout failed killed crash nan overflow unsafe"

SLURM = """
    model llama-3-8b --seq 2048,4096 --method full,lora --devices 1,2,4 --partitions a40,a100
    model llama-3-70b --devices 16 --parallel fsdp --nodes 2 --partitions a100 --time 2h
    model llama-3-8b --devices 3,8,16 --nodes 2 --partitions a40
    model llama-2-7b --partitions v100 --precision fp16,bf16 --time 20
    model llama-2-7b --partitions v100
    model tiny-llama tiny-gpt2 tiny-vit tiny-t5 gemma-2b --devices 2 --partitions a40
    model tiny-llama --device cpu --devices 2 --batch 1,2 --repeat 2
    model tiny-llama --partitions a100 --gpu-type a100 --qos low --account lab --constraint ib
    model tiny-llama --partitions a40 --seq 8,16,32 --max-num-jobs 2 --max-jobs 1 --sbatch=--mem=8G
    model tiny-llama --partitions h100
    model tiny-llama --partitions a40 --gpu-type h100
    model tiny-llama --time soon
    model org/nine-heads --devices 3 --partitions a40
    sweep --base-cmd 'train.py {batch}' --batch auto --variations 'a|b' --partitions a40,a100
    sweep --base-cmd 'torchrun train.py' --nodes 2 --gpus-per-node 4 --partitions a100 --retries 0
    run ../in/examples/training-llamas.yml --partitions a100
    run ../in/examples/benchmarks.yml
"""


def plan(words: str, **script: object) -> Case:
    return case(
        f"{words} --dry-run", f"{words} --dry-run --format json", name=words, files={}, **script
    )


def plans() -> Iterator[Case]:
    for words in lines(PLANS):
        yield plan(f"model {words}")
        yield plan(f"model {words}", gpus=4)
        yield plan(f"fit {words} --gpu v100-32gb")
    yield from (plan(f"model {words}") for words in lines(MODEL_PLANS))
    yield plan(f"model tiny-llama {PRECISIONS} {ATTENTIONS}", gpus=1, bf16="no")
    yield plan(f"fit tiny-llama {PRECISIONS} {ATTENTIONS} --devices 1,8", gpus=1)
    for package in ("peft", "bitsandbytes", "gptqmodel", "optimum", "deepspeed", "flash-attn"):
        needs = f"{METHODS} --optimizer adamw,adamw-8bit --attention sdpa,flash_attention_2"
        yield plan(f"model tiny-llama {needs} --parallel none,zero2", gpus=1, lacks=package)
    yield case(*in_formats("model tiny-llama --devices 2 --method full,qlora --dry-run"))


def slurm() -> Iterator[Case]:
    yield from (plan(f"{words} --slurm") for words in lines(SLURM))
    yield case("model tiny-llama --slurm --partitions a40")


def fits() -> Iterator[Case]:
    yield from (case(f"fit {words}", "report last --format json") for words in lines(FITS))
    yield case("fit llama-2-7b --method full,lora --seq 512,4096", *every_report(), gpus=1)
    yield case("fit llama-2-13b", gpus=2, bf16="no")
    yield case("fit llama-2-13b --gpu a10", lacks="peft,bitsandbytes")
    for fault in ("warnings", "untraceable"):
        yield case(
            "fit gpt2 --gpu t4 --batch 1,2 --method full,lora", *every_report(), faults=fault
        )


def measurements() -> Iterator[Case]:
    for words in lines(MEASUREMENTS):
        yield case(f"model {words}", *every_report())
    yield case(f"model tiny-llama --batch 2 {PRECISIONS} --format json", gpus=1)
    for fault in FAILURES.split():
        steps = in_formats("report last", ("md", "junit"))
        yield case("model tiny-llama --batch 1,2", *steps, faults=fault, faults_from=2)
    for flag in ("", "--keep-going"):
        yield case(f"model tiny-llama --batch 1,2,3,4,5 {flag}", faults="failed")


def warnings() -> Iterator[Case]:
    for writer in ("", "released "):
        start = f"{writer}model tiny-llama"
        for faults, words in WARNINGS.items():
            yield case(f"{start} {words}", *every_report(), faults=faults)
        yield case(f"{start} --batch 1,2,4 --trial-budget 20s", *every_report(), jitter=0.15)
        yield case(f"{start} --batch 1,2 --repeat 3", *every_report(), noise=0.2)
        yield case(f"{start} --max-batch 64", *every_report(), faults="crash", faults_from=8)
        yield case(f"{start} --seq 8,16", *every_report(), wall=5, faults="untraceable")


def searches() -> Iterator[Case]:
    for seed, curve in enumerate(("rising", "flat", "peak", "cliff")):
        start = "model tiny-llama --seq 16"
        yield case(start, curve=curve, seed=seed, knee=4)
        yield case(start, curve=curve, seed=seed, wall=23, noise=0.02)
        yield case(start, curve=curve, seed=seed, gpus=1, noise=0.02, jitter=0.03)
        yield case("model gpt2", curve=curve, seed=seed, gpus=1, knee=8, noise=0.06)
    for words in (
        "--max-batch 6",
        "--max-batch 32 --repeat 3",
        "--max-batch 32 --tolerance 1%",
        "--max-batch 32 --steps 4",
        "--global-batch 24 --devices 2 --parallel ddp",
        "--mode infer --max-latency 5s",
        "--memory-limit 600MiB",
        "--memory-limit 10MiB",
        "--seq 8,16 --budget 0.000001s",
    ):
        yield case(f"model tiny-llama {words}", gpus=2)
    yield case("model llama-2-13b --method full,qlora", *every_report(), gpus=1)
    yield case("model tiny-llama", wall=0)
    yield case("model tiny-vit", *every_report(), curve="peak")
    yield case(
        "model tiny-llama --devices 1,2 --method full,lora --max-batch 16",
        *every_report(),
        *in_formats("report last --rows method,parallel --columns devices", ("table", "csv")),
        gpus=2,
        curve="peak",
        knee=4,
        noise=0.02,
    )


def on_pytorch() -> Iterator[Case]:
    for words in (
        "model tiny-llama tiny-vit tiny-t5 --devices 1,2 --method full,qlora --dry-run",
        "fit llama-3-8b --gpu h100 --seq 2048 --method full,lora --checkpointing off,on",
        "fit llama-2-7b --gpu a100-40gb --devices 2 --parallel fsdp,tp2 --seq 512",
        "fit tiny-bert tiny-vit --gpu t4 --mode train,infer",
    ):
        step = f"{words} --format json"
        yield replace(case(step), variables={"TRAINMARK_PYTHON": sys.executable})


GROUPS = {
    "plan": plans,
    "slurm": slurm,
    "fit": fits,
    "model": measurements,
    "warnings": warnings,
    "search": searches,
    "torch": on_pytorch,
}
