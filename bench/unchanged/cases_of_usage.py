"""Help, completion, wrong usage and `doctor`."""

from collections.abc import Iterator

from case import Case, case, in_formats, lines

COMMANDS = """model fit sweep run scan import list show report history compare remove resume rerun
cancel doctor completion"""

WRONG_WORDS = """
    modle
    --nope
    --store x list
    -- list
    help nope
    completion fish
    completion bash zsh
    list extra
    list --format
    list --format yaml
    list --format html
    list --format=json
    list --format=
    list --format JSON
    list --form json
    list --format csv --format json
    list -format json
    list -x
    list --
    list -- --format
    list --store --format
    list --store=--odd
    list --store -odd
    list --output nowhere/list.csv
    list --output .
    list --output - --format csv
    list --output list.md
    list --help --nope
    list --nope --help
    show 1 2 3
    show -1
    show -- -1
    compare 1
    compare 1 2 --threshold -5%
    compare 1 2 --strict=yes
    history --last 0
    import nothing
    import nothing --skip -1
    scan nothing.log
    scan -- --odd.log
    scan - --metric x
    scan - --metric 'x=('
    scan - --metric 'x=(a)' --metric 'x=(b)'
    scan - --metric '-x=(a)'
    scan - --preset megatorn
    scan - --better x=sideways
    scan - --benchmark a
    run nothing.yml
    run a=b
    run --config-name nothing
    run -cd . -cn nothing -m
    sweep --variations a
    sweep --base-cmd
    sweep --base-cmd '' --dry-run
    sweep --base-cmd --dry-run
    sweep --base-cmd "echo 'a" --dry-run
    sweep --base-cmd '-m train' --dry-run
    sweep --base-cmd echo --variations --dry-run
    sweep --base-cmd echo --variations --fp16 --dry-run
    sweep --base-cmd echo --variations=--fp16 --dry-run
    sweep --base-cmd echo --variations=--a --variations=--b '--c|--d' --dry-run
    sweep --base-cmd echo --variations '--a 1' '--help|--dry-run' --dry-run
    sweep --base-cmd echo --dry-run --variations -- --a
    sweep --base-cmd echo --variations '-1|-2' -3 --dry-run
    sweep --base-cmd echo --variations '--a|--b' --base-variation --a --dry-run
    sweep --base-cmd echo --variations '--a|--b' --base-variation=--c --dry-run
    sweep --base_cmd echo --repeat_times 2 --table_format github --dry_run
    sweep --base-cmd echo --table-format plain
    sweep --base-cmd echo --batch auto
    sweep --base-cmd 'echo {batch}'
    sweep --base-cmd 'echo {batch}' --batch auto --global-batch 8
    model --dry-run -- tiny-llama
    model --dry-run tiny-llama -- --seq
    model --seq 8 tiny-llama --seq=16 tiny-gpt2 --dry-run
    model missing/model
    model tiny-lama --dry-run
    model ./nothing/config.json
    model nothing.py:build
    fit tiny-llama --gpu h1000
    fit tiny-llama --gpu 0GiB
    fit tiny-llama --gpu h100 --device cpu
    fit tiny-llama --global-batch 8
    fit tiny-llama --steps 3
    fit tiny-llama --dry-run --repeat 2 --jobs 2 --price 1 --budget 1m --max-batch 4 --keep-going
    fit tiny-llama --dry-run --timeout 1m --stall-timeout 1m --isolation error --verbose
    fit tiny-llama --dry-run --qos high
    fit tiny-llama --dry-run --slurm --partitions a100 --gpu h100
"""

WRONG_VALUES = {
    "batch": "0 -1 1.5 x auto,4 4,4 , 99999999999999999999 AUTO",
    "seq": "0 -8 1k 4096 auto",
    "method": "lroa LoRA full_rank full,,lora",
    "lora-rank": "0 x",
    "precision": "bf61 float16 BF16",
    "devices": "0 x 100000",
    "parallel": "dpp tp tp0 tp1 tp02 TP2 fsdp+ fsdp+tp1 tp2+fsdp zero0 zero4 zero1+tp2 ddp+fsdp",
    "checkpointing": "maybe true 1",
    "compile": "yes max-autotune",
    "accumulate": "0",
    "optimizer": "adam",
    "attention": "flash SDPA",
    "mode": "inference",
    "new-tokens": "-1 8",
    "device": "gpu cuda CPU tpu",
    "task": "causal image-classification custom",
    "global-batch": "0 4,8",
    "max-latency": "5s soon",
    "tolerance": "0 3 200% x",
    "steps": "0",
    "warmup": "-1",
    "repeat": "0",
    "jobs": "0 999",
    "timeout": "0 -1s 5parsecs",
    "memory-limit": "2 lots -1GiB",
    "price": "0",
    "isolation": "never",
    "name": "last 7",
    "python": "nothing",
    "rows": "nothing",
    "plots": "/dev/null/plots",
    "partitions": "a100",
}


def help_cases() -> Iterator[Case]:
    yield case("", name="no arguments")
    yield from map(case, ("--help", "-h", "help", "--version", "help model", "model -h"))
    yield from (case(f"{command} --help") for command in COMMANDS.split())
    yield from (case(f"completion {shell}") for shell in ("bash", "zsh"))


def usage() -> Iterator[Case]:
    yield from (case(command, f"{command} --nope") for command in COMMANDS.split())
    yield from map(case, lines(WRONG_WORDS))
    for flag, values in WRONG_VALUES.items():
        start = f"model tiny-llama --dry-run --{flag}"
        steps = [f"{start} {value}" for value in values.split()]
        yield case(*steps, start, name=f"wrong values of --{flag}")


def doctor() -> Iterator[Case]:
    yield case(*in_formats("doctor", ("table", "md", "csv", "json")))
    yield case("doctor", "doctor --format json", gpus=2, lacks="peft,deepspeed")
    yield case("doctor --python nothing")
    yield case("doctor --python /bin/true")


GROUPS = {"help": help_cases, "usage": usage, "doctor": doctor}
