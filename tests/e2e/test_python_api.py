"""The Python API, over the real binary."""

import inspect
import os
import signal
import subprocess
import sys

import pytest
import trainmark as api
from driver import ROOT, is_running, wait_until
from git_repository import Repository

SPEED = {"speed": r"speed (\d+)"}


@pytest.fixture(autouse=True)
def in_the_folder(trainmark, monkeypatch):
    monkeypatch.chdir(trainmark.folder)
    monkeypatch.setenv("TRAINMARK_BINARY", str(trainmark.binary))
    monkeypatch.delenv("TRAINMARK_STORE", raising=False)


def test_a_result_has_trials_a_best_and_every_rendering(capsys):
    result = api.sweep("echo speed", ["10|30|none"], metric=SPEED, name="<b>first</b>")
    assert "[2/3] 30" in capsys.readouterr().err
    assert [trial["speed"] for trial in result.best] == [30]
    assert [trial.outcome for trial in result.trials] == ["ok", "ok", "no-metric"]
    assert result.exit_status == 1
    assert list(result.to_pandas()["speed"][:2]) == [10, 30]
    assert "Diff %" in result.to_markdown() and "Diff %" in repr(result)
    assert result._repr_html_().startswith("<iframe") and "<b>" not in result.to_html()
    assert api.load("<b>first</b>").trials[1]["speed"] == 30


def test_files_are_run_and_scanned(trainmark):
    (trainmark.folder / "a b.yml").write_text(
        "one:\n  cmd: echo speed 5\n  data:\n    speed: {regexp: 'speed (.*)'}\n"
    )
    (trainmark.folder / "log").write_text("speed 1\nspeed 9\nspeed 2\n")
    assert api.run(trainmark.folder / "a b.yml").trials[0]["speed"] == 5
    assert api.scan("log", metric=SPEED).trials[0]["speed"] == 2


def test_compare_takes_results_and_stored_runs():
    api.sweep("echo speed 100", metric=SPEED, repeat=3, name="base")
    verdict = api.compare("base", api.sweep("echo speed 50", metric=SPEED, repeat=3))
    assert not verdict.passed
    assert [c.verdict for c in verdict.comparisons if c.metric == "speed"] == ["regressed"]
    assert "regressed" in verdict.to_markdown()


def test_errors_carry_the_programs_message():
    with pytest.raises(api.UsageError, match="did you mean --batch"):
        api.model("gpt2", bacth=1)


@pytest.mark.fresh_python
@pytest.mark.torch
def test_keywords_become_axes_and_trials_run_in_this_python():
    result = api.fit("tiny-llama", gpu="h100", seq=64, batch=[1, 2], checkpointing=False)
    assert [trial.parameters["batch"] for trial in result.trials] == ["1", "2"]
    assert result.trials[0]["parameter_count"] == 907_904
    prices = {"h100": 1, "l4": 1000}
    plans = api.plan("tiny-llama", seq=64, tokens=1e6, gpu=["l4", "h100"], price=prices, devices=1)
    assert [trial.parameters["gpu"] for trial in plans.trials] == ["h100", "l4"]


def test_an_interrupt_of_python_alone_ends_the_trial(trainmark):
    command = "sh -c 'echo $$ > new; mv new pid; exec sleep 600'"
    code = f"import trainmark; trainmark.sweep({command!r}, metric='x=x')"
    variables = trainmark.variables | {
        "PYTHONPATH": str(ROOT / "python"),
        "TRAINMARK_BINARY": str(trainmark.binary),
    }
    with subprocess.Popen(
        [sys.executable, "-c", code], env=variables, stderr=subprocess.PIPE, text=True
    ) as python:
        wait_until((trainmark.folder / "pid").exists)
        python.send_signal(signal.SIGINT)
        err = python.communicate(timeout=60)[1]
    assert "KeyboardInterrupt" in err and "trainmark resume 1" in err
    assert not is_running(int((trainmark.folder / "pid").read_text()))


