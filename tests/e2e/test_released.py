"""What a released version stored opens, whole, and goes on. The files in released/ never change."""

import csv
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from driver import ROOT, value

RELEASED = ROOT / "tests/e2e/released"
DOCUMENTS = sorted(RELEASED.glob("format-1*/*.json"))
FIRST = RELEASED / "format-1"
SECOND = RELEASED / "format-2"
INTERRUPTED = RELEASED / "format-1-interrupted"

# Cells that stand side by side in a row of each run's table: its document's figures, rounded.
ROWS = {
    "format-1/model.json": [
        ["(lora) AMD EPYC x1", "3677.97 (batch: 2)"],
        ["full", "1", "1,828", "±12%", "4 steps", "1", "8.75 ms", "13.9 MiB", "482 MiB"],
        ["lora", "2", "3,678", "1,768 to 7,651", "4 steps", "1", "8.70 ms", "4.77 MiB", "483 MiB"],
    ],
    "format-1/fit.json": [
        ["2048", "1", "yes", "60.13", "14.96", "not yet", "29.92", "15.26", "4.01"],
        ["8192", "1", "no", "105.90", "14.96", "not yet", "29.92", "61.03", "6.30"],
    ],
    "format-1/sweep.json": [
        ["10", "10.00", "0", "±0.0%", "2 attempts"],
        ["25.5", "25.50", "155", "±0.0%", "2 attempts"],
        ["0", "failed: exit status 1: speed 0"],
    ],
    "format-1/open.json": [["1", "1", "0"], ["2", "cancelled: interrupted"], ["3", "planned"]],
    "format-1-interrupted/command-search.json": [
        ["4", "400.00", "300"],
        ["16", "1600.00", "1500"],
        ["64", "out-of-memory: MemoryError"],
    ],
    "format-1-interrupted/model-search.json": [
        ["(full) AMD EPYC x1", "2827.58 (batch: 16)"],
        ["4", "1,462", "893.5 to 2,391", "25 steps", "1", "43.8 ms", "13.9 MiB", "725 MiB"],
        ["32", "cancelled"],
    ],
}

# A page rounds its pivot table to the digits that the intervals support.
ON_A_PAGE = {"3677.97 (batch: 2)": "3,700 (batch: 2)", "2827.58 (batch: 16)": "2,800 (batch: 16)"}

# The counts of tests, failures and skipped tests, and a line of the first test's output.
JUNIT = {
    "format-1/model.json": (4, 0, 0, "1,828 tokens/s (global)"),
    "format-1/fit.json": (2, 0, 1, "peak memory 60.1 GiB (per-device)"),
    "format-1/sweep.json": (3, 1, 0, "speed 10.00"),
    "format-1/open.json": (3, 1, 1, "speed 1"),
    "format-1-interrupted/command-search.json": (5, 1, 1, "speed 100.00"),
    "format-1-interrupted/model-search.json": (4, 1, 0, "1,048 tokens/s (global)"),
}


