"""Sizes of images, `--set` and counts, from the flags to the stored answer."""

import json

import pytest
from driver import ROOT, value

pytestmark = pytest.mark.torch

ONE_STEP = ("--batch", 1, "--steps", 1, "--warmup", 0)


def test_an_older_result_without_an_image_size_matches_the_configs_size(trainmark):
    new = trainmark.json("model", "tiny-vit", "--image-size", "32,64", *ONE_STEP)
    small, own = new["trials"]
    assert (small["parameters"]["image-size"], own["parameters"]["image-size"]) == ("32", "64")
    # A position for each patch of 8 by 8, at a width of 128.
    assert value(own, "parameter_count") - value(small, "parameter_count") == (64 - 16) * 128

    before = {key: each for key, each in own.items() if key not in ("implied", "origin")}
    before["parameters"] = {k: each for k, each in own["parameters"].items() if k != "image-size"}
    old = {"schema": 1, "run": {"argv": ["model", "tiny-vit"]}, "trials": [before]}
    (trainmark.folder / "old.json").write_text(json.dumps(old))
    found = trainmark.json("compare", "old.json", "last")["comparisons"]
    assert {"image-size=32" in each["name"] for each in found if each["verdict"] == "added"} == {
        True
    }
    assert "removed" not in {each["verdict"] for each in found}


def test_set_gives_the_same_parameter_from_flags_files_and_python(trainmark):
    flags = ("--set", "vocab_size=1k,tie_word_embeddings=true", "--set", "num_hidden_layers=1")
    (trial,) = trainmark.json("fit", "tiny-llama", "--seq", "0.5k", "--batch", 1, *flags)["trials"]
    identity = "num_hidden_layers=1,tie_word_embeddings=true,vocab_size=1024"
    assert (trial["parameters"]["set"], trial["parameters"]["seq"]) == (identity, "512")
    layer = 4 * 128 * 128 + 3 * 128 * 344 + 2 * 128
    assert value(trial, "parameter_count") == 1024 * 128 + layer + 128
    assert (trainmark.folder / ".trainmark/trainmark-format").read_text() == "2\n"

    changes = {"vocab_size": "1k", "num_hidden_layers": 1, "tie_word_embeddings": True}
    entry = {"small": {"model": "tiny-llama", "set": changes}}
    (trainmark.folder / "benchmarks.yml").write_text(json.dumps(entry))
    (planned,) = trainmark.json("run", "benchmarks.yml", "--dry-run")["trials"]
    assert planned["parameters"]["set"] == identity

    call = f"trainmark.model('tiny-llama', set={changes}, dry_run=True).trials[0].parameters['set']"
    trainmark.variables["PYTHONPATH"] = str(ROOT / "python")
    assert trainmark.python("-c", f"import trainmark; print({call})").strip() == identity


def test_a_saved_config_keeps_its_infinity(trainmark):
    config = {"model_type": "mamba2", "time_step_limit": [0.0, float("inf")]}
    (trainmark.folder / "mamba.json").write_text(json.dumps(config))
    assert trainmark.json("model", "mamba.json", "--dry-run")["trials"][0]["outcome"] == "planned"


def test_the_help_lists_every_built_in_shape(trainmark):
    shapes = json.loads((ROOT / "data/models.json").read_text())
    for command in ("model", "fit"):
        assert set(shapes) <= set(trainmark(command, "--help").stdout.replace(",", " ").split())
