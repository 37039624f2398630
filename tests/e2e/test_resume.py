"""`resume`, `rerun` and `cancel`, on this machine."""

import json

import pytest
from driver import ROOT, SPEED, value, wait_until


def test_a_search_killed_at_any_moment_resumes_to_the_same_result(trainmark):
    printed = trainmark.python(ROOT / "bench/kill_and_resume.py", "--rounds", 15)
    assert "15 searches were killed, and each resumed to the same result" in printed


@pytest.mark.sanitized
def test_failures_are_repeated_only_when_asked(trainmark):
    (trainmark.folder / "job.sh").write_text("echo $1 >> started; [ -e $1 ] && echo speed 5")
    (trainmark.folder / "a").touch()
    trainmark("sweep", "--base-cmd", "sh job.sh", "--variations", "a|b", *SPEED, status=1)
    (trainmark.folder / "b").touch()
    trainmark("resume", "last", status=1)
    trials = trainmark.json("resume", "last", "--retry-failed", env={"OMP_NUM_THREADS": "77"})[
        "trials"
    ]
    assert ["77 now" in str(t["warnings"]) for t in trials] == [False, True]
    assert [t["outcome"] for t in trials] == ["ok", "ok"]
    assert (trainmark.folder / "started").read_text().split() == ["a", "b", "b"]
    assert trainmark.json("list")["runs"][0]["attempts"] == 2


def test_two_engines_cannot_own_one_run(trainmark):
    with trainmark.start("sweep", "--base-cmd", "sleep 600", *SPEED) as process:
        try:
            wait_until((trainmark.folder / ".trainmark/runs/1/jobs/0/0000001").exists)
            assert "another trainmark" in trainmark("resume", 1, status=2).stderr
        finally:
            process.terminate()


@pytest.mark.sanitized
def test_a_document_is_rerun_only_once_its_commands_are_accepted(trainmark):
    command = "sh -c 'echo . >> started; echo speed 5'"
    document = trainmark.json("sweep", "--base-cmd", command, *SPEED)
    document["run"]["environment"]["cpu"] = "an abacus"
    (trainmark.folder / "theirs.json").write_text(json.dumps(document))

    refused = trainmark("rerun", "theirs.json", "--store", "ours", status=2).stderr
    assert "cpu: an abacus then" in refused and "echo speed 5" in refused and "--yes" in refused
    assert (trainmark.folder / "started").read_text() == ".\n"
    again = trainmark.json("rerun", "theirs.json", "--store", "ours", "--yes")
    assert value(again["trials"][0], "speed") == 5
    assert trainmark.json("rerun", 1)["run"]["id"] == "2"


def test_a_file_named_like_a_run_does_not_hide_the_run(trainmark):
    trainmark("sweep", "--base-cmd", "echo 5", "--metric", "x=(.)")
    (trainmark.folder / "last").touch()
    assert trainmark.json("rerun", "last")["run"]["id"] == "2"


def test_a_bisection_that_is_killed_loses_and_leaves_nothing(trainmark):
    printed = trainmark.python(ROOT / "bench/kill_scripts.py", "bisect", "--rounds", 3)
    assert "nothing was lost or left" in printed


@pytest.mark.sanitized
def test_cancel_stops_a_local_run(trainmark):
    (trainmark.folder / "wait").write_text("touch began; sleep 100")
    with trainmark.start("sweep", "--base-cmd", "sh wait", *SPEED) as process:
        wait_until((trainmark.folder / "began").exists)
        trainmark("cancel", "last")
        assert process.wait(60) == 143
    assert "not running" in trainmark("cancel", "last").stderr
