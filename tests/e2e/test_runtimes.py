"""`--runtime`, with the real ONNX Runtime and OpenVINO."""

import json

import pytest
from driver import ROOT, overlay, value

ALL = ("torch", "onnxruntime", "openvino")
INFER = ("--mode", "infer", "--steps", 7, "--warmup", 1)
NETWORKS = """\
import time, torch

class Net(torch.nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        {line}
        return y

def build():
    make_batch = lambda size: torch.randn(size, 8)
    return Net(8, 4), make_batch, lambda net, x: net(x).sum(), lambda net, x: net(x)
"""
CONFIG = """\
defaults:
  - benchmark
  - scenario: inference
  - launcher: process
  - backend: {backend}
  - _self_
name: one
backend: {{device: cpu, no_weights: true, export: true, model: tiny-llama{more}}}
scenario:
  input_shapes: {{batch_size: 3, sequence_length: 8}}
  generate_kwargs: {{max_new_tokens: 4, min_new_tokens: 4}}
"""


def network(trainmark, line="pass"):
    (trainmark.folder / "net.py").write_text(NETWORKS.format(line=line))
    return "net.py:build"


def by_runtime(trials):
    return {trial["parameters"]["runtime"]: trial for trial in trials}


@pytest.mark.fresh_python
@pytest.mark.torch
def test_runtimes_generate_with_a_cache_and_take_turns(trainmark):
    spy = trainmark.folder / "spies/openvino_telemetry.py"
    spy.parent.mkdir()
    spy.write_text("open(__file__ + '.imported', 'w').close(); raise ImportError")
    variables = {"PYTHONPATH": f"{spy.parent}:{overlay('runtimes')['PYTHONPATH']}"}
    words = ("tiny-llama", *INFER, "--seq", 8, "--new-tokens", 4, "--batch", "1,3")
    document = trainmark.json("model", *words, "--runtime", ",".join(ALL), env=variables)
    trials = document["trials"]
    assert [trial["outcome"] for trial in trials] == ["ok"] * 6
    for trial in trials:
        batch = int(trial["parameters"]["batch"])
        assert value(trial, "tokens_per_second") * value(trial, "step_seconds") == pytest.approx(
            batch * (8 + 4)
        )
        assert 0 < value(trial, "time_to_first_token_seconds") < value(trial, "step_seconds")
        assert trial["metrics"]["relative_speed"]["n"] >= 3
    assert [value(trial, "relative_speed") for trial in trials[:2]] == [1, 1]
    for one, three in (trials[2:4], trials[4:]):
        assert value(one, "export_seconds") == value(three, "export_seconds") > 0
        assert value(one, "peak_memory_bytes") is value(one, "peak_device_memory_bytes") is None
        settings = three["attempts"][0]["settings"]
        assert float(settings["output_difference"]) < 1e-4 and settings["threads"] == "1"
    (best,) = (trial for trial in trials if trial["best"])
    rivals = [each for each in trials if each["parameters"]["batch"] == best["parameters"]["batch"]]
    assert value(best, "relative_speed") == max(value(each, "relative_speed") for each in rivals)
    assert "Runtimes in turns, at batch 3: " in trainmark("report", "last").stdout
    assert not list(trainmark.folder.glob("spies/*.imported"))
    assert not list(trainmark.folder.glob(".trainmark/**/exports"))


@pytest.mark.fresh_python
@pytest.mark.torch
def test_the_runtimes_best_batches_take_turns_and_the_faster_runtime_wins(trainmark):
    model = network(trainmark, "torch.compiler.is_exporting() or time.sleep(0.01)")
    words = (model, *INFER, "--max-batch", 2, "--runtime", "torch,openvino")
    document = trainmark.json("model", *words, env=overlay("runtimes"))
    raced = by_runtime(each for each in document["trials"] if "relative_speed" in each["metrics"])
    assert raced["openvino"]["best"] and value(raced["openvino"], "relative_speed") > 3
    assert [each["batch"] for each in document["findings"]] == [
        int(each["parameters"]["batch"]) for each in raced.values()
    ]


