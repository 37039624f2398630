import math

import pytest

pytestmark = pytest.mark.torch

MODERN_GPU = {"device": "cuda", "gpu": {"bf16": True}}

BRANCHES_ON_VALUES = """
from transformers import LlamaForCausalLM

class OwnModel(LlamaForCausalLM):
    def forward(self, **inputs):
        result = super().forward(**inputs)
        return result if result.loss > 0 else None
"""


def points(reply, phase=None):
    segments = reply["trace"]["segments"]
    return [p for each in segments if phase in (None, each["phase"]) for p in each["points"]]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("tiny-llama", {"method": "lora", "checkpointing": True}),
        ("tiny-llama", {"optimizer": "adafactor", "seq": 4}),
        ("tiny-gpt2", {"accumulate": 3}),
        ("tiny-bert", {}),
        ("tiny-t5", {"seq": 4}),
        ("tiny-mixtral", {}),
        ({"model_type": "resnet", "depths": [1, 1], "hidden_sizes": [64, 128]}, {"batch": 2}),
    ],
    ids=str,
)
def test_a_trace_has_the_peak_that_the_allocator_sees(each_worker, model, options):
    options = {"batch": 4, "seq": 64} | options
    real = each_worker.measure(model, steps=1, **options).peak
    assert each_worker.trace(model, **options).traced_peak == pytest.approx(real, rel=0.02)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("tiny-llama", {"optimizer": "adamw-foreach", "seq": 4}),
        ("tiny-llama", {"optimizer": "muon", "seq": 4}),
        ("tiny-llama", {"loss": "chunked", "batch": 16}),
        ("tiny-llama", {"checkpointing": "selective", "loss": "chunked", "batch": 16}),
        ("tiny-llama", {"checkpointing": "every2", "method": "lora", "lora_dropout": 0.1}),
        ("tiny-llama", {"precision": "bf16-autocast"}),
        ("tiny-mixtral", {"method": "qlora"}),
    ],
    ids=str,
)
def test_recipes_are_traced_as_they_run(worker, model, options):
    options = {"batch": 4, "seq": 64} | options
    real = worker.measure(model, steps=1, **options).peak
    assert worker.trace(model, **options).traced_peak == pytest.approx(real, rel=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"devices": 2, "parallel": "ddp"},
        {"devices": 2, "parallel": "tp2", "method": "lora"},
        {"mode": "infer"},
        {"mode": "infer", "seq": 4, "new_tokens": 60, "batch": 16},
        {"mode": "infer", "seq": 256, "new_tokens": 8},
    ],
    ids=str,
)
def test_layouts_and_inference_are_traced_as_they_run(worker, options):
    # On a busy machine a thread of gloo may let go of a buffer late, which only ever adds.
    traced, real = worker.trace(**options).traced_peak, math.inf
    for _ in range(3 if "devices" in options else 1):
        real = min(real, max(worker.measure(**options)["memory"]["peak_bytes"]))
        if traced == pytest.approx(real, rel=0.02):
            break
    assert traced == pytest.approx(real, rel=0.02)


def test_a_loop_over_the_context_is_folded_and_keeps_its_peak(worker):
    config = {"model_type": "mamba", "hidden_size": 32, "num_hidden_layers": 1, "vocab_size": 64}
    options = {"batch": 1, "seq": 768, "task": "causal-lm"}
    reply = worker.trace(config, **options)
    real = worker.measure(config, steps=1, **options).peak
    assert reply["trace"]["fold"] == 12 and reply.traced_peak == pytest.approx(real, rel=0.03)


def test_tied_gradients_that_autograd_sums_in_place_count_once(worker, shapes):
    config = shapes["tiny-gpt2"] | {"vocab_size": 20000}
    options = {"batch": 1, "seq": 4, "precision": "bf16-mixed", "accumulate": 2}
    real = worker.measure(config, steps=1, **options).peak
    assert worker.trace(config, **options).traced_peak == pytest.approx(real, rel=0.02)


def test_an_update_holds_the_weights_a_gradient_and_two_moments(worker):
    reply = worker.trace("llama-2-7b", MODERN_GPU | {"whole": True}, precision="bf16", batch=1)
    assert reply["subject"]["parameter_count"] == 6_738_415_616
    expected = [size * 6_738_415_616 for size in (2, 2, 4)]
    assert points(reply, "update")[0][:3] == pytest.approx(expected, rel=1e-6)


