"""The commands in the README and the pages under docs/ run as written, and print what is shown."""

import gzip
import json
import re
import shlex
import subprocess
import sys
import urllib.request

import pytest
from driver import ROOT
from git_repository import Repository

sys.path.append(str(ROOT / "scripts"))
from shown_output import BLOCK, PAGES, Program, blocks_by_command, excerpt, without_numbers

SHOWN = blocks_by_command()
COMMAND = re.compile(r"^(?: {4})?(?:build/)?(trainmark [a-z]+(?: +[-\w'](?:.*\\\n)*.*)?)$", re.M)
HUB_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# What the pages take a user to have.
LOG = "iter 1: loss 3.0, time 9.0ms\nthroughput=5 samples/s\n" * 20
FILES = {
    "train.py": "import sys\nn = int(sys.argv[-1])\n"
    "if n > 8: raise MemoryError\n"
    "for i in range(20): print(f'iter {i}: loss 3.0, time {9 + n}.0ms')",
    "slurm-1.out": LOG,
    "train.log": LOG,
    "benchmarks.yml": "bert_base:\n  cmd: x\n  data: {throughput: {regexp: 'throughput=(\\d+)'}}",
    "configs/fp16+peft.yaml": "defaults: [{backend: pytorch}, {benchmark: training}, experiment]\n"
    "model: llama-2-7b\ndevice: cuda\nbackend: {no_weights: true, peft_strategy: lora}\n"
    "benchmark: {warmup_steps: 1, training_arguments: {max_steps: 3}}",
    "logs/benchmark_results.json": (ROOT / "tests/fuzz/corpus/results/graphcore").read_text(),
    "experiments/short_report.csv": (
        ROOT / "tests/fuzz/corpus/results/optimum-summary"
    ).read_text(),
    "data/benchmark/1.jsonl": (ROOT / "tests/fuzz/corpus/results/vectorlm").read_text(),
}
DOCUMENTS = ("base.json", "new.json", "a100.json", "h100.json")


def commands(page):
    blocks = re.findall(r"^```sh\n(?:.*\n)*?```|(?:^ {4}.*\n)+", page.read_text(), re.M)
    return [command for block in blocks for command in COMMAND.findall(block)]


def page_name(page):
    return str(page.relative_to(ROOT)).removeprefix("docs/")


def pages_to_run():
    """Those with a command that no earlier page has."""
    pages, seen = [], set()
    for page in PAGES:
        if not seen.issuperset(commands(page)):
            pages.append(page)
        seen.update(commands(page))
    return pages


def for_this_machine(command):
    """A large model is only planned, and a small one takes few steps."""
    words = shlex.split(command, comments=True)
    if words[1] == "plan" and words[2].startswith("llama-"):
        return f"{command} --dry-run"
    if words[1] != "model":
        return command
    is_large = words[2].startswith("llama-")
    flags = "--dry-run" if is_large else "--steps 3 --warmup 1 --max-batch 2"
    if words[2] == HUB_MODEL:  # A step of it takes seconds.
        command, flags = re.sub(r"--seq \d+", "--seq 8", command), "--steps 1 --warmup 0"
    return command.replace(words[2], f"{words[2]} {flags}", 1)


def check(command, workplace):
    words = ["bash", "-c", for_this_machine(command)]
    done = subprocess.run(words, capture_output=True, text=True, **workplace)
    # Whether two runs on a busy machine differ is not ours to say.
    is_verdict = command.startswith("trainmark compare") and not done.stderr.startswith("error")
    assert done.returncode in ((0, 1) if is_verdict else (0,)), command + done.stdout + done.stderr
    assert done.stdout or re.search("--output|>>", command), command


def commit_the_script(folder):
    repository = Repository(folder)
    for _ in range(3):
        repository.commit(FILES["train.py"], "train.py")


