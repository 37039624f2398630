"""Whatever goes wrong, finished results survive and no process is left."""

import os
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from driver import SPEED, children_of, is_running, value, wait_until

# Leaves a descendant that has its own session, is an orphan, and ignores SIGTERM.
DAEMON = """(setsid sh -c 'trap "" TERM; echo $$ > pid.new; mv pid.new pid; exec sleep 600' &)
while [ ! -e pid ]; do sleep 0.01; done
"""


def sweep(trainmark, script, *words):
    (trainmark.folder / "job.sh").write_text(script)
    return ("sweep", "--base-cmd", "sh job.sh", *SPEED, *words)


def daemon(trainmark):
    wait_until((trainmark.folder / "pid").exists)
    return int((trainmark.folder / "pid").read_text())


def test_a_daemon_that_holds_the_pipe_is_ended_before_the_next_trial(trainmark):
    script = f"if [ $1 = a ]; then {DAEMON} else kill -0 $(cat pid) && exit 1; fi; echo speed 5"
    trials = trainmark.json(*sweep(trainmark, script, "--variations", "a|b"), timeout=60)["trials"]
    assert [t["outcome"] for t in trials] == ["ok", "ok"]


@pytest.mark.parametrize("flag", ["--timeout", "--stall-timeout"])
def test_a_timeout_ends_every_descendant_and_keeps_the_log(trainmark, flag):
    words = sweep(trainmark, DAEMON + "echo speed 5; sleep 600", flag, "2s")
    (trial,) = trainmark.json(*words, status=1, timeout=60)["trials"]
    assert trial["outcome"] == "timeout"
    assert not is_running(daemon(trainmark))
    assert next(trainmark.folder.glob(".trainmark/**/stdout.log")).read_text() == "speed 5\n"


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("engine", signal.SIGINT, 130),
        ("engine", signal.SIGTERM, 143),
        ("engine", signal.SIGKILL, -9),
        ("agent", signal.SIGKILL, 1),
    ],
)
def test_no_child_outlives_a_stopped_harness(trainmark, victim, number, status):
    script = f"if [ $1 = b ]; then {DAEMON} sleep 600; fi; echo speed 5"
    process = trainmark.start(*sweep(trainmark, script, "--variations", "a|b"))
    left = daemon(trainmark)
    os.kill(process.pid if victim == "engine" else children_of(process.pid)[0], number)
    process.communicate(timeout=60)
    assert process.returncode == status
    wait_until(lambda: not is_running(left), 20)
    assert value(trainmark.json("report", "last")["trials"][0], "speed") == 5


def test_a_child_that_trainmark_inherits_from_a_shell_is_left_running(trainmark):
    """After `exec`, the shell's `cat` is a child of trainmark. Ending it would lose the report."""
    words = shlex.join([str(trainmark.binary), *sweep(trainmark, "echo speed 5")])
    script = f"exec {words} > >(sleep 1; cat)"
    place = {"cwd": trainmark.folder, "env": trainmark.variables}
    assert b"speed" in subprocess.check_output(["bash", "-c", script], **place)


def test_a_child_that_asks_for_input_gets_none(trainmark):
    script = "read answer && exit 1; read answer < /dev/tty && exit 1; echo speed 1"
    words = sweep(trainmark, script)
    assert trainmark.json(*words, stdin="yes\n", timeout=60)["trials"][0]["outcome"] == "ok"


def test_a_program_that_is_not_there_keeps_its_row(trainmark):
    (trial,) = trainmark.json("sweep", "--base-cmd", "no-such-program", *SPEED, status=1)["trials"]
    assert "no such program" in trial["cause"]


def test_a_flood_is_cut_in_the_log_but_all_read(trainmark):
    flood = "yes $(printf %099d 0) | head -c"
    script = f"{flood} 262000000; echo speed 7; {flood} 20000000; echo end"
    (trial,) = trainmark.json(*sweep(trainmark, script))["trials"]
    assert value(trial, "speed") == 7
    log = next(trainmark.folder.glob(".trainmark/**/stdout.log"))
    assert log.stat().st_size < 2**28 + 100
    assert any("from its middle" in warning for warning in trial["warnings"])
    log.unlink()


