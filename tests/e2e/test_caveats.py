"""No verdict without its caveat, and whether the faster variation still learns the same."""

import json
import os
import subprocess
import sys

import pytest
from driver import SPEED, value
from test_compare import trial

# A step takes 80 ms and 10 ms a sample, and the loss falls with the samples seen.
LOG = """\
import argparse, random
parser = argparse.ArgumentParser()
parser.add_argument("--batch_size", type=int, default=2)
parser.add_argument("--harm", type=float, default=0)
parser.add_argument("--log_every", type=int, default=1)
options = parser.parse_known_args()[0]
random.seed(options.batch_size)
for step in range(options.log_every, 1 + 640 // options.batch_size, options.log_every):
    seen = (step - 0.5) * options.batch_size
    loss = 5 - seen / 200 + options.harm * (seen > 320) + random.gauss(0, 0.05)
    print(f"step {10 * step} | loss {loss:.4f} | step time {80 + 10 * options.batch_size} ms")
"""
TRAINING = """\
import sys, torch
weight = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.ones_(weight.weight)
optimizer = torch.optim.SGD(weight.parameters(), lr=float(sys.argv[1]))
for _ in range(60):
    weight(torch.ones(2, 1)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
"""


@pytest.fixture
def sweep(trainmark):
    (trainmark.folder / "train.py").write_text(LOG)

    def run(variations, *flags):
        words = ("--base-cmd", "python -S train.py", "--variations", variations)
        return trainmark.json("sweep", *words, *flags)["trials"]

    return run


def warning_of(trial, code):
    return dict(zip(trial["warning_codes"], trial["warnings"], strict=True)).get(code)


def test_compare_carries_warnings_and_a_busy_machine_proves_no_change(trainmark):
    busy = {"warnings": ["other processes took 50% of the CPU"]}

    def compare(base, new, status):
        for name, one in (("base", base), ("new", new)):
            document = {"schema": 1, "run": {"argv": ["model"]}, "trials": [one]}
            (trainmark.folder / f"{name}.json").write_text(json.dumps(document))
        found = trainmark.json("compare", "base.json", "new.json", status=status)
        return [each["verdict"] for each in found["comparisons"]], found["warnings"]

    fast, slow = trial("a", [99, 100, 101]), trial("a", [39, 40, 41], memory=2e9)
    verdicts, warnings = compare(fast, slow | busy, 1)
    assert verdicts == ["inconclusive", "regressed"]
    assert warnings == ["new, a: other processes took 50% of the CPU"]
    assert compare(fast | busy, slow, 1)[0] == ["regressed", "regressed"]
    assert compare(slow | busy, fast, 0)[0] == ["inconclusive", "improved"]


def test_a_strict_gate_that_compared_no_number_fails(trainmark):
    trainmark("sweep", "--base-cmd", "true", *SPEED, status=1)
    assert "no number was compared" in trainmark("compare", 1, 1).stdout
    assert "<failure" in trainmark("compare", 1, 1, "--strict", "--format=junit", status=1).stdout


def test_a_winner_of_one_attempt_each_says_so(trainmark):
    words = ("sweep", "--base-cmd", "echo speed", "--variations", "100|101", "--format", "md")
    words += SPEED
    assert "one attempt each" in trainmark(*words).stdout
    assert "one attempt" not in trainmark(*words, "--repeat", 2).stdout


def test_a_lopsided_interval_is_a_range_above_zero(trainmark):
    command = "sh -c 'mkdir once 2>/dev/null && echo speed 100 || echo speed 200'"
    words = ("--base-cmd", command, *SPEED, "--repeat", 2)
    assert "0 to 790" in trainmark("sweep", *words).stdout
    assert "0 to 785.31" in trainmark("report", 1, "--verbose").stdout  # 150 + 12.706 * 50


