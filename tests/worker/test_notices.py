"""Each warning's code. Those of a user's model and of DeepSpeed are tested with their subjects."""

import pytest

pytestmark = pytest.mark.torch


@pytest.mark.parametrize(
    ("model", "changes", "options", "code", "words"),
    [
        ("tiny-llama", {}, {"compile": True}, "predicted-without-compile", "without compiling"),
        ("tiny-llama", {"quantization_config": {}}, {}, "model-differs", "own quantisation"),
        ("tiny-mixtral", {}, {"method": "qlora"}, "quantisation-differs", "experts"),
        (
            "tiny-gpt2",
            {"model_type": "openai-gpt", "architectures": None},
            {"method": "lora"},
            "lora-targets-guessed",
            "all linear layers",
        ),
    ],
)
def test_a_trace_says_where_its_model_differs(worker, shapes, model, changes, options, code, words):
    reply = worker.trace(shapes[model] | changes, **options)
    warnings = reply.warnings("subject")
    assert list(warnings) == [code] + ["recipe-differs"] * (options.get("method") == "qlora")
    assert words in warnings[code]


def test_weights_that_a_checkpoint_lacks_are_named(worker, checkpoint):
    request = worker.request(checkpoint, task="sequence-classification")
    request["model"]["options"] = {"weights": "true"}
    text = "the checkpoint lacks score.weight; these start random"
    assert worker.ask(request, steps=0).warnings() == {"missing-weights": text}


def test_more_ranks_than_cores_are_reported(worker, tmp_path):
    (tmp_path / "net.py").write_text(
        "import os, torch\n"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "def build():\n"
        "    return torch.nn.Linear(1, 1), lambda n: torch.ones(n, 1), lambda m, x: m(x).sum()\n"
    )
    reply = worker.measure(f"{tmp_path}/net.py:build", devices=2, parallel="ddp", steps=0)
    assert reply.warnings() == {"ranks-share-cores": "2 ranks take turns on 1 CPU threads"}