def test_on_a_gpu_attention_with_dropout_keeps_no_square_matrix(worker, shapes):
    config = shapes["tiny-gpt2"] | {"vocab_size": 10}

    def growth(target, **options):
        short, long = (
            worker.trace(config, target, seq=n, **options).traced_peak for n in (512, 1024)
        )
        return long / short

    assert growth(MODERN_GPU, precision="bf16") < 2
    assert growth(MODERN_GPU, precision="fp32") < 2
    assert growth(None) > 3


def test_on_a_gpu_autocast_keeps_softmax_in_fp32_and_dropout_keeps_a_byte(worker, shapes):
    config = shapes["tiny-bert"] | {"num_hidden_layers": 1, "hidden_size": 4, "vocab_size": 4}
    config |= {"intermediate_size": 4}
    options = {"precision": "bf16-mixed", "attention": "eager", "seq": 512, "batch": 1}
    reply = worker.trace(config, MODERN_GPU, **options)
    kept = points(reply, "forward")[-1][5] / (4 * 512 * 512)
    assert kept == pytest.approx(4 + 1 + 2, abs=0.3)  # Softmax, mask, and the product's operand.


@pytest.mark.parametrize(
    ("changes", "depths"),
    [
        ({}, [3, 3, 4, 4]),
        ({"layer_types": ["sliding_attention", "full_attention"] * 5}, [4, 4, 6, 6]),
        ({"layer_types": ["full_attention"] * 7 + ["sliding_attention"] * 3}, [10, 10]),
    ],
    ids=["alike", "alternating", "irregular"],
)
def test_only_layers_that_repeat_are_left_out(worker, shapes, changes, depths):
    config = shapes["tiny-llama"] | {"model_type": "gemma2", "num_hidden_layers": 10}
    config |= {"layer_types": ["full_attention"] * 10, "attn_logit_softcapping": None}
    reply = worker.trace(config | changes, {"batches": [2, 3]})
    assert [each["layers"] for each in reply.all("trace")] == depths, reply.log


def test_dense_layers_ahead_of_the_experts_are_kept_and_the_rest_left_out(worker):
    sizes = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 32, "v_head_dim": 8}
    sizes |= {"moe_intermediate_size": 8, "q_lora_rank": 8, "kv_lora_rank": 8, "n_group": 1}
    sizes |= {"qk_nope_head_dim": 4, "qk_rope_head_dim": 4, "n_routed_experts": 4, "topk_group": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "num_experts_per_tok": 2}
    layers = {"model_type": "deepseek_v3", "num_hidden_layers": 20, "first_k_dense_replace": 3}
    reply = worker.trace(layers | sizes | heads)
    assert [each["layers"] for each in reply.all("trace")] == [5, 6], reply.log
    assert reply["subject"]["lead_layers"] == 3


def test_positions_that_come_from_a_mask_of_floats_keep_their_values(worker):
    """Else transformers cannot see that no sequences are packed, and makes a dense mask."""
    sizes = {"hidden_size": 8, "word_embed_proj_dim": 8, "ffn_dim": 8, "vocab_size": 8}
    config = {"model_type": "opt", "num_hidden_layers": 1, "num_attention_heads": 1} | sizes
    reply = worker.trace(config, seq=1024, batch=1)
    assert max(reply["trace"]["sizes"]) < 1024 * 1024, reply.log


def test_a_model_that_branches_on_its_values_cannot_be_traced(worker, shapes, tmp_path):
    (tmp_path / "own.py").write_text(BRANCHES_ON_VALUES)
    config = shapes["tiny-llama"] | {"auto_map": {"AutoModelForCausalLM": "own.OwnModel"}}
    model = {"id": str(tmp_path), "config": config, "trust_remote_code": True}
    error = worker.trace(target={"model": model})["error"]
    assert error["kind"] == "unsupported"
    assert "cannot be traced" in error["message"]


def test_a_model_that_cannot_train_on_one_sample_is_traced_on_more(worker, tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\n"
        "def build():\n"
        "    net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))\n"
        "    return net, lambda size: torch.randn(size, 4), lambda net, x: net(x).sum()\n"
    )
    reply = worker.trace(f"{tmp_path}/net.py:build", {"batches": [1, 2, 3]})
    assert [each["batch"] for each in reply.all("trace")] == [2, 3]