def test_a_tidy_frame_has_numeric_axes_intervals_and_units():
    words = {"batch": [2, 32, 8], "metric": SPEED, "repeat": 2}
    result = api.sweep("sh -c 'test {batch} != 8 && echo speed {batch}'", **words)
    frame = result.to_frame("speed").sort_values("batch")
    assert list(frame.batch) == [2, 8, 32] and list(frame.outcome) == ["ok", "failed", "ok"]
    measured = frame.dropna(subset="value")
    assert list(measured.low) == list(measured.value) == list(measured.high) == [2, 32]
    assert list(measured.diff_percent) == [0, 1500]
    others = result.to_frame().query("metric == 'wall_seconds'")
    assert set(others.unit) == {"s"} and others.diff_percent.isna().all()
    assert list(result.to_pandas().batch) == ["2", "32", "8"]
    with pytest.raises(api.UsageError, match="there are speed"):
        result.to_frame("sped")


def test_parameters_that_only_look_like_numbers_stay_text(trainmark):
    (trainmark.folder / "b.yml").write_text(
        "one:\n  cmd: echo {python} {seed} {lr} {value}\n  parameters:\n"
        "    python: '3.1,3.10'\n    seed: '007'\n    lr: '1e-4'\n    value: x\n"
    )
    row = api.run("b.yml", dry_run=True).to_frame().iloc[1]
    assert list(row[["python", "seed", "lr", "parameter.value"]]) == ["3.10", "007", 1e-4, "x"]


def test_history_comparisons_and_resumed_runs_are_frames_too(trainmark):
    for speed in (100, 100, 50):
        (trainmark.folder / "speed").write_text(f"speed {speed}")
        api.sweep("cat speed", metric=SPEED, repeat=3)
    history = api.history().to_frame()
    assert list(history.value) == [100, 100, 50] and list(history.changed) == [False, False, True]
    assert history.created.dt.year.min() > 2000
    change = api.compare(1, 3).to_frame().iloc[0]
    assert (change.change_percent, change.verdict) == (-50, "regressed")
    assert api.resume(1).trials[0]["speed"] == 100 and api.rerun(1).trials[0]["speed"] == 50


def test_commits_are_compared_and_bisected(trainmark):
    repository = Repository(trainmark.folder)
    for number, speed in enumerate((100, 100, 80, 80)):
        repository.commit(f"speed {speed}", "speed", subject=f"change {number}")
    found = api.bisect("HEAD~3", "HEAD", "cat speed", metric=SPEED)
    (culprit,) = found.culprits
    assert found.certain and "change 2" in culprit.name and "change 2" in repr(found)
    assert list(found.to_frame().change_percent) == [pytest.approx(-20)]
    assert api.resume().culprits == found.culprits
    verdict = api.compare_refs("HEAD~3", "HEAD", "cat speed", metric=SPEED, store="other")
    assert not verdict.passed and "regressed" in verdict.to_markdown()
    assert verdict.to_frame().low_percent[0] == pytest.approx(-20)


def test_keywords_come_from_the_programs_tables_and_mypy_checks_them(trainmark):
    tables = trainmark("reference", "--format", "json").stdout
    script = [sys.executable, ROOT / "scripts/make_keywords.py"]
    written = subprocess.check_output(script, input=tables, text=True)
    assert written == (ROOT / "python/trainmark/keywords.py").read_text(), "run make docs"
    assert "lora_rank" in inspect.signature(api.fit).parameters
    (trainmark.folder / "use.py").write_text(
        "import trainmark\n"
        "trainmark.model('gpt2', seq=[64, '4k'], method=['full', 'lora'], batch='auto', steps=3)\n"
        "trainmark.model('gpt2', lora_rnak=4)\n"
        "trainmark.fit('gpt2', method='lroa')\n"
    )
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--config-file", ROOT / "pyproject.toml", "use.py"],
        env=os.environ | {"MYPYPATH": str(ROOT / "python")},
        capture_output=True,
        text=True,
    )
    errors = [line.split(":")[1] for line in checked.stdout.splitlines() if ": error:" in line]
    assert errors == ["3", "4"], checked.stdout
