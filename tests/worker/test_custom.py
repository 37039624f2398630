from pathlib import Path

import pytest

pytestmark = pytest.mark.torch

EXAMPLE = f"{Path(__file__).parents[2]}/examples/custom-model/convnet.py:build"
LINEAR = "torch.nn.Linear(4, 4), lambda size: torch.ones(size, 4)"


def written(folder, text):
    (folder / "my net.py").write_text("import torch\n" + text)
    return f"{folder}/my net.py:build"


@pytest.mark.parametrize(
    "options", [{"parallel": "ddp"}, {"parallel": "fsdp", "checkpointing": True}]
)
def test_the_example_trains_alike_on_one_device_and_on_two(worker, options):
    whole, split = (
        worker.measure(EXAMPLE, accumulate=2),
        worker.measure(EXAMPLE, devices=2, **options),
    )
    assert split.losses == pytest.approx(whole.losses, abs=1e-5)
    assert split["built"]["tokens_per_sample"] is None


def test_inputs_get_the_type_of_the_weights(worker):
    assert worker.measure(EXAMPLE, precision="bf16", steps=1)["step"]["loss"] > 0


def test_a_batch_function_that_takes_seq_has_tokens_and_neighbours_can_be_imported(
    worker, tmp_path
):
    (tmp_path / "sizes.py").write_text("WIDTH = 3")
    model = written(
        tmp_path,
        "from sizes import WIDTH\n"
        "def build():\n"
        "    net = torch.nn.Embedding.from_pretrained(torch.ones(9, WIDTH), freeze=False)\n"
        "    make = lambda size, seq: {'ids': torch.randint(9, (size, seq))}\n"
        "    return net, make, lambda net, batch: net(batch['ids']).sum()\n",
    )
    facts = worker.describe(model)["model"]
    assert (facts["task"], facts["has_tokens"], facts["config"]) == ("custom", True, None)
    reply = worker.measure(model, batch=2, seq=5)
    assert (reply["built"]["tokens_per_sample"], reply["step"]["loss"]) == (5, 2 * 5 * 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def make(): pass", 'no function "build" it has make'),
        (
            "def build(): return torch.nn.ReLU()",
            "returned (ReLU) return (module, make_batch, loss)",
        ),
        ("def build():\n    return 1 / 0", "my net.py:3: ZeroDivisionError"),
        ("def build(:", "my net.py, line 2"),
        ("raise SystemExit(2)", "__main__"),
    ],
)
def test_a_faulty_file_is_refused_before_any_trial(worker, tmp_path, text, words):
    model = written(tmp_path, text)
    error = worker.describe(model)["error"]
    assert (error["kind"], error["model"]) == ("input", model)
    assert words in f"{error['message']} {error['hint']}"


@pytest.mark.parametrize(
    ("text", "kind"),
    [("torch.empty(1 << 50)", "out-of-memory"), ("import absent_package", "missing-package")],
)
def test_what_the_machine_lacks_is_not_blamed_on_the_model(worker, tmp_path, text, kind):
    error = worker.describe(written(tmp_path, text))["error"]
    assert (error["kind"], "model" in error) == (kind, False)


def test_a_loss_must_be_a_scalar(worker, tmp_path):
    model = written(tmp_path, f"def build(): return {LINEAR}, lambda net, batch: net(batch)")
    assert "not a scalar: shape [2, 4]" in worker.measure(model)["error"]["message"]


def test_inference_without_a_predict_function_says_that_the_loss_is_timed(worker, tmp_path):
    model = written(tmp_path, f"def build(): return {LINEAR}, lambda net, batch: net(batch).sum()")
    text = "the time includes the loss, as build returns no `predict` function"
    warnings = worker.measure(model, mode="infer")["built"]["warnings"]
    assert warnings == [{"code": "custom-model", "text": text}]
    assert worker.measure(EXAMPLE, mode="infer")["built"]["warnings"] == []
