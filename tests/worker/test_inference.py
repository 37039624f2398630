import itertools

import pytest

pytestmark = pytest.mark.torch


def infer(worker, model="tiny-llama", **options):
    return worker.measure(model, mode="infer", **options)


def decode_both_ways(config):
    """Six tokens by the worker's decoding, and by reading the whole text again for each token.

    Also the number of positions whose logits the worker computed, for each token.
    """
    import torch
    import transformers
    from trainmark_worker.models.generation import greedy_tokens

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    config = transformers.AutoConfig.for_model(**config)
    prompt = torch.randint(3, 200, (2, 5))
    if config.is_encoder_decoder:
        model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
        inputs = {"input_ids": prompt, "decoder_input_ids": torch.zeros(2, 1, dtype=torch.long)}
    else:
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
        inputs = {"input_ids": prompt}
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3)

    positions = []
    head = model.get_output_embeddings()
    with head.register_forward_hook(lambda _, __, logits: positions.append(logits.shape[1])):
        cached = [token.tolist() for token in itertools.islice(greedy_tokens(model, inputs), 6)]

    plain = []
    growing = "decoder_input_ids" if config.is_encoder_decoder else "input_ids"
    for _ in range(6):
        token = model(**inputs).logits[:, -1:].argmax(-1)
        inputs[growing] = torch.cat([inputs[growing], token], dim=1)
        plain.append(token.tolist())
    return cached, plain, positions


@pytest.mark.parametrize("model", ["tiny-llama", "tiny-gpt2", "tiny-t5"])
def test_decoding_with_the_cache_gives_the_tokens_of_decoding_without(each_worker, shapes, model):
    config = shapes[model] | {"decoder_start_token_id": 0}
    cached, plain, positions = each_worker.call(decode_both_ways, config)
    assert cached == plain
    assert positions[1:] == [1] * 5


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "lora"},
        {"devices": 2, "parallel": "ddp"},
        {"devices": 2, "parallel": "fsdp"},
        {"devices": 2, "parallel": "tp2"},
    ],
    ids=str,
)
def test_the_first_token_comes_within_the_step_and_is_not_decoded(worker, options):
    reply = infer(worker, new_tokens=4, **options)
    assert (reply["built"]["decode_tokens_per_sample"], reply["built"]["flops"]) == (3, None)
    step = reply["step"]
    assert "loss" not in step
    for first, whole in zip(step["first_token_seconds"], step["seconds"], strict=True):
        assert 0 < first < whole


@pytest.mark.parametrize(
    ("model", "new_tokens"), [("tiny-llama", 0), ("tiny-t5", 0), ("tiny-bert", 4), ("tiny-vit", 4)]
)
def test_without_generation_a_step_is_one_forward_pass(worker, model, new_tokens):
    reply = infer(worker, model, new_tokens=new_tokens, batch=1)
    assert reply["built"]["decode_tokens_per_sample"] is None
    assert "first_token_seconds" not in reply["step"]
    weights = 4 * reply["built"]["parameter_count"]
    assert weights < reply.peak < 1.3 * weights


def test_memory_grows_by_the_cache_of_the_new_tokens(worker, shapes):
    layers, batch = 12, 8
    model = shapes["tiny-llama"] | {"num_hidden_layers": layers}
    short, long = (
        infer(worker, model, seq=1, batch=batch, new_tokens=count, steps=0).peak
        for count in (8, 40)
    )
    assert long - short == pytest.approx(2 * layers * batch * 32 * 128 * 4, rel=0.1)


def test_new_tokens_count_against_the_context(worker):
    error = infer(worker, "tiny-gpt2", seq=1020, new_tokens=6)["error"]
    assert (error["kind"], "--new-tokens" in error["hint"]) == ("input", True)
    assert infer(worker, "tiny-gpt2", seq=1020, new_tokens=5, batch=1, steps=0)["done"]
