import pytest
from driver import ROOT, value

pytestmark = pytest.mark.torch

EXAMPLE = f"{ROOT}/examples/custom-model/convnet.py:build"


def test_the_example_gets_a_batch_search_and_a_prediction_that_holds(trainmark):
    words = ("model", EXAMPLE, "--max-batch", 8, "--steps", 3, "--warmup", 1)
    (best,) = (each for each in trainmark.json(*words)["trials"] if each["best"])
    assert (value(best, "samples_per_second") > 0, value(best, "tokens_per_second")) == (True, None)
    assert "seq" not in best["parameters"]

    words = ("fit", EXAMPLE, "--batch", best["parameters"]["batch"])
    (predicted,) = trainmark.json(*words)["trials"]
    peak = value(best, "peak_memory_bytes")
    assert value(predicted, "peak_memory_bytes") == pytest.approx(peak, rel=0.05)


def test_a_fault_in_the_file_is_bad_input_with_its_line(trainmark):
    (trainmark.folder / "net.py").write_text("def build():\n    return nn.Linear(1, 1)\n")
    assert "net.py:2: NameError" in trainmark("model", "net.py:build", status=2).stderr


def test_weights_that_are_not_there_are_not_replaced_by_random_ones(trainmark):
    (trainmark.folder / "config.json").write_text('{"model_type": "gpt2", "n_layer": 1}')
    result = trainmark("model", ".", "--weights", "--batch", 1, "--seq", 8, status=None)
    assert result.returncode != 0
    assert "cannot load the weights" in result.stdout + result.stderr
