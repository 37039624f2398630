"""The keywords of each function. `make docs` writes this from the program's tables."""

# fmt: off
# ruff: noqa: E501
from typing import Literal, TypedDict

from .flags import Function, Many, Option, Scalar

AXES = ["batch", "seq", "image-size", "audio-seconds", "method", "lora-rank", "precision", "devices", "parallel", "checkpointing", "compile", "accumulate", "optimizer", "attention", "lora-dropout", "clip", "loss", "offload", "allocator", "mode", "new-tokens", "runtime"]
NUMERIC_AXES = ["batch", "seq", "image-size", "audio-seconds", "lora-rank", "devices", "accumulate", "lora-dropout", "clip", "new-tokens"]


class ModelKeywords(TypedDict, total=False):
    batch: Many[int | Literal["auto"]] | None
    seq: Many[int | str] | None
    image_size: Many[int | str] | None
    audio_seconds: Many[float] | None
    method: Many[Literal["full", "lora", "qlora", "gptq-lora"]] | None
    lora_rank: Many[int | str] | None
    precision: Many[Literal["fp32", "tf32", "bf16", "fp16", "bf16-mixed", "fp16-mixed", "bf16-autocast", "fp16-autocast", "fp8"]] | None
    devices: Many[int | str] | None
    parallel: Many[str] | None
    checkpointing: Many[bool | str | Literal["off", "on", "selective", "every2"]] | None
    compile: Many[bool | Literal["off", "on", "blocks"]] | None
    accumulate: Many[int | str] | None
    optimizer: Many[Literal["adamw", "adamw-8bit", "adafactor", "sgd", "adamw-foreach", "muon"]] | None
    attention: Many[str | Literal["sdpa", "eager", "flex_attention", "flash_attention_2", "flash_attention_3", "flash_attention_4"]] | None
    lora_dropout: Many[float] | None
    clip: Many[float | str] | None
    loss: Many[Literal["default", "chunked"]] | Function | None
    offload: Many[Literal["off", "optimizer", "all"]] | None
    allocator: Many[Literal["default", "expandable"]] | None
    mode: Many[Literal["train", "infer"]] | None
    new_tokens: Many[int | str] | None
    runtime: Many[Literal["torch", "onnxruntime", "openvino"]] | None
    device: Scalar | None
    task: Scalar | None
    set: Option
    lora_targets: Option
    weights: bool | None
    trust_remote_code: bool | None
    tolerance: Scalar | None
    trial_budget: Scalar | None
    steps: Scalar | None
    warmup: Scalar | None
    fresh: bool | None
    calibration: Scalar | None
    global_batch: Scalar | None
    max_latency: Scalar | None
    dry_run: bool | None
    name: Scalar | None
    repeat: Scalar | None
    timeout: Scalar | None
    stall_timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    jobs: Scalar | None
    keep_going: bool | None
    isolation: Scalar | None
    price: Scalar | None
    max_batch: Scalar | None
    budget: Scalar | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    detach: bool | None
    yes: bool | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None
    make_batch: Function | None
    predict: Function | None


class FitKeywords(TypedDict, total=False):
    gpu: Option
    network: Scalar | None
    cmd: Scalar | None
    steps: Scalar | None
    read_ahead: Scalar | None
    batch: Many[int | Literal["auto"]] | None
    seq: Many[int | str] | None
    image_size: Many[int | str] | None
    audio_seconds: Many[float] | None
    method: Many[Literal["full", "lora", "qlora", "gptq-lora"]] | None
    lora_rank: Many[int | str] | None
    precision: Many[Literal["fp32", "tf32", "bf16", "fp16", "bf16-mixed", "fp16-mixed", "bf16-autocast", "fp16-autocast", "fp8"]] | None
    devices: Many[int | str] | None
    parallel: Many[str] | None
    checkpointing: Many[bool | str | Literal["off", "on", "selective", "every2"]] | None
    compile: Many[bool | Literal["off", "on", "blocks"]] | None
    accumulate: Many[int | str] | None
    optimizer: Many[Literal["adamw", "adamw-8bit", "adafactor", "sgd", "adamw-foreach", "muon"]] | None
    attention: Many[str | Literal["sdpa", "eager", "flex_attention", "flash_attention_2", "flash_attention_3", "flash_attention_4"]] | None
    lora_dropout: Many[float] | None
    clip: Many[float | str] | None
    loss: Many[Literal["default", "chunked"]] | Function | None
    offload: Many[Literal["off", "optimizer", "all"]] | None
    allocator: Many[Literal["default", "expandable"]] | None
    mode: Many[Literal["train", "infer"]] | None
    new_tokens: Many[int | str] | None
    runtime: Many[Literal["torch", "onnxruntime", "openvino"]] | None
    device: Scalar | None
    task: Scalar | None
    set: Option
    lora_targets: Option
    trust_remote_code: bool | None
    dry_run: bool | None
    name: Scalar | None
    timeout: Scalar | None
    stall_timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    jobs: Scalar | None
    max_batch: Scalar | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None
    make_batch: Function | None
    predict: Function | None