@pytest.fixture
def workplace(trainmark):
    for name, text in FILES.items():
        (trainmark.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (trainmark.folder / name).write_text(text)
    (trainmark.folder / "train.log.gz").write_bytes(gzip.compress(LOG.encode()))
    (trainmark.folder / "examples").symlink_to(ROOT / "examples")
    released = ROOT / "tests/e2e/released/format-1/model.json"
    for name in DOCUMENTS:
        (trainmark.folder / name).write_bytes(released.read_bytes())
    trainmark("import", released)
    path = f"{trainmark.binary.parent}:{trainmark.variables['PATH']}"
    variables = {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    return {"cwd": trainmark.folder, "env": trainmark.variables | variables}


@pytest.mark.torch
@pytest.mark.parametrize("page", pages_to_run(), ids=page_name)
def test_the_commands_of_a_page_run(workplace, page):
    for command in commands(page):
        if "HEAD~" in command:
            commit_the_script(workplace["cwd"])
        if HUB_MODEL not in command:
            check(command, workplace)


def for_each_shown(kind):
    chosen = [command for command in SHOWN if getattr(command, kind)]
    return pytest.mark.parametrize("command", chosen, ids=lambda command: command.name)


def check_shown(command, output, view=str):
    for page, block in SHOWN[command]:
        printed = excerpt(output, block["show"])
        assert view(block["output"]) == view(printed), f"{page}: run scripts/shown_output.py"


@pytest.fixture
def program(trainmark):
    return Program(trainmark.binary, trainmark.folder, trainmark.variables)


@pytest.mark.fresh_python
@pytest.mark.torch
@pytest.mark.usefixtures("cuda_build")
@for_each_shown("is_prediction")
def test_a_shown_prediction_is_what_the_command_prints(program, command):
    check_shown(command, program.run(command))


@for_each_shown("is_measurement")
def test_a_shown_measurement_is_what_its_recorded_run_prints(program, command):
    check_shown(command, program.report(str(command.document)))


@pytest.mark.torch
@for_each_shown("is_measurement")
def test_a_shown_measurement_still_gives_the_recorded_trials(program, command):
    def outline(document):
        trials = json.loads(document)["trials"]
        return [(t["name"], t["outcome"], t["first_metric"]) for t in trials]

    document = program.run(command, "--steps", "3", "--warmup", "1", "--format", "json")
    assert outline(document) == outline(command.document.read_text())


@for_each_shown("is_about_commits")
def test_a_shown_verdict_on_commits_is_what_the_command_prints(program, command):
    check_shown(command, program.run(command), without_numbers)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_no_console_block_escapes_the_check(page):
    text = page.read_text()
    assert text.count("```console") == len(BLOCK.findall(text))


def test_an_excerpt_marks_what_it_leaves_out():
    output = "one\n  more\ntwo\n\nthree\n\nfour\n\nfive\n"
    assert excerpt(output, "1:1,3") == "one\n  more\n...\nfour\n...\n"
    assert excerpt(output, "3,4") == "...\nfour\n\nfive\n"


def test_the_demo_runs_commands_that_a_page_shows():
    asked = re.findall(r"^ask '.*?' \S+ (.*)", (ROOT / "scripts/demo").read_text(), re.M)
    assert len(asked) == 4
    assert {tuple(shlex.split(line)) for line in asked} <= {command.words for command in SHOWN}


@pytest.mark.fresh_python
@pytest.mark.torch
def test_the_command_that_needs_the_hub_runs(workplace):
    (command,) = {each for page in PAGES for each in commands(page) if HUB_MODEL in each}
    try:
        urllib.request.urlopen(
            f"https://huggingface.co/{HUB_MODEL}/resolve/main/config.json", timeout=20
        ).close()
    except OSError as refusal:
        pytest.skip(f"the hub does not serve {HUB_MODEL}: {refusal}")
    del workplace["env"]["HF_HUB_OFFLINE"]
    check(command, workplace)


@pytest.mark.torch
def test_the_python_example_runs(workplace):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    code = code.replace('batch="auto"', 'batch="auto", max_batch=2, steps=3')
    (workplace["cwd"] / "trainmark").symlink_to(ROOT / "python/trainmark")
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, **workplace)
    assert [float(line.split()[-1]) > 0 for line in printed.splitlines()] == [True] * 4


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_page_is_what_the_tables_in_the_code_say(trainmark):
    page = (ROOT / "docs/reference.md").read_text()
    assert page == trainmark("reference").stdout, "run make docs"
