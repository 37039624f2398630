"""The Python API, over the real binary."""

import signal
import subprocess
import sys

import pytest
import trainmark as api
from driver import ROOT, is_running, wait_until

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
