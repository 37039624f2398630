"""Whether the variations of a sweep do the same work in a step, and learn the same."""

import pytest
from driver import value, warning_of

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


def test_a_loss_that_departs_from_the_base_variations_is_warned_of_and_drawn(trainmark, sweep):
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
