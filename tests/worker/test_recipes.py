"""Precisions, optimizers, losses and checkpointing: what each keeps the same, and what it saves."""

import math

import pytest

pytestmark = pytest.mark.torch

SMALL = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 4, "vocab_size": 301}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
LLAMA = {"model_type": "llama", **SMALL, **HEADS}
# A cap this low changes every logit.
GEMMA = {**LLAMA, "model_type": "gemma2", "final_logit_softcapping": 0.1}
GRANITE = {**LLAMA, "model_type": "granite", "logits_scaling": 0.05}
GPT_OSS = {**LLAMA, "model_type": "gpt_oss", "num_local_experts": 4, "num_experts_per_tok": 2}
SPEECH = {
    "model_type": "wav2vec2",
    "architectures": ["Wav2Vec2ForCTC"],
    **SMALL,
    "num_attention_heads": 4,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 8,
    "mask_time_prob": 0.0,
}


def built(request):
    import torch
    from trainmark_worker.models.load import load_blueprint
    from trainmark_worker.protocol.request import TrialRequest
    from trainmark_worker.training.build import build_workload
    from trainmark_worker.training.strategy import Strategy

    asked = TrialRequest.parse(request)
    return build_workload(load_blueprint(asked.model), asked.trial, Strategy(torch.device("cpu")))


def largest_difference(*requests):
    """Between two trials' losses and gradients, as a share of the largest value of each."""
    found = []
    for request in requests:
        step = built(request).step
        loss = step.forward(step.make_inputs()[0])
        loss.backward()
        found.append([loss.detach(), *(w.grad for w in step.model.parameters() if w.requires_grad)])
    pairs = zip(*found, strict=True)
    return max(((a - b).abs().max() / a.abs().max().clamp(min=1e-9)).item() for a, b in pairs)


@pytest.mark.parametrize(
    ("model", "common", "change"),
    [
        (LLAMA, {"seq": 21}, {"loss": "chunked"}),
        (GEMMA, {}, {"loss": "chunked"}),
        (GRANITE, {"seq": 3}, {"loss": "chunked"}),
        ("tiny-gpt2", {"method": "lora"}, {"loss": "chunked", "checkpointing": True}),
        (LLAMA, {}, {"checkpointing": "selective"}),
        (LLAMA, {}, {"checkpointing": "every2"}),
        (GPT_OSS, {}, {"checkpointing": "selective"}),
    ],
)
def test_what_only_saves_memory_keeps_the_loss_and_the_gradients(worker, model, common, change):
    requests = [worker.request(model, **common, **each) for each in ({}, change)]
    assert worker.call(largest_difference, *requests, imports=requests[0]) < 1e-4


def test_a_chunked_loss_never_holds_all_logits(worker):
    wide = {**LLAMA, "vocab_size": 8000}
    logits = 8 * 64 * 8000 * 4
    plain, chunked = (
        worker.measure(wide, batch=8, seq=64, loss=loss).peak for loss in ("default", "chunked")
    )
    assert plain - chunked > 2 * logits


def test_a_chunked_loss_is_refused_for_other_losses(worker):
    error = worker.measure("tiny-bert", loss="chunked")["error"]
    assert (error["kind"], error["hint"]) == ("unsupported", "use --loss default")


def test_partial_checkpointing_lies_between_none_and_all(worker):
    off, every2, selective, on = (
        worker.measure(LLAMA, batch=8, seq=128, checkpointing=kind).peak
        for kind in (False, "every2", "selective", True)
    )
    assert on < every2 < 0.8 * off
    assert on < selective < 0.9 * off


def muon_and_adamw(request):
    """The names of the weights that each has updated."""
    step = built(request).step
    before = {name: weight.clone() for name, weight in step.model.named_parameters()}
    step.run(step.make_inputs())
    moved = {w: name for name, w in step.model.named_parameters() if not w.equal(before[name])}
    return {
        type(part).__name__: sorted(
            {moved[w].split(".")[-2] for w in part.param_groups[0]["params"]}
        )
        for part in step.optimizer.parts
    }


def test_muon_takes_the_matrices_of_the_layers_and_adamw_the_rest(worker):
    request = worker.request(LLAMA, optimizer="muon", clip=1, precision="fp32")
    assert worker.call(muon_and_adamw, request, imports=request) == {
        "Muon": ["down_proj", "gate_proj", "k_proj", "o_proj", "q_proj", "up_proj", "v_proj"],
        "AdamW": ["embed_tokens", "input_layernorm", "lm_head", "norm", "post_attention_layernorm"],
    }


def types_in_a_step(request):
    import torch

    step = built(request).step
    seen = []
    layer = next(each for name, each in step.model.named_modules() if name.endswith("up_proj"))
    layer.register_forward_hook(lambda *_: seen.append(torch.is_autocast_enabled("cpu")))
    step.run(step.make_inputs())
    return [str(layer.weight.dtype), *seen, step.scaler.is_enabled()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"precision": "bf16-autocast"}, ["torch.bfloat16", True, False]),
        ({"precision": "fp16-autocast"}, ["torch.float16", True, False]),
        ({"precision": "fp16-autocast", "method": "lora"}, ["torch.float16", True, True]),
    ],
)
def test_autocast_keeps_16_bit_weights_and_scales_only_fp32_gradients(worker, options, expected):
    request = worker.request(LLAMA, **options)
    assert worker.call(types_in_a_step, request, imports=request) == expected


