import json

import pytest

pytestmark = pytest.mark.torch

OWN_CODE = """
from transformers import LlamaConfig, LlamaForCausalLM

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


def test_built_in_shapes_are_described(each_worker, shapes):
    # One model with a tower is enough: each takes a second, and the newest need transformers 5.
    shapes = [name for name in shapes if "text_config" not in shapes[name] or name == "qwen3-vl-8b"]
    reply = each_worker.describe(*shapes)
    models = {model["id"]: model for model in reply.all("model")}
    assert list(models) == list(shapes)
    assert {"python", "torch", "transformers"} <= set(reply["machine"]["versions"])
    facts = ("task", "max_context", "layers", "heads", "kv_heads", "attention", "has_tp_plan")
    expected = ["causal-lm", 8192, 32, 32, 8, "sdpa", True]
    assert [models["llama-3-8b"][fact] for fact in facts] == expected
    assert models["gpt2"]["max_context"] == 1024
    assert (models["tiny-t5"]["task"], models["tiny-t5"]["max_context"]) == ("seq2seq", None)
    assert not models["tiny-vit"]["has_tokens"]


def test_the_longest_context_of_roberta_is_two_less_than_its_table_and_runs(worker, shapes):
    config = shapes["tiny-bert"] | {"model_type": "roberta", "max_position_embeddings": 34}
    assert worker.describe(config)["model"]["max_context"] == 32
    assert worker.measure(config, seq=32)["done"]


def test_only_the_config_is_downloaded(each_worker, hub, shapes):
    assert each_worker.describe("org/open")["model"]["config"] == shapes["tiny-gpt2"]
    assert {path.rsplit("/", 1)[1] for path in hub.paths if "org/" in path} == {"config.json"}


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("org/gated", "is gated"),
        ("org/absent", "unknown model"),
        ("org/empty", "no config.json"),
        ("./no/such/folder", "neither a model id nor a path"),
        ({"model_type": "future"}, "does not know the model type"),
        ({"hidden_size": 8}, "no model_type"),
        ({"model_type": "decision_transformer"}, "takes no text, image or sound"),
    ],
    ids=str,
)
def test_a_model_that_cannot_be_had_gets_cause_and_cure(each_worker, model, words):
    error = each_worker.describe("tiny-llama", model)["error"]
    assert (error["kind"], error["model"]) == ("input", each_worker.model(model)["id"])
    assert words in error["message"]
    assert error["hint"]


def test_a_config_is_read_as_people_save_it(worker, shapes, tmp_path):
    config = shapes["tiny-llama"] | {"limit": float("inf")}
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-16")
    models = worker.describe(tmp_path, tmp_path / "config.json").all("model")
    assert [model["layers"] for model in models] == [2, 2]
    assert worker.measure(models[0]["config"])["done"]


def test_a_models_own_code_runs_only_with_consent(each_worker, shapes, tmp_path):
    own = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    config = shapes["tiny-llama"] | {"model_type": "own", "auto_map": own}
    (tmp_path / "config.json").write_text(json.dumps(config))
    ran = tmp_path / "ran"
    (tmp_path / "own.py").write_text(f"open({str(ran)!r}, 'w').close()\n{OWN_CODE}")
    assert "--trust-remote-code" in each_worker.describe(tmp_path)["error"]["hint"]
    assert not ran.exists()
    built = each_worker.measure(tmp_path, trust=True)["built"]
    assert built["settings"]["architecture"] == "OwnModel"
