"""`--mode infer`: latency, generation and its memory."""

import pytest
from driver import ROOT, value


@pytest.mark.torch
def test_generation_has_a_first_token_and_a_forward_pass_has_none(trainmark):
    words = ("tiny-llama", "--mode", "infer", "--seq", 16, "--batch", 2, "--new-tokens", "0,5")
    forward, generating = trainmark.json("model", *words, "--steps", 9)["trials"]
    for trial in (forward, generating):
        latencies = [value(trial, f"latency_p{rank}_seconds") for rank in (50, 90, 99)]
        assert latencies == sorted(latencies) and latencies[0] > 0
        assert value(trial, "samples_per_second") * latencies[0] == pytest.approx(2)
        assert value(trial, "loss") is None
    assert "time_to_first_token_seconds" not in forward["metrics"]
    step = value(generating, "step_seconds")
    assert 0 < value(generating, "time_to_first_token_seconds") < step
    assert value(generating, "tokens_per_second") * step == pytest.approx(2 * (16 + 5))
    assert value(generating, "decode_tokens_per_second") > 2 * 4 / step


@pytest.mark.torch
def test_fit_includes_the_key_value_cache(trainmark):
    words = ("tiny-llama", "--mode", "infer", "--seq", 8, "--batch", 32, "--new-tokens", 100)
    (predicted,) = trainmark.json("fit", *words)["trials"]
    (real,) = trainmark.json("model", *words, "--steps", 1, "--warmup", 0)["trials"]
    # Keys and values, in 2 layers, for 32 rows of 107 tokens, of 128 numbers of 4 bytes.
    cache = 2 * 2 * 32 * 107 * 128 * 4
    peak = value(real, "peak_memory_bytes")
    assert peak > 4 * value(real, "parameter_count") + cache
    assert value(predicted, "peak_memory_bytes") == pytest.approx(peak, rel=0.02)


def test_the_onnx_runtime_example_gives_latency_and_throughput(trainmark):
    trials = trainmark.json("run", ROOT / "examples/onnx-runtime/benchmarks.yml")["trials"]
    assert [trial["parameters"]["batch"] for trial in trials] == ["1", "8", "64"]
    for trial in trials:
        latency = value(trial, "latency")
        assert 0 < latency <= value(trial, "latency_p99")
        assert value(trial, "throughput") * latency == pytest.approx(
            int(trial["parameters"]["batch"])
        )