def test_steps_of_different_work_are_ranked_by_work_or_not_at_all(sweep):
    known = sweep("--batch_size 2|--batch_size=16", "--preset", "auto")
    assert [each["best"] for each in known] == [False, True]
    assert "--batch_size changes the work in a step" in warning_of(known[0], "work-differs")
    for unknown in (
        sweep("|--batch_size 16", "--preset", "auto"),
        sweep("--batch_size 2|--batch_size 16"),
        sweep("--batch_size 8 --micro-batch 2|--batch_size 8 --micro-batch 4", "--preset", "auto"),
    ):
        assert not any(each["best"] for each in unknown)
        assert "none is called best" in warning_of(unknown[0], "work-differs")


def test_a_loss_that_leaves_the_bases_is_warned_of_and_drawn(trainmark, sweep):
    variations = "--batch_size 2|--batch_size 8|--batch_size 2 --harm 0.5"
    _, larger, harmed = sweep(variations, "--preset", "auto")
    assert not warning_of(larger, "learns-differently")
    # Sample 320 is in the 160th line, and the stretch after it ends with line 176.
    assert "by step 1760 its loss is 3.8" in warning_of(harmed, "learns-differently")
    assert "Training loss" in trainmark("report", "last", "--format", "html").stdout
    lenient = sweep(variations, "--preset", "auto", "--loss-tolerance", "40%")
    assert not warning_of(lenient[2], "learns-differently")


def test_curves_that_cannot_be_aligned_say_so(sweep):
    by_line = ("--metric", r"loss=loss (\S+)")
    for trials in (
        sweep("|--batch_size 16", "--preset", "auto"),
        sweep("--log_every 1|--log_every 5", *by_line),
    ):
        assert warning_of(trials[1], "learning-unchecked")
        assert not warning_of(trials[1], "learns-differently")


def test_a_command_that_computes_beside_busy_neighbours_says_so(trainmark):
    spin = "import time\nend = time.time() + {}\nwhile time.time() < end: pass"
    (trainmark.folder / "spin.py").write_text(spin.format(1.5))
    words = [sys.executable, "-S", "-c", spin.format(30)]
    neighbours = [subprocess.Popen(words) for _ in os.sched_getaffinity(0)]
    try:
        flags = ("--base-cmd", "python -S spin.py", "--isolation", "error")
        assert warning_of(trainmark.json("sweep", *flags)["trials"][0], "cpu-busy")
    finally:
        for each in neighbours:
            each.kill()
            each.wait()


def test_repeats_interleave_under_jobs(trainmark):
    words = ("--base-cmd", "true", "--variations", "a|b|c", "--repeat", 3, "--jobs", 2)
    trials = trainmark.json("sweep", *words)["trials"]
    starts = [sorted(attempt["started"] for attempt in each["attempts"]) for each in trials]
    assert [len(each) for each in starts] == [3, 3, 3]
    # One slot may be late, but the other then goes on in order.
    assert sum(each[0] < starts[0][2] for each in starts[1:]) >= 1
    jobs = [attempt["folder"].split("/")[-2] for attempt in trials[0]["attempts"]]
    assert jobs in (["0", "3", "6"], ["0"] * 3)  # The second where there is only one core.


@pytest.mark.torch
def test_until_loss_ranks_by_the_time_to_the_target(trainmark):
    (trainmark.folder / "train.py").write_text(TRAINING)
    words = ("--base-cmd", "train.py", "--variations", "0.05|0.001", "--profile")
    quick, slow = trainmark.json("sweep", *words, "--until-loss", 0.01, status=1)["trials"]
    assert (quick["best"], quick["first_metric"]) == (True, "seconds_to_target")
    assert value(quick, "seconds_to_target") > 0
    # Each step takes a tenth off the weight, and the loss is its square.
    assert quick["attempts"][0]["losses"][2] == pytest.approx([3, 6, 0.9**4])
    assert slow["outcome"] == "no-metric"
    assert "never reached 0.01" in slow["cause"]
    assert warning_of(slow, "learns-differently")