class PlanKeywords(TypedDict, total=False):
    gpu: Option
    network: Scalar | None
    tokens: Scalar | None
    samples: Scalar | None
    global_batch: Scalar | None
    price: Option
    max_devices: Scalar | None
    deadline: Scalar | None
    verify: Scalar | None
    trial_budget: Scalar | None
    batch: Option
    seq: Option
    image_size: Option
    audio_seconds: Option
    method: Option
    lora_rank: Option
    precision: Option
    devices: Option
    parallel: Option
    checkpointing: Option
    optimizer: Option
    attention: Option
    lora_dropout: Option
    clip: Option
    loss: Option | Function | None
    allocator: Option
    task: Scalar | None
    set: Option
    lora_targets: Option
    trust_remote_code: bool | None
    dry_run: bool | None
    name: Scalar | None
    repeat: Scalar | None
    timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    max_batch: Scalar | None
    verbose: bool | None
    plots: Scalar | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    detach: bool | None
    yes: bool | None
    store: Scalar | None
    make_batch: Function | None
    predict: Function | None


class ProfileKeywords(TypedDict, total=False):
    batch: Option
    tolerance: Scalar | None
    trial_budget: Scalar | None
    steps: Scalar | None
    warmup: Scalar | None
    until_loss: Scalar | None
    trace: Scalar | None
    calibration: Scalar | None
    allow_wandb: bool | None
    dry_run: bool | None
    name: Scalar | None
    repeat: Scalar | None
    timeout: Scalar | None
    stall_timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    jobs: Scalar | None
    keep_going: bool | None
    isolation: Scalar | None
    price: Scalar | None
    max_batch: Scalar | None
    budget: Scalar | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    detach: bool | None
    yes: bool | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None


class SweepKeywords(TypedDict, total=False):
    base_variation: Scalar | None
    batch: Option
    table_format: Scalar | None
    output_dir: Scalar | None
    target_metric_key: Scalar | None
    report_metric_keys: Option
    results_file: Scalar | None
    metric: Option
    preset: Scalar | None
    better: Option
    loss_tolerance: Scalar | None
    profile: bool | None
    tolerance: Scalar | None
    trial_budget: Scalar | None
    steps: Scalar | None
    warmup: Scalar | None
    until_loss: Scalar | None
    trace: Scalar | None
    calibration: Scalar | None
    allow_wandb: bool | None
    dry_run: bool | None
    name: Scalar | None
    repeat: Scalar | None
    timeout: Scalar | None
    stall_timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    jobs: Scalar | None
    keep_going: bool | None
    isolation: Scalar | None
    price: Scalar | None
    max_batch: Scalar | None
    budget: Scalar | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    detach: bool | None
    yes: bool | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None


