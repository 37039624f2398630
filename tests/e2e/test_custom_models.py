"""`model` and `fit` on a model that a function in the user's own file builds."""

import pytest
from driver import ROOT, value

pytestmark = pytest.mark.torch

EXAMPLE = f"{ROOT}/examples/custom-model/convnet.py:build"


def test_the_example_gets_a_batch_search_and_a_prediction_that_holds(trainmark):
    words = ("model", EXAMPLE, "--max-batch", 8, "--steps", 3, "--warmup", 1)
    (best,) = (each for each in trainmark.json(*words)["trials"] if each["best"])
    assert value(best, "samples_per_second") > 0 and value(best, "tokens_per_second") is None
    assert "seq" not in best["parameters"]

    words = ("fit", EXAMPLE, "--batch", best["parameters"]["batch"])
    (predicted,) = trainmark.json(*words)["trials"]
    peak = value(best, "peak_memory_bytes")
    assert value(predicted, "peak_memory_bytes") == pytest.approx(peak, rel=0.05)


EVEN = """\
import os, time, torch

def make_batch(size):
    with open("steps", "a") as log:
        print(os.getpid(), size, file=log)
    return torch.ones(size, 1)

def loss(model, batch):
    time.sleep(0.15 * len(batch))
    return model(batch).mean()

def build():
    return torch.nn.Linear(1, 1), make_batch, loss
"""


@pytest.mark.parametrize(("layout", "processes"), [("none", 2), ("ddp", 1)])
def test_sizes_that_are_as_fast_take_turns_of_steps(trainmark, layout, processes):
    (trainmark.folder / "even.py").write_text(EVEN)
    flags = ("--max-batch", 2, "--parallel", layout, "--steps", 1, "--warmup", 1)
    document = trainmark.json("model", "even.py:build", *flags)
    (contrast,) = document["findings"][0]["contrasts"]
    assert contrast["rounds"] == 3 and abs(contrast["change_percent"]) < 40
    assert [len(each["attempts"]) for each in document["trials"]] == [1, 1]
    match = [line.split() for line in (trainmark.folder / "steps").read_text().splitlines()[-8:]]
    assert "".join(size for _, size in match) == "11222112"  # With a step of warm-up each.
    assert len({process for process, _ in match}) == processes


def test_a_fault_in_the_file_is_bad_input_with_its_line(trainmark):
    (trainmark.folder / "net.py").write_text("def build():\n    return nn.Linear(1, 1)\n")
    assert "net.py:2: NameError" in trainmark("model", "net.py:build", status=2).stderr


def test_weights_that_are_not_there_are_not_replaced_by_random_ones(trainmark):
    (trainmark.folder / "config.json").write_text('{"model_type": "gpt2", "n_layer": 1}')
    result = trainmark("model", ".", "--weights", "--batch", 1, "--seq", 8, status=None)
    assert result.returncode != 0
    assert "cannot load the weights" in result.stdout + result.stderr


def test_a_batch_that_stops_growing_gives_no_rate(trainmark):
    (trainmark.folder / "short.py").write_text(
        "import torch\nrows = torch.randn(6, 50)\n"
        "loss = lambda model, batch: model(batch).sum()\n"
        "def sliced(): return torch.nn.Linear(50, 2), lambda size: rows[:size], loss\n"
        "def across(): return torch.nn.Linear(50, 2), lambda n: torch.randn(2, 3 * n, 50), loss\n"
    )
    words = ("short.py:sliced", "b=short.py:across", "--batch", "6,7", "--steps", 2)
    trials = trainmark.json("model", *words, status=1)["trials"]
    assert [trial["outcome"] for trial in trials] == ["ok", "failed", "ok", "ok"]
    assert "make_batch(7) gives only 6 samples" in trials[1]["cause"]
    assert trials[2]["parameters"]["model"] == "b"
