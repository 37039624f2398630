"""Time that is not the trial's: a suspension, a slow reader, a shutdown."""

import json
import os
import signal
import time

import pytest
from driver import SPEED, children_of, is_running, is_stopped, value, wait_until

# Its first attempt never ends by itself, so a result shows that the attempt was made again.
SCRIPT = "[ -e pid ] || { echo $$ > new; mv new pid; exec sleep 600; }; echo speed 5"
SWEEP = ("sweep", "--base-cmd", "sh job.sh", *SPEED, "--format", "json")


def start(trainmark, *words, script=SCRIPT):
    """As a shell starts a job. Returns it, and its trial's process."""

    def as_a_job():
        os.setpgid(0, 0)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    (trainmark.folder / "job.sh").write_text(script)
    engine = trainmark.start(*SWEEP, *words, preexec_fn=as_a_job)
    wait_until((trainmark.folder / "pid").exists)
    return engine, int((trainmark.folder / "pid").read_text())


def only_trial(engine):
    (trial,) = json.loads(engine.communicate(timeout=60)[0])["trials"]
    return trial


@pytest.mark.sanitized
def test_ctrl_z_holds_the_trial_still_and_fg_starts_it_again(trainmark):
    engine, trial = start(trainmark)
    engine.send_signal(signal.SIGTSTP)
    wait_until(lambda: is_stopped(engine.pid) and is_stopped(trial))
    engine.send_signal(signal.SIGCONT)
    done = only_trial(engine)
    assert (value(done, "speed"), len(done["attempts"]), done["warnings"]) == (5, 1, [])


def test_a_suspended_run_that_is_killed_leaves_no_process(trainmark):
    engine, trial = start(trainmark)
    engine.send_signal(signal.SIGTSTP)
    wait_until(lambda: is_stopped(trial))
    engine.kill()
    wait_until(lambda: not is_running(trial))
    assert value(trainmark.json("resume", "last")["trials"][0], "speed") == 5


@pytest.mark.parametrize("with_agent", [True, False])
def test_an_attempt_that_was_stopped_from_outside_starts_again(trainmark, with_agent):
    engine, trial = start(trainmark)
    stopped = [trial, *children_of(engine.pid)] if with_agent else [trial]
    for pid in stopped:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(map(is_stopped, stopped)))
    for pid in stopped:
        os.kill(pid, signal.SIGCONT)
    assert value(only_trial(engine), "speed") == 5


def test_a_trial_that_is_always_suspended_ends_with_a_warning(trainmark):
    script = "echo 0 > new; mv new pid; kill -CONT $PPID; sleep 0.3; echo speed 5"
    assert "suspended" in only_trial(start(trainmark, script=script)[0])["warning_codes"]


def test_a_trial_does_not_wait_for_the_reader_of_its_echo(trainmark):
    script = "yes 0123456789 | head -c 5500000; echo speed 5; echo 0 > new; mv new pid"
    engine, _ = start(trainmark, "--verbose", script=script)  # Nothing is read until the end.
    assert engine.communicate(timeout=60)[1].count("0123456789\n") == 500_000


def test_a_trial_that_a_shutdown_reaches_first_is_repeated(trainmark):
    engine, trial = start(trainmark)
    os.kill(trial, signal.SIGTERM)
    wait_until(lambda: not is_running(trial))
    engine.terminate()
    assert only_trial(engine)["outcome"] == "cancelled"
    assert value(trainmark.json("resume", "last")["trials"][0], "speed") == 5


def test_an_attempt_whose_grandchild_was_stopped_starts_again(trainmark):
    engine, inner = start(trainmark, script=f"sh -c '{SCRIPT}'; true")
    os.kill(inner, signal.SIGSTOP)
    time.sleep(3)  # No signal tells trainmark of this stop, so it must last until trainmark looks.
    os.kill(inner, signal.SIGCONT)
    assert value(only_trial(engine), "speed") == 5


def test_a_trial_that_exits_with_0_at_a_shutdown_is_cancelled(trainmark):
    # trainmark waits for a late signal only after a trial that ran for more than a second.
    script = "sleep 1.1; echo 0 > new; mv new pid; echo speed 1; kill $PPID; exit 0"
    assert only_trial(start(trainmark, script=script)[0])["outcome"] == "cancelled"
