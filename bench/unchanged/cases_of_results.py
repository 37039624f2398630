"""The commands that read: `scan`, `import`, `report`, `compare`, `history` and the store's."""

import gzip
import shlex
from collections.abc import Iterator

from case import Case, case, every_report, in_formats, lines
from cases_of_commands import FILES, SPEED, TRAIN
from stage import ROOT, SHARED

FIXTURES = ROOT / "tests/e2e/released"
CORPUS = ROOT / "tests/fuzz/corpus"
OLD_STORE = "$ cp -r ../in/fixtures/format-1/store .trainmark"

LOG = "".join(f"step {step} 速度 speed {100 + step} samples/s\n" for step in range(8))
FAILURE = "Traceback (most recent call last):\nValueError: "
ENCODED_LOGS = {
    "plain": LOG.encode(),
    "empty": b"",
    "gzip": gzip.compress(LOG.encode(), mtime=0),
    "cut gzip": gzip.compress(LOG.encode(), mtime=0)[:-12],
    "CRLF": LOG.replace("\n", "\r\n").encode(),
    "CR": LOG.replace("\n", "\r").encode(),
    "NUL": b"\0" * 64 + LOG.encode(),
    "long line": b"x" * 200_000 + LOG.encode(),
    "colours": LOG.replace("speed ", "\x1b[1;32mspeed\x1b[0m \x1b[K").encode(),
    "titles and links": LOG.replace("d 1", "d \x1b]0;title\x07\x1b]8;;x\x1b\\\x1b(B1").encode(),
    "cut escape code": LOG.encode() + b"speed 7\x1b[3",
    "invalid UTF-8": (LOG + FAILURE).encode() + b"\xff \xc0\xaf \xed\xa0\x80 \xf0\x9f \xe2\x82\n",
    "wide cause": (FAILURE + "日本語 🙂 e\u0301 \u200b\x1b[31m\x07\x9b ｗ" * 12).encode(),
    "odd UTF-16": LOG.encode("utf-16") + b"s",
    "lone surrogate": (FAILURE + "\ud83d 🙂\n").encode("utf-16", "surrogatepass"),
} | {name: LOG.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")}

STORE_STEPS = """
    show model 2
    show model 'lora seq=16 batch=2' --format md
    show model 99
    show sweep 3 --format json
    show nothing
    report model --rows method --columns batch
    report model --rows batch --format csv
    report fit --columns seq --format md
    report model --rows method --columns method
    report model --metric peak_memory_bytes
    report model sweep
    report model fit
    report sweep open --format html
    report model --output page.html
    compare model sweep --strict
    compare sweep open
    remove 1 sweep; list; list --format json
    remove 1 nothing; list
    cancel open
    resume model
    resume sweep --retry-failed
    resume last --format json
    rerun sweep
    rerun model --dry-run --format json
    rerun ../in/fixtures/format-1/sweep.json
    rerun ../in/fixtures/format-1/sweep.json --yes --repeat 1 --name again
    rerun ../in/fixtures/format-1/model.json --yes
    rerun ../in/fixtures/format-1/fit.json --yes
    $ echo 2 > .trainmark/trainmark-format; list
    $ echo { > .trainmark/runs/3/run.json; list; show 3
    $ echo { > .trainmark/runs/1/jobs/0/0000002/attempt.json; report 1
"""


def scans() -> Iterator[Case]:
    def scan(words: str) -> Case:
        return case(f"scan {words}", f"scan {words} --values --format json")

    yield from (scan(f"../in/corpus/logs/{file.name}") for file in sorted(CORPUS.glob("logs/*")))
    for file in sorted(SHARED.glob("logs/*/*")):
        if file.stem not in ("README", "expected"):
            yield scan(f"../in/shared/{file.relative_to(SHARED)}")
    for name, content in ENCODED_LOGS.items():
        steps = in_formats(f"scan log {SPEED}", ("table", "json", "junit"))
        yield case(
            *steps, f"scan - {SPEED} --values --format csv < log", name=name, files={"log": content}
        )
    logs = {"日本語.log": LOG, "e\u0301🙂.log": LOG + "speed 900\n", "a|b,<c>.log": FAILURE + "x\n"}
    yield case(*in_formats(f"scan {shlex.join(logs)} {SPEED}"), files=logs)
    for preset in ("transformers", "tqdm", "megatron"):
        yield scan(f"../in/corpus/logs/trainer ../in/corpus/logs/bars --preset {preset}")
    yield case("scan log --spec benchmarks.yml --benchmark bounded", files=FILES | {"log": LOG})


def imports() -> Iterator[Case]:
    paths = [f"corpus/results/{name}" for name in ("graphcore", "optimum-summary", "vectorlm")]
    paths += [f"corpus/documents/{file.name}" for file in sorted(CORPUS.glob("documents/*"))]
    paths += ["fixtures/format-1/model.json", "corpus/results/vectorlm --skip 0"]
    if SHARED.is_dir():
        paths += ["shared/vectorlm/runs", "shared/optimum/artifacts"]
    for path in paths:
        step = f"import ../in/{path}"
        yield case(step, *every_report(), f"{step} --name again", "resume last", "rerun last")
    for name in ("csv", "json-lines", "optimum-row"):
        yield case(f"import ../in/corpus/results/{name}")
    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        files = {
            "results": (CORPUS / "results/optimum-summary").read_text().encode(encoding),
            "benchmarks.yml": "entry: {cmd: echo 日本語 🙂}\n".encode(encoding),
        }
        yield case("import results", "run --dry-run", name=f"files in {encoding}", files=files)
    yield case(
        "run benchmarks.yml --benchmark first --log-dir logs",
        "run config.yaml --log-dir logs/optimum",
        "import logs",
        files=FILES,
    )


def stores() -> Iterator[Case]:
    for folder in sorted(path.parent for path in FIXTURES.glob("*/store")):
        copy = f"$ cp -r ../in/fixtures/{folder.name}/store .trainmark"
        lists = in_formats("list", ("table", "md", "csv", "json"))
        yield case(copy, *lists, *in_formats("history"), name=folder.name)
        for document in sorted(folder.glob("*.json")):
            name = f"{folder.name}/{document.name}"
            yield case(*every_report(f"../in/fixtures/{name}"), name=name)
            steps = (*every_report(document.stem), f"resume {document.stem}", "show last")
            yield case(copy, *steps, name=f"{folder.name}, run {document.stem}")
    for steps_in_line in lines(STORE_STEPS):
        yield case(OLD_STORE, *steps_in_line.split("; "), name=steps_in_line)
    cut = "$ cd .trainmark/runs/1/jobs/0; rm -r findings.json 000000[5-9]; rm -rf 00000[1-9]?"
    for writer in ("", "released "):
        search = f"{writer}model tiny-llama --seq 16 --method full,lora --max-batch 32"
        yield case(search, cut, "list", "report 1", "resume 1", "rerun 1", faults="warnings")
    sweep = f"sweep {TRAIN} --variations '1|2 once' {SPEED}"
    yield case(sweep, "resume 1", "resume 1 --retry-failed", "show 1 2", files=FILES)


def comparisons() -> Iterator[Case]:
    def pair(base: str, new: str, *flags: str, **script: object) -> Case:
        steps = [f"compare 1 2 {flag}" for flag in flags]
        reports = [*in_formats("compare 1 2"), *steps, "report 1 2", "history"]
        return case(base, new, *reports, name=f"{base} against {new}", files=FILES, **script)

    model = "model tiny-llama --seq 16"
    flags = ("--strict", "--threshold 0.1%", "--metric step_seconds,loss", "--metric nothing")
    yield pair(
        f"released {model} --batch 2,4 --repeat 3", f"{model} --batch 4,8 --repeat 3", *flags
    )
    yield pair(f"{model} --batch 2", f"{model} --batch 2", *flags, noise=0.15)
    yield pair(f"{model} --batch 2,999", f"{model} --batch 2,999 --memory-limit 99MiB")
    yield pair(f"released {model} --max-batch 16", f"{model} --max-batch 4", "--strict")
    yield pair(f"released {model} --batch 2 --mode infer", f"{model} --batch 2 --mode infer")
    yield pair("released fit gpt2 --gpu t4", "fit gpt2 --gpu h100 --precision fp32")

    def sweep(words: str) -> str:
        return f"sweep --base-cmd 'sh train.sh {words}' --variations 'a|b' {SPEED} --repeat 2"

    for base, new in (("50", "1"), ("1", "50"), ("1", "1 error"), ("1 oom", "1")):
        yield pair(sweep(base), sweep(new), "--strict")
    yield case(
        *map(sweep, ("1", "2", "1", "2", "40", "41", "1 error", "40")),
        *in_formats("history"),
        *(f"history {words}" for words in ("a", "variation=b --last 3", "--threshold 50%", "no")),
        name="a history with a step",
        files=FILES,
    )


GROUPS = {"scan": scans, "import": imports, "store": stores, "compare": comparisons}