def test_a_log_that_cannot_be_written_does_not_cost_the_result(trainmark):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    words = sweep(trainmark, "yes | head -c 100000; echo speed 7")
    (trial,) = trainmark.json(*words, preexec_fn=small_disk)["trials"]
    assert value(trial, "speed") == 7
    assert any("stdout.log is incomplete" in warning for warning in trial["warnings"])
    assert trainmark.json("list")["runs"][0]["ok_attempts"] == 1


def test_a_closed_standard_output_loses_nothing(trainmark):
    words = sweep(trainmark, "echo speed 5")
    process = trainmark.start(*words, stdout=None, preexec_fn=lambda: os.close(1))
    assert "standard output" in process.communicate()[1]
    assert process.returncode == 1
    assert value(trainmark.json("report", "last")["trials"][0], "speed") == 5


def test_one_typo_does_not_run_through_trials_that_are_side_by_side(trainmark):
    words = sweep(trainmark, "exit 3", "--variations", "|".join("abcdefgh"), "--jobs", 2)
    outcomes = [t["outcome"] for t in trainmark.json(*words, status=1)["trials"]]
    assert outcomes[0] == "failed" and outcomes.count("skipped") >= 4


@pytest.mark.parametrize("jump", ["+400d", "-400d"])
def test_a_clock_that_jumps_changes_no_time_and_ends_no_trial(trainmark, jump):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    if not library:
        pytest.skip("libfaketime is not installed")
    clock = trainmark.folder / "clock"
    clock.write_text("+0")
    faked = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(clock),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    script = f"echo {jump} > new; mv new clock; sleep 0.3; echo '{{\"speed\": 5}}' > r.json"
    (trainmark.folder / "job.sh").write_text(script)
    words = ["sweep", "--base-cmd", "sh job.sh", "--variations", "a|b", "--timeout", "1m"]
    words += ["--results-file", "r.json", "--target-metric-key", "speed"]
    first, second = trainmark.json(*words, env=faked, timeout=120)["trials"]
    assert abs(second["attempts"][0]["started"] - first["attempts"][0]["started"]) > 399 * 86400
    for trial in (first, second):
        assert value(trial, "speed") == 5
        assert 0.3 <= value(trial, "wall_seconds") < 60
        assert 0.3 <= trial["attempts"][0]["seconds"] < 60


def test_a_results_file_that_the_trial_did_not_write_is_not_read(trainmark):
    (trainmark.folder / "job.sh").write_text("[ $1 = b ] || echo '{\"speed\": 5}' > r.json")
    words = ["sweep", "--base-cmd", "sh job.sh", "--variations", "a|b|c|d"]
    words += ["--results-file", "r.json", "--target-metric-key", "speed"]
    trials = trainmark.json(*words, status=1)["trials"]
    assert [trial["outcome"] for trial in trials] == ["ok", "no-metric", "ok", "ok"]
    assert "earlier run" in trials[1]["cause"]


def test_a_results_file_that_is_a_pipe_is_not_waited_for(trainmark):
    words = ["--base-cmd", "mkfifo {output_dir}/r.json", "--results-file", "r.json"]
    document = trainmark.json("sweep", *words, "--target-metric-key", "x", status=1, timeout=60)
    assert "not a plain file" in document["trials"][0]["cause"]


def test_a_name_cannot_lead_a_file_out_of_its_folder(trainmark):
    inner = trainmark.folder / "a/b/c"
    inner.mkdir(parents=True)
    spec = "../../up:\n  parameters: {p: [../../../x, /x, .., ' ']}\n  cmd: echo {p}\n"
    (inner / "benchmarks.yml").write_text(spec)
    trainmark("run", "--log-dir", "logs", "--plots", "logs", "--store", "logs/store", cwd=inner)
    outside = {p for p in trainmark.folder.rglob("*") if not p.is_relative_to(inner / "logs")}
    assert outside == {inner.parents[1], inner.parent, inner, inner / "benchmarks.yml"}


def test_escape_codes_from_a_log_do_not_reach_the_terminal(trainmark):
    script = r"printf 'Error: \033]0;title\007\033[2J \302\233 2J \010boom\n' >&2; exit 1"
    shown = [trainmark(*sweep(trainmark, script, "--variations", "\x1b[2Ja|b"), status=1)]
    for words in (["report", 1], ["show", 1], ["show", 1, 1], ["list"], ["history"]):
        shown += [trainmark(*words, "--format", form) for form in ("table", "md")]
    shown.append(trainmark("report", 1, "--format", "csv"))
    assert "boom" in shown[0].stdout
    for done in shown:
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x08\x9b"), done.args
