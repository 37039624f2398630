"""Input reads the same however it was saved, wherever it lies, and in any locale."""

import json
import shutil
import subprocess

import pytest
from driver import value

SAVINGS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}

SPEC = """\
größe_学習:
  parameters:
    size: 1 , 2
    kind: [é]
  cmd: cp "my results.csv" "{output_dir}/ünï.csv"
  results_file: ünï.csv
  data:
    débit: {key: débit, reduction_type: MEDIAN, better: Lower}
"""
RESULTS = "Ergebnisse\n\nSchritt;débit\n1;1,5\n;\n2;2,5\n3;9,5\n"
CONFIG = """\
defaults: [benchmark, {backend: pytorch}, {launcher: process}, {scenario: training}]
name: größe
backend: {model: tiny-llama, device: CPU, no_weights: true, torch_dtype: BFloat16}
scenario: {dataset_shapes: {sequence_length: 24}}
"""


@pytest.fixture(params=SAVINGS)
def save(request, tmp_path):
    def write(name, text):
        path = tmp_path / "mes données" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(SAVINGS[request.param](text))
        return path

    return write


def test_a_spec_and_its_results_file_read_the_same(trainmark, save):
    save("my results.csv", RESULTS)
    spec = save("my spec.yml", SPEC + "  location: .\n")
    trials = trainmark.json("run", spec, "--store", "my store", cwd=spec.parent)["trials"]
    assert [t["name"] for t in trials] == [f"größe_学習_kind_é_size_{n}" for n in (1, 2)]
    assert [value(t, "débit") for t in trials] == [2.5, 2.5]
    assert trials[0]["metrics"]["débit"]["better"] == "lower"


def test_an_optimum_config_reads_the_same(trainmark, save):
    (trial,) = trainmark.json("run", save("my config.yaml", CONFIG), "--dry-run")["trials"]
    assert [trial["parameters"][axis] for axis in ("seq", "precision")] == ["24", "bf16"]


def test_a_log_and_the_document_made_from_it_read_the_same(trainmark, save):
    log = save("mein lauf.log", "débit: 1.5 学習\ndébit: 2.5\ndébit: 9.5\n")
    document = trainmark.json("scan", log, "--metric", r"débit=débit: (\S+)")
    assert value(document["trials"][0], "débit") == 2.5
    saved = save("my result.json", json.dumps(document, indent=1, ensure_ascii=False))
    for command in ("report", "import"):
        assert value(trainmark.json(command, saved)["trials"][0], "débit") == 2.5


def test_a_mark_that_could_be_thousands_or_decimals_is_never_guessed(trainmark):
    (trainmark.folder / "r.csv").write_text("step;speed\n1;1,5\n2;1,234\n3;2.5\n")
    words = ("--base-cmd", "cp r.csv {output_dir}", "--results-file", "r.csv")
    (trial,) = trainmark.json("sweep", *words, "--target-metric-key", "speed", status=1)["trials"]
    assert "1,234" in trial["cause"] and "r.csv:3" in trial["cause"]


def test_the_locale_changes_no_number(trainmark, tmp_path):
    if not shutil.which("localedef"):
        pytest.skip("localedef is not installed")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE"], check=True)
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE"}
    mark = subprocess.check_output(["locale", "decimal_point"], env=trainmark.variables | german)
    assert mark == b",\n"
    words = ("--base-cmd", "echo 1234.5", "--metric", "x=(.+)", "--timeout", "10.5s")
    assert value(trainmark.json("sweep", *words, env=german)["trials"][0], "x") == 1234.5
    for form in ("table", "md", "csv", "json", "junit", "html"):
        report = ("report", "last", "--format", form)
        assert trainmark(*report, env=german).stdout == trainmark(*report).stdout