def is_within(old, new):
    """Later versions may add fields, and may lose or change none."""
    if isinstance(old, dict):
        return all(key in new and is_within(part, new[key]) for key, part in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return new == (pytest.approx(old, rel=1e-9) if isinstance(old, float) else old)


def stored(document):
    """The document, without the paths of logs, which move with their store."""
    expected = json.loads(document.read_text())
    for trial in expected["trials"]:
        for attempt in trial["attempts"]:
            del attempt["folder"]
    return expected


def name_of(path):
    return "/".join(path.parts[-2:])


def copy_store(folder, trainmark):
    return shutil.copytree(folder / "store", trainmark.folder / ".trainmark")


def cells_of(line, form):
    if form == "html":
        return [re.sub("<.*?>", "", cell) for cell in re.findall("<td.*?>(.*?)</td>", line)]
    return re.split(r" *\| *" if form == "md" else " {2,}", line.strip("* "))


@pytest.fixture(params=DOCUMENTS, ids=name_of)
def document(request, trainmark):
    copy_store(request.param.parent, trainmark)
    return request.param


@pytest.fixture(params=["document", "store"])
def report(request, trainmark, document):
    """Reports the run in a format, from its document or from its store."""
    run = document if request.param == "document" else document.stem
    wide = {"COLUMNS": "120"}
    return lambda form: trainmark("report", run, "--format", form, "--verbose", env=wide).stdout


def test_json_has_all_that_the_document_held(document, report):
    assert is_within(stored(document), json.loads(report("json")))


@pytest.mark.parametrize("form", ["table", "md", "html"])
def test_tables_show_the_stored_figures(document, report, form):
    rows = ["|".join(["", *cells_of(line, form), ""]) for line in report(form).splitlines()]
    for cells in ROWS[name_of(document)]:
        shown = [ON_A_PAGE.get(cell, cell) if form == "html" else cell for cell in cells]
        assert "|".join(["", *shown, ""]) in "\n".join(rows)


def test_csv_has_each_outcome_parameter_and_metric_in_full(document, report):
    rows = csv.DictReader(report("csv").splitlines())
    for trial, row in zip(stored(document)["trials"], rows, strict=True):
        assert (row["name"], row["outcome"]) == (trial["name"], trial["outcome"])
        assert row["best"] == json.dumps(trial["best"])
        assert trial["parameters"].items() <= row.items()
        for name, metric in trial["metrics"].items():
            for key, column in (("value", name), ("low", f"{name}_low"), ("high", f"{name}_high")):
                assert is_within(metric[key], float(row[column]) if row.get(column) else None)


def test_junit_has_a_test_for_each_trial_with_its_figures(document, report):
    root = ElementTree.fromstring(report("junit"))
    *counts, line = JUNIT[name_of(document)]
    assert [int(root[0].get(key)) for key in ("tests", "failures", "skipped")] == counts
    assert set(root.attrib) == {"tests", "failures", "errors", "time"}  # All that Jenkins allows.
    names = [trial["name"] for trial in stored(document)["trials"]]
    assert [test.get("name") for test in root.iter("testcase")] == names
    assert line in root.findtext(".//system-out").splitlines()


def test_a_document_and_its_stored_run_compare_as_unchanged(trainmark, document):
    comparisons = trainmark.json("compare", document, document.stem)["comparisons"]
    assert {each["verdict"] for each in comparisons} == {"unchanged"}
    assert {each["change_percent"] for each in comparisons} - {None} == {0}


def test_predictions_are_not_merged_with_measurements(trainmark):
    documents = (FIRST / "fit.json", FIRST / "model.json")
    assert "cannot be merged" in trainmark("report", *documents, status=2).stderr


def test_stored_warnings_that_differ_only_in_their_figures_are_told_once(trainmark):
    copy_store(INTERRUPTED, trainmark)
    text = " ".join(trainmark("report", "model-search").stdout.split())
    assert "batch=1: other processes took 66% of the CPU likewise batch=4, batch=16" in text
    assert "batch=4, batch=16, batch=32: measured after a resume in another environment" in text
    assert text.count("warning:") == 2


@pytest.mark.parametrize(
    ("folder", "runs"),
    [
        (FIRST, [("model", 4, True), ("fit", 1, True), ("sweep", 4, True), ("open", 1, False)]),
        (INTERRUPTED, [("command-search", 3, False), ("model-search", 3, False)]),
    ],
)
def test_a_store_lists_its_runs(trainmark, folder, runs):
    copy_store(folder, trainmark)
    listed = trainmark.json("list")["runs"]
    assert [(run["name"], run["ok_attempts"], run["finished"]) for run in listed] == runs


def test_an_open_sweep_goes_on(trainmark):
    copy_store(FIRST, trainmark)
    assert [value(t, "speed") for t in trainmark.json("resume", "open")["trials"]] == [1, 2, 3]


def test_a_document_is_run_again(trainmark):
    trials = trainmark.json("rerun", FIRST / "sweep.json", "--yes", status=1)["trials"]
    assert [trial["outcome"] for trial in trials] == ["ok", "ok", "failed"]
    assert [value(trial, "speed") for trial in trials[:2]] == [10, 25.5]


def resume_search(trainmark, name):
    """Checks that the old attempts stay. Returns the result, and new sizes outside the finals."""
    store = copy_store(INTERRUPTED, trainmark)
    old = {file: file.read_bytes() for file in store.glob("runs/*/jobs/0/*/*")}
    result = trainmark.json("resume", name, env={"OMP_NUM_THREADS": "1"})
    assert {file: file.read_bytes() for file in old} == old

    attempts = {trial["name"]: trial["attempts"] for trial in result["trials"]}
    for trial in stored(INTERRUPTED / f"{name}.json")["trials"]:
        for attempt in trial["attempts"]:
            kept = any(is_within(attempt, each) for each in attempts[trial["name"]])
            assert kept or attempt["outcome"] == "cancelled"

    added = sorted(set(store.glob("runs/*/jobs/0/*/attempt.json")) - set(old))
    new = [json.loads(file.read_text()) for file in added]
    trials = [attempt["trial"] for attempt in new if "rivals" not in attempt]
    return result, [int(trial["parameters"]["batch"]) for trial in trials]


def test_an_interrupted_search_of_a_command_goes_on_to_the_peak(trainmark):
    result, sizes = resume_search(trainmark, "command-search")
    assert sizes[0] == 32  # The attempt that was under way.
    assert not {1, 4, 16, 64} & set(sizes)
    assert [finding["batch"] for finding in result["findings"]] == [24]
    assert [value(trial, "speed") for trial in result["trials"] if trial["best"]] == [2400]


@pytest.mark.torch
def test_an_interrupted_search_of_a_model_goes_on_to_its_end(trainmark):
    result, sizes = resume_search(trainmark, "model-search")
    assert sizes[0] == 32  # The attempt that was under way.
    trials = {int(trial["parameters"]["batch"]): trial for trial in result["trials"]}
    assert {trial["outcome"] for trial in trials.values()} == {"ok"}
    assert value(trials[32], "parameter_count") == value(trials[1], "parameter_count") == 907_904
    [finding] = result["findings"]
    assert [batch for batch, trial in trials.items() if trial["best"]] == [finding["batch"]]


@pytest.mark.torch
def test_a_newer_axis_marks_the_store_only_off_its_default_and_labels_older_trials(trainmark):
    marker = trainmark.folder / ".trainmark/trainmark-format"
    words = ("model", "tiny-llama", "--seq=16", "--batch=1", "--steps=3", "--device=cpu")
    trainmark(*words)
    assert marker.read_text() == "1\n"
    trainmark(*words, "--clip=1")
    assert marker.read_text() == "2\n"  # A reader of format 1 would rerun it without clipping.
    merged = trainmark("report", FIRST / "model.json", "last", "--format=csv").stdout
    rows = list(csv.DictReader(merged.splitlines()))
    assert [row["clip"] for row in rows] == ["off"] * 4 + ["1"]
    assert rows[-1]["parameter.loss"] == "default" and float(rows[-1]["loss"]) > 0


@pytest.mark.parametrize("name", ["profile", "plan", "script-fit", "refs", "bisect", "repeats"])
def test_the_second_format_opens_whole(trainmark, name):
    copy_store(SECOND, trainmark)
    document = SECOND / f"{name}.json"
    for run in (document, name):
        assert is_within(stored(document), trainmark.json("report", run))
        for form in ("table", "md", "csv", "junit", "html"):
            assert trainmark("report", run, "--format", form).stdout


def test_an_open_run_of_the_second_format_goes_on(trainmark):
    copy_store(SECOND, trainmark)
    trials = trainmark.json("resume", "repeats")["trials"]
    assert [(value(t, "speed"), t["metrics"]["speed"]["n"]) for t in trials] == [(1, 2), (2, 2)]
