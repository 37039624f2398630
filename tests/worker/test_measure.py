import math

import pytest

pytestmark = pytest.mark.torch

# tiny-llama: two layers of four attention and three MLP matrices, a head, embeddings, five norms.
MATRICES = 2 * (4 * 128 * 128 + 3 * 128 * 344) + 2000 * 128
PARAMETERS = MATRICES + 2000 * 128 + 5 * 128
ADAPTERS = 2 * 2 * 2 * 128 * 8


@pytest.mark.parametrize("method", ["full", "lora"])
@pytest.mark.parametrize(
    ("model", "task", "classes"),
    [
        ("tiny-llama", None, 2000),
        ("tiny-gpt2", None, 2000),
        ("tiny-bert", None, 2000),
        ("tiny-mixtral", None, 2000),
        ("tiny-t5", None, None),
        ("tiny-vit", None, 10),
        ("tiny-llama", "sequence-classification", 2),
        ("tiny-bert", "token-classification", 2),
        ("tiny-bert", "question-answering", 16),
    ],
)
def test_every_task_starts_at_the_loss_of_guessing(each_worker, model, task, classes, method):
    reply = each_worker.measure(model, task=task, method=method, batch=4, steps=1)
    (loss,) = reply.losses
    if classes:
        assert loss == pytest.approx(math.log(classes), abs=0.4)
    else:
        assert loss > 0
    assert reply["built"]["tokens_per_sample"] == (None if model == "tiny-vit" else 16)


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "bf16"},
        {"precision": "bf16-mixed"},
        {"checkpointing": True, "method": "lora"},
        {"accumulate": 3},
        {"attention": "eager"},
        {"optimizer": "sgd"},
        {"optimizer": "adafactor"},
    ],
    ids=str,
)
def test_each_way_of_training_starts_at_the_loss_of_guessing(each_worker, options):
    assert each_worker.measure(**options).losses == pytest.approx([math.log(2000)] * 2, abs=0.2)


def test_pure_fp16_stays_finite_and_records_its_epsilon(worker):
    reply = worker.measure(precision="fp16", steps=12, batch=1)
    assert None not in reply.losses
    assert all(step["updated"] for step in reply.all("step"))
    assert float(reply["built"]["settings"]["epsilon"]) >= 2**-14  # fp16's least normal number.
    assert float(reply["built"]["settings"]["learning_rate"]) > 0


def test_an_update_that_loss_scaling_skips_is_reported(worker):
    # One label a batch makes the first gradient about 65,536, which fp16 cannot hold.
    reply = worker.measure(precision="fp16-mixed", batch=1, seq=2, steps=10)
    updates = [step["updated"] for step in reply.all("step")]
    assert not updates[0] and any(updates)


def test_a_loss_that_is_not_finite_is_null(worker, shapes):
    broken = shapes["tiny-llama"] | {"rms_norm_eps": -1.0}
    assert worker.measure(broken).losses == [None, None]


def test_counts_and_flops_follow_from_the_shape(each_worker):
    attention = 2 * 4 * (32 + 32) * 16 * 16
    full = each_worker.measure(steps=0)["built"]
    assert (full["parameter_count"], full["trainable_parameter_count"]) == (PARAMETERS,) * 2
    assert full["flops"] == {"trained": MATRICES * 16, "frozen": 0, "attention": attention}
    lora = each_worker.measure(method="lora", steps=0)["built"]
    assert lora["trainable_parameter_count"] == ADAPTERS
    assert (lora["flops"]["trained"], lora["flops"]["frozen"]) == (ADAPTERS * 16, MATRICES * 16)
    assert lora["settings"]["lora_targets"] == "q_proj,v_proj"


def test_only_active_experts_count(each_worker):
    layer = 2 * 128 * 128 + 2 * 128 * 64 + 4 * 128 + 2 * 3 * 128 * 256
    flops = each_worker.measure("tiny-mixtral", steps=0)["built"]["flops"]
    assert flops["trained"] == (2 * layer + 2000 * 128) * 16


@pytest.mark.parametrize("method", ["full", "lora"])
def test_a_vision_tower_that_text_never_enters_does_not_count(worker, shapes, method):
    text = shapes["tiny-llama"] | {
        "model_type": "gemma3_text",
        "architectures": None,
        "head_dim": 32,
    }
    vision = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 2, "image_size": 32, "patch_size": 2}
    both = {"model_type": "gemma3", "text_config": text, "vision_config": vision}
    both["tie_word_embeddings"] = False
    alone, with_tower = (
        worker.measure(model, task="causal-lm", method=method, steps=0)["built"]
        for model in (text, both)
    )
    assert with_tower["parameter_count"] > alone["parameter_count"]
    assert with_tower["flops"] == alone["flops"]
    assert alone["flops"]["trained" if method == "full" else "frozen"] == MATRICES * 16


def test_a_convolutional_network_trains_and_has_no_flops_count(worker):
    config = {"model_type": "resnet", "depths": [1], "hidden_sizes": [16], "embedding_size": 8}
    reply = worker.measure(config, seq=None)
    assert None not in reply.losses
    assert reply["built"]["flops"] is None


def test_the_peak_of_a_tiny_batch_is_weights_gradients_and_two_moments(worker):
    memory = worker.measure(batch=1, seq=2)["memory"]
    assert memory["peak_bytes"] == [pytest.approx(4 * 4 * PARAMETERS, rel=0.01)]
    assert memory["peak_device_bytes"][0] > memory["peak_bytes"][0]


def test_checkpointing_lowers_the_peak(worker, shapes):
    def peak(**options):
        deep = shapes["tiny-llama"] | {"num_hidden_layers": 6, "vocab_size": 100}
        return worker.measure(deep, seq=128, method="lora", **options).peak

    assert peak(checkpointing=True) < 0.6 * peak()


def test_qlora_keeps_the_parameter_count_in_less_memory(worker):
    lora, qlora = worker.measure(method="lora", seq=2), worker.measure(method="qlora", seq=2)
    assert None not in qlora.losses
    assert qlora["built"]["parameter_count"] == PARAMETERS + ADAPTERS
    assert qlora.peak < lora.peak


def test_a_real_allocation_failure_is_out_of_memory(worker):
    limit = {"memory_limit": 3 << 30}
    assert worker.measure(extra=limit)["done"]
    error = worker.measure(batch=8192, seq=2048, extra=limit)["error"]
    assert error["kind"] == "out-of-memory"
    assert "allocate" in error["message"]


def test_a_limit_below_pytorch_itself_says_so(worker):
    error = worker.measure(extra={"memory_limit": 1 << 20})["error"]
    assert error["kind"] == "out-of-memory"
    assert "PyTorch alone" in error["message"]


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"model": "tiny-gpt2", "seq": 1025}, "input", "--seq 1024"),
        ({"task": "masked-lm"}, "input", "causal-lm"),
        ({"method": "lora", "lora_targets": ["nothing"]}, "input", "q_proj"),
        ({"method": "lora", "lora_targets": ["q_proj", "vproj"]}, "input", "v_proj"),
        ({"precision": "tf32"}, "unsupported", "fp32"),
        ({"attention": "psychic"}, "unsupported", "--attention"),
    ],
    ids=str,
)
def test_a_trial_that_cannot_run_names_the_cure(each_worker, options, kind, words):
    error = each_worker.measure(**options)["error"]
    assert error["kind"] == kind
    assert words in error["hint"]
    assert "\n" not in error["message"]