def compiled_modules(request):
    model = built(request).step.model
    return [name for name, each in model.named_modules() if each._compiled_call_impl]


def test_compiling_blocks_leaves_the_rest_alone(worker):
    request = worker.request(LLAMA, compile="blocks")
    layers = [f"model.layers.{index}" for index in range(4)]
    assert worker.call(compiled_modules, request, imports=request) == layers


def fp8_products(request):
    from torch.profiler import profile

    step = built(request).step
    with profile() as seen:
        [loss] = step.run(step.make_inputs())
    return sum(each.name == "aten::_scaled_mm" for each in seen.events()), loss.item()


def test_fp8_multiplies_in_eight_bits_and_has_nearly_the_same_loss(start_worker):
    with start_worker(overlay="torchao") as worker:
        request = worker.request(LLAMA, precision="fp8", seq=9)
        count, loss = worker.call(fp8_products, request, imports=request)
        plain = worker.call(fp8_products, worker.request(LLAMA, precision="bf16", seq=9))
        odd = worker.measure({**LLAMA, "intermediate_size": 72}, precision="fp8", steps=1)
    assert count == 4 * 7 * 3  # Layers, their linear layers, and one forward and two backward.
    assert plain == [0, pytest.approx(loss, rel=0.01)]
    # A width of 72 keeps the three MLP matrices out of fp8, and only attention's four are in it.
    attention = 2 * 64 * 64 + 2 * 64 * 32
    share = attention / (attention + 3 * 64 * 72)
    assert any(f"only {share:.0%} of" in each["text"] for each in odd["built"]["warnings"])


def expert_types(request):
    weights = built(request).step.model.named_parameters()
    return sorted({str(each.dtype) for name, each in weights if "experts" in name})


def test_qlora_packs_the_experts_and_still_counts_them(worker):
    plain, packed = (worker.measure("tiny-mixtral", method=m) for m in ("lora", "qlora"))
    for key in ("parameter_count", "trainable_parameter_count", "flops"):
        assert packed["built"][key] == plain["built"][key]
    request = worker.request("tiny-mixtral", method="qlora")
    assert worker.call(expert_types, request, imports=request) == ["torch.uint8"]


def test_gptq_lora_trains_the_same_adapters_as_lora(start_worker, worker):
    uncompiled = {"TORCHDYNAMO_DISABLE": "1", "HF_HUB_OFFLINE": "1"}  # It would take a minute.
    with start_worker(role="attempt", overlay="gptq", env=uncompiled) as gptq:
        reply = gptq.converse(gptq.socket, gptq.request(method="gptq-lora"))
    assert reply.losses == pytest.approx([math.log(2000)] * 2, abs=0.2)
    lora = worker.measure(method="lora")["built"]
    for field in ("parameter_count", "trainable_parameter_count", "flops"):
        assert reply["built"][field] == lora[field]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"precision": "bf16"}, ["no fp32 master weights"]),
        ({"precision": "bf16", "method": "lora"}, []),
        ({"precision": "bf16-mixed"}, []),
        ({"precision": "bf16", "mode": "infer"}, []),
        ({"precision": "fp16-autocast"}, ["fp16-mixed keeps them", "not scaled"]),
        ({"optimizer": "adamw-8bit"}, ["8 bits, which can change what is learned"]),
        ({"method": "qlora", "precision": "bf16-mixed"}, ["4 bits"]),
        ({"method": "qlora", "precision": "bf16"}, ["4 bits", "prepare_model_for_kbit_training"]),
    ],
)
def test_the_answer_says_where_the_recipe_is_not_the_usual_one(worker, options, words):
    warnings = worker.measure(LLAMA, steps=1, **options)["built"]["warnings"]
    texts = [each["text"] for each in warnings if each["code"] == "recipe-differs"]
    assert len(texts) == len(words)
    assert all(word in text for word, text in zip(words, texts, strict=True))


def test_flash_attention_is_emulated_without_its_package_and_makes_no_mask(emulated_worker):
    def allocated(attention):
        windowed = {**LLAMA, "model_type": "mistral", "sliding_window": 64}
        options = {"seq": 4096, "batch": 1, "precision": "bf16", "attention": attention}
        extra = {"op": "emulate", "device": "cuda"}
        reply = emulated_worker.ask(emulated_worker.request(windowed, extra=extra, **options))
        return reply["verdict"]["allocated"]

    assert allocated("sdpa") - allocated("flash_attention_2") > 4096 * 4096


def test_a_model_without_sdpa_is_traced_with_flash_attention(worker):
    on_gpu = {"device": "cuda", "gpu": {"bf16": True}}
    options = {"precision": "bf16", "attention": "flash_attention_2"}
    assert worker.trace(GPT_OSS, on_gpu, **options)["trace"]["segments"]


def test_layer_drop_does_not_make_the_peak_a_matter_of_chance(worker):
    options = {"seq": None, "audio_seconds": 1, "steps": 1}
    drops, keeps = (worker.measure({**SPEECH, "layerdrop": rate}, **options) for rate in (0.9, 0.0))
    assert drops.peak == keeps.peak
    assert "LayerDrop is off" in drops["built"]["warnings"][0]["text"]


def test_ddp_with_checkpointing_takes_a_model_with_an_idle_weight(worker):
    idle = {**SPEECH, "mask_time_prob": 0.05, "apply_spec_augment": False}
    options = {"seq": None, "audio_seconds": 1, "devices": 2, "parallel": "ddp"}
    assert worker.measure(idle, checkpointing=True, **options)["done"]
