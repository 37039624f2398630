import pytest

pytestmark = pytest.mark.torch

# Greedy decoding with the cache, against the definition: read everything, take the likeliest.
DECODING = """
import torch, transformers
from trainmark_worker.models.generation import greedy_tokens

def check(config, auto):
    model = auto.from_config(transformers.AutoConfig.for_model(**config)).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    prompt = torch.randint(3, 200, (2, 5))
    made = torch.zeros(2, 1, dtype=torch.long) if model.config.is_encoder_decoder else prompt
    lengths = []
    model.get_output_embeddings().register_forward_hook(lambda _, x, y: lengths.append(y.shape[1]))
    start = {"decoder_input_ids": made} if model.config.is_encoder_decoder else {}
    for token, _ in zip(greedy_tokens(model, {"input_ids": prompt, **start}), range(6)):
        assert lengths[-1] == 1 or len(lengths) == 1
        inputs = {"input_ids": made}
        if model.config.is_encoder_decoder:
            inputs = {"input_ids": prompt, "decoder_input_ids": made}
        assert torch.equal(token, model(**inputs).logits[:, -1:].argmax(-1))
        made = torch.cat([made, token], dim=1)

def build():
    torch.manual_seed(0)
    with torch.no_grad():
        check(CONFIG, transformers.AUTO)
    return torch.nn.Linear(1, 1), lambda size: torch.ones(size, 1), lambda m, x: m(x).sum()
"""


def infer(worker, model="tiny-llama", **options):
    return worker.measure(model, mode="infer", **options)


@pytest.mark.parametrize("model", ["tiny-llama", "tiny-gpt2", "tiny-t5"])
def test_decoding_with_the_cache_gives_the_tokens_of_decoding_without(
    each_worker, shapes, tmp_path, model
):
    auto = "AutoModelForSeq2SeqLM" if model == "tiny-t5" else "AutoModelForCausalLM"
    config = shapes[model] | {"decoder_start_token_id": 0}
    (tmp_path / "check.py").write_text(
        DECODING.replace("CONFIG", str(config)).replace("AUTO", auto)
    )
    assert each_worker.measure(f"{tmp_path}/check.py:build", steps=0)["done"]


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
    assert weights < reply["memory"]["peak_bytes"][0] < 1.3 * weights


def test_memory_grows_by_the_cache_of_the_new_tokens(worker, shapes):
    layers, batch = 12, 8
    model = shapes["tiny-llama"] | {"num_hidden_layers": layers}
    short, long = (
        infer(worker, model, seq=1, batch=batch, new_tokens=count, steps=0)["memory"]["peak_bytes"]
        for count in (8, 40)
    )
    assert long[0] - short[0] == pytest.approx(2 * layers * batch * 32 * 128 * 4, rel=0.1)


def test_new_tokens_count_against_the_context(worker):
    error = infer(worker, "tiny-gpt2", seq=1020, new_tokens=6)["error"]
    assert (error["kind"], "--new-tokens" in error["hint"]) == ("input", True)
    assert infer(worker, "tiny-gpt2", seq=1020, new_tokens=5, batch=1, steps=0)["done"]