@pytest.mark.fresh_python
@pytest.mark.torch
@pytest.mark.parametrize(
    ("line", "outcome", "words"),
    [
        ("y = y * (1.01 if torch.compiler.is_exporting() else 1)", "failed", "PyTorch's by 1.00%"),
        ("y = y if y.sum() > 0 else -y", "unsupported", "does not export to"),
    ],
)
def test_a_model_that_a_runtime_does_not_compute_has_no_time(trainmark, line, outcome, words):
    flags = (network(trainmark, line), *INFER, "--batch", 2, "--runtime", ",".join(ALL))
    status = 1 if outcome == "failed" else 0
    own, *others = trainmark.json("model", *flags, env=overlay("runtimes"), status=status)["trials"]
    assert own["outcome"] == "ok" and own["best"]
    for trial in others:
        assert trial["outcome"] == outcome and words in trial["cause"]
        assert value(trial, "samples_per_second") is None


@pytest.mark.fresh_python
@pytest.mark.torch
def test_an_encoder_whose_heads_are_as_wide_as_its_context_runs_in_openvino(trainmark):
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": 99}
    (trainmark.folder / "bert.json").write_text(json.dumps({"model_type": "bert"} | sizes))
    words = ("bert.json", *INFER, "--seq", 16, "--batch", 3, "--runtime", "openvino")
    (trial,) = trainmark.json("model", *words, env=overlay("runtimes"))["trials"]
    assert float(trial["attempts"][0]["settings"]["output_difference"]) < 1e-4


@pytest.mark.torch
def test_a_missing_package_is_unsupported_with_its_cure(trainmark):
    words = (network(trainmark), "--batch", 1, "--runtime", "torch,openvino")
    missing = trainmark.json("model", *words, *INFER)["trials"][1]
    assert missing["outcome"] == "unsupported" and "pip install openvino" in missing["hint"]
    predicted = trainmark.json("fit", *words, "--mode", "infer")["trials"][1]
    assert predicted["outcome"] == "unsupported" and "cannot be predicted" in predicted["cause"]


@pytest.mark.torch
def test_what_other_runtimes_cannot_do_is_refused_before_anything_runs(trainmark):
    words = ("model", "tiny-llama", "--runtime", "openvino", "--dry-run")
    assert "add --mode infer" in trainmark(*words, status=2).stderr
    axes = ("--precision", "fp32,bf16", "--compile", "off,on", "--devices", "1,2")
    trials = trainmark.json(*words, "--mode", "infer", *axes)["trials"]
    assert [trial["outcome"] for trial in trials].count("planned") == 1


@pytest.mark.parametrize(
    ("backend", "more", "refusal"),
    [
        ("onnxruntime", ", use_io_binding: true, session_options: {intra_op_num_threads: 1}", None),
        ("openvino", ", ov_config: {INFERENCE_NUM_THREADS: 1}", None),
        ("onnxruntime", ", auto_quantization: avx2", "backend.auto_quantization=avx2"),
        ("openvino", ", half: true", "backend.half=true"),
    ],
)
def test_optimum_benchmarks_configs_name_a_runtime(trainmark, backend, more, refusal):
    (trainmark.folder / "one.yaml").write_text(CONFIG.format(backend=backend, more=more))
    document = trainmark.json("run", "one.yaml", "--dry-run")
    (trial,) = document["trials"]
    assert trial["parameters"]["runtime"] == backend and trial["parameters"]["new-tokens"] == "4"
    if refusal:
        assert refusal in trial["cause"]
    else:
        assert trial["outcome"] == "planned"
        assert document["suite"]["workloads"][0]["variables"] == {"OMP_NUM_THREADS": "1"}


def test_the_example_for_llama_cpp_and_vllm_plans_their_own_benchmarks(trainmark):
    words = ("run", ROOT / "examples/serving/benchmarks.yml", "--dry-run")
    trials = trainmark.json(*words, env={"MODEL": "model"})["trials"]
    assert [trial["outcome"] for trial in trials] == ["planned"] * 4
    assert "--threads 2" in trials[1]["command"] and "--max-num-seqs 256" in trials[3]["command"]