class RunKeywords(TypedDict, total=False):
    log_dir: Scalar | None
    stop_on_error: bool | None
    spec: Option
    benchmark: Option
    include_convergence: bool | None
    allow_wandb: bool | None
    until_loss: Scalar | None
    trace: Scalar | None
    compile_only: bool | None
    setup: bool | None
    csv_metrics: Option
    additional_metrics: bool | None
    logging: Scalar | None
    config_dir: Scalar | None
    config_name: Scalar | None
    multirun: bool | None
    tolerance: Scalar | None
    trial_budget: Scalar | None
    steps: Scalar | None
    warmup: Scalar | None
    fresh: bool | None
    calibration: Scalar | None
    global_batch: Scalar | None
    max_latency: Scalar | None
    dry_run: bool | None
    name: Scalar | None
    repeat: Scalar | None
    timeout: Scalar | None
    stall_timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    jobs: Scalar | None
    keep_going: bool | None
    isolation: Scalar | None
    price: Scalar | None
    max_batch: Scalar | None
    budget: Scalar | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    detach: bool | None
    yes: bool | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None


class ScanKeywords(TypedDict, total=False):
    metric: Option
    preset: Scalar | None
    better: Option
    spec: Scalar | None
    benchmark: Scalar | None
    values: bool | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None


class ImportKeywords(TypedDict, total=False):
    skip: Scalar | None
    name: Scalar | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None


class CompareKeywords(TypedDict, total=False):
    threshold: Scalar | None
    strict: bool | None
    metric: Option
    verbose: bool | None


class RefsKeywords(TypedDict, total=False):
    threshold: Scalar | None
    strict: bool | None
    metric: Option
    verbose: bool | None
    store: Scalar | None
    build: Scalar | None
    install: Scalar | None
    preset: Scalar | None
    better: Option
    loss_tolerance: Scalar | None
    profile: bool | None
    tolerance: Scalar | None
    trial_budget: Scalar | None
    steps: Scalar | None
    warmup: Scalar | None
    until_loss: Scalar | None
    calibration: Scalar | None
    allow_wandb: bool | None
    name: Scalar | None
    repeat: Scalar | None
    timeout: Scalar | None
    stall_timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    jobs: Scalar | None
    keep_going: bool | None
    isolation: Scalar | None
    budget: Scalar | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    yes: bool | None


class BisectKeywords(TypedDict, total=False):
    threshold: Scalar | None
    build: Scalar | None
    install: Scalar | None
    metric: Option
    preset: Scalar | None
    better: Option
    loss_tolerance: Scalar | None
    profile: bool | None
    tolerance: Scalar | None
    trial_budget: Scalar | None
    steps: Scalar | None
    warmup: Scalar | None
    until_loss: Scalar | None
    calibration: Scalar | None
    allow_wandb: bool | None
    name: Scalar | None
    repeat: Scalar | None
    timeout: Scalar | None
    stall_timeout: Scalar | None
    memory_limit: Scalar | None
    python: Scalar | None
    jobs: Scalar | None
    keep_going: bool | None
    isolation: Scalar | None
    budget: Scalar | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    yes: bool | None
    store: Scalar | None
    verbose: bool | None


class CalibrateKeywords(TypedDict, total=False):
    device: Scalar | None
    devices: Scalar | None
    name: Scalar | None
    timeout: Scalar | None
    python: Scalar | None
    isolation: Scalar | None
    verbose: bool | None
    slurm: bool | None
    partitions: Option
    nodes: Scalar | None
    gpus_per_node: Scalar | None
    gpu_type: Scalar | None
    constraint: Scalar | None
    prologue: Scalar | None
    sbatch: Option
    max_num_jobs: Scalar | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    yes: bool | None
    store: Scalar | None


class HistoryKeywords(TypedDict, total=False):
    metric: Scalar | None
    last: Scalar | None
    threshold: Scalar | None
    verbose: bool | None
    store: Scalar | None


class ResumeKeywords(TypedDict, total=False):
    retry_failed: bool | None
    qos: Scalar | None
    account: Scalar | None
    time: Scalar | None
    max_jobs: Scalar | None
    retries: Scalar | None
    file_delay: Scalar | None
    detach: bool | None
    yes: bool | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None


class RerunKeywords(TypedDict, total=False):
    yes: bool | None
    dry_run: bool | None
    name: Scalar | None
    repeat: Scalar | None
    python: Scalar | None
    detach: bool | None
    store: Scalar | None
    verbose: bool | None
    rows: Option
    columns: Option
    plots: Scalar | None
