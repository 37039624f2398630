"""Whole models: each is the class that its config names, and each of its parts gets an input."""

import pytest

pytestmark = pytest.mark.torch

TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TEXT = TOWER | {"vocab_size": 300, "num_key_value_heads": 2}
SIGHT = TOWER | {"image_size": 32, "patch_size": 8}
MODELS = {
    "WhisperForConditionalGeneration": {
        "model_type": "whisper",
        "d_model": 32,
        **{
            f"{side}_{key}": 2
            for side in ("encoder", "decoder")
            for key in ("layers", "attention_heads")
        },
        "encoder_ffn_dim": 64,
        "decoder_ffn_dim": 64,
        "max_source_positions": 100,
        "vocab_size": 300,
        "pad_token_id": 0,
        "decoder_start_token_id": 1,
    },
    "Wav2Vec2ForCTC": TOWER
    | {"model_type": "wav2vec2", "conv_dim": [16] * 7, "layerdrop": 0.0, "mask_time_prob": 0.0},
    "CLIPModel": {"model_type": "clip", "text_config": TEXT, "vision_config": SIGHT},
    "LlavaForConditionalGeneration": {
        "model_type": "llava",
        "text_config": TEXT | {"model_type": "llama"},
        "vision_config": SIGHT | {"model_type": "clip_vision_model"},
        "image_token_index": 299,
        "vision_feature_layer": -1,
    },
    "Qwen3VLForConditionalGeneration": {
        "model_type": "qwen3_vl",
        "text_config": TEXT
        | {"head_dim": 16, "rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2]}},
        "vision_config": {
            "depth": 1,
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 2,
            "out_hidden_size": 32,
            "deepstack_visual_indexes": [0],
        },
        "image_token_id": 299,
        "vision_start_token_id": 298,
    },
    "SegformerForSemanticSegmentation": {
        "model_type": "segformer",
        "depths": [1] * 4,
        "hidden_sizes": [8, 16, 20, 32],
        "decoder_hidden_size": 16,
    },
    "YolosForObjectDetection": SIGHT | {"model_type": "yolos", "image_size": [64, 64]},
    "Gemma4ForCausalLM": TEXT
    | {
        "model_type": "gemma4_text",
        "num_hidden_layers": 2,
        "layer_types": ["sliding_attention", "full_attention"],
        "head_dim": 16,
        "global_head_dim": 32,
        "num_global_key_value_heads": 1,
        "attention_k_eq_v": True,
        "hidden_size_per_layer_input": 0,
    },
}
WHISPER, WAV2VEC2, CLIP, LLAVA, QWEN, SEGFORMER, YOLOS, GEMMA = MODELS
SIZES = {
    WAV2VEC2: {"audio_seconds": 2},
    QWEN: {"image_size": 128},
    SEGFORMER: {"image_size": 128},
}


def config_of(name):
    return MODELS[name] | {"architectures": [name]}


@pytest.fixture(scope="module")
def vision_worker(start_worker):
    with start_worker(overlay="vision") as parent:
        yield parent


def own_count(name):
    import transformers

    model_class = getattr(transformers, name)
    model = model_class(model_class.config_class.from_dict(config_of(name)))
    return sum(each.numel() for each in model.parameters())


def step_once(name):
    """Our count, transformers' own, and the share of the weights that get no gradient."""
    import torch
    from trainmark_worker.models.blueprint import Notes
    from trainmark_worker.models.load import load_blueprint
    from trainmark_worker.protocol.request import ModelSpec, Trial

    blueprint = load_blueprint(ModelSpec("small", config_of(name)))
    trial, said = Trial(batch=2, seq=32, **SIZES.get(name, {})), Notes()
    model = blueprint.create(trial, torch.float32, said)
    blueprint.loss(
        model, blueprint.make_batch(trial, torch.float32, torch.device("cpu"))
    ).backward()
    trained = [each for each in model.parameters() if each.requires_grad]
    idle = sum(each.numel() for each in trained if each.grad is None)
    assert not said.warnings
    return model.num_parameters(), own_count(name), idle / model.num_parameters()


@pytest.mark.parametrize("name", [WHISPER, WAV2VEC2, CLIP, LLAVA, QWEN, SEGFORMER])
def test_the_named_class_is_built_and_all_of_it_gets_a_gradient(each_worker, name):
    ours, theirs, idle = each_worker.call(step_once, name)
    assert ours == theirs
    assert idle < 0.002  # LLaVA skips its tower's last norm.


@pytest.mark.parametrize("name", [WHISPER, WAV2VEC2, QWEN, YOLOS, GEMMA])
def test_a_trace_has_the_peak_of_a_real_step(vision_worker, name):
    options = {"batch": 4, "seq": 64, **SIZES.get(name, {})}
    measured = vision_worker.measure(config_of(name), steps=1, **options)
    assert measured["built"]["flops"] is None
    traced = vision_worker.trace(config_of(name), **options)
    assert traced.traced_peak == pytest.approx(measured.peak, rel=0.05)


def test_a_detector_trains_with_16_bit_weights(vision_worker):
    assert vision_worker.measure(config_of(YOLOS), steps=1, precision="bf16")["step"]["loss"] > 0


def test_timm_builds_an_architecture_by_its_name(vision_worker):
    config = {"architecture": "resnet18"}
    assert vision_worker.describe(config)["model"]["image_size"] == 224
    built = vision_worker.measure(config, steps=0, image_size=32)["built"]
    assert built["parameter_count"] == 11_689_512  # As torchvision lists it.


def test_timm_is_named_where_it_is_missing(worker):
    assert "package timm" in worker.describe({"architecture": "resnet18"})["error"]["message"]


def test_the_tokens_of_an_image_are_counted_and_must_leave_room_for_text(worker):
    assert worker.describe(config_of(QWEN))["model"]["media_tokens"] == (448 // 32) ** 2
    assert "take 196 tokens" in worker.measure(config_of(QWEN), seq=128)["error"]["message"]
    assert worker.measure(config_of(QWEN), image_size=100)["error"]["hint"] == "use --image-size 96"


def test_whisper_pads_a_short_clip_and_refuses_a_long_one(worker):
    assert worker.describe(config_of(WHISPER))["model"]["audio_seconds"] == 2
    short = worker.measure(config_of(WHISPER), steps=0, audio_seconds=1)
    assert "padded" in short.warnings()["model-differs"]
    error = worker.measure(config_of(WHISPER), audio_seconds=3)["error"]
    assert (error["kind"], error["hint"]) == ("unsupported", "use --audio-seconds 2")


@pytest.mark.parametrize(
    ("config", "task", "words"),
    [
        (config_of(WHISPER), "causal-lm", "builds WhisperForCausalLM"),
        (config_of(CLIP), "image-classification", "builds CLIPForImageClassification"),
        (
            config_of(LLAVA) | {"image_token_index": 299, "vision_feature_layer": 9},
            None,
            "no input",
        ),
        (SIGHT | {"model_type": "vit", "architectures": ["ViTModel"]}, None, "that of ViTModel"),
        (SIGHT | {"model_type": "clip_vision_model"}, None, "in place of a real loss"),
    ],
    ids=range(5),
)
def test_a_warning_says_when_the_model_built_is_not_the_one_named(worker, config, task, words):
    assert words in worker.measure(config, steps=0, task=task).warnings()["model-differs"]


@pytest.mark.parametrize("name", [WHISPER, LLAVA, QWEN])
def test_text_is_generated_from_an_image_or_a_clip(each_worker, name):
    options = {"mode": "infer", "new_tokens": 3, "seq": 32, **SIZES.get(name, {})}
    assert each_worker.measure(config_of(name), steps=1, **options)["step"]["first_token_seconds"]


def test_only_a_rotary_model_runs_beyond_its_context(each_worker, shapes):
    llama = shapes["tiny-llama"] | {"max_position_embeddings": 8}
    assert "beyond the 8" in each_worker.measure(llama, steps=1).warnings()["beyond-context"]
    gpt2 = shapes["tiny-gpt2"] | {"n_positions": 8}
    assert each_worker.measure(gpt2)["error"]["hint"] == "use --seq 8 or less"


def test_a_hybrid_has_no_count_of_flops(worker):
    config = TEXT | {"model_type": "jamba", "num_hidden_layers": 2, "num_experts": 1}
    config |= {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False}
    assert worker.measure(config, steps=0, seq=4)["built"]["flops"] is None


def with_set(config, changes, path):
    """The config's value at a dotted path after `--set` has changed it, or else the refusal."""
    from trainmark_worker.models.load import load_blueprint
    from trainmark_worker.protocol.errors import WorkerError
    from trainmark_worker.protocol.request import ModelSpec

    options = {f"set.{key}": text for key, text in changes.items()}
    try:
        value = load_blueprint(ModelSpec("small", config, options=options)).config.to_dict()
    except WorkerError as error:
        return f"{error.message}; {error.hint}"
    for name in path.split("."):
        value = value[name]
    return value


SLIDING, FULL = "sliding_attention", "full_attention"
PATTERNED = {"model_type": "gemma2", "num_hidden_layers": 4, "layer_types": [SLIDING, FULL] * 2}
SPARSE = {"model_type": "qwen3_moe", "num_hidden_layers": 8, "mlp_only_layers": [0, 7]}


@pytest.mark.parametrize(
    ("config", "changes", "path", "expected"),
    [
        ({"model_type": "gpt2", "n_layer": 12}, {"num_hidden_layers": "4"}, "n_layer", 4),
        (
            {"model_type": "t5", "num_decoder_layers": 6},
            {"num_hidden_layers": "2"},
            "num_decoder_layers",
            2,
        ),
        (PATTERNED, {"num_hidden_layers": "3"}, "layer_types", [SLIDING, FULL, SLIDING]),
        (PATTERNED, {"num_hidden_layers": "6"}, "layer_types", [SLIDING, FULL] * 3),
        (SPARSE, {"num_hidden_layers": "4"}, "mlp_only_layers", [0]),
        (MODELS[LLAVA], {"num_hidden_layers": "3"}, "text_config.num_hidden_layers", 3),
        (MODELS[LLAVA], {"vision_config.hidden_size": "8"}, "vision_config.hidden_size", 8),
        (MODELS[LLAVA], {"patch_size": "4"}, "vision_config.patch_size", 4),
    ],
    ids=range(8),
)
def test_set_finds_its_key_and_keeps_the_layers_consistent(
    each_worker, config, changes, path, expected
):
    assert each_worker.call(with_set, config, changes, path) == expected


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"num_hiden_layers": "4"}, 'did you mean "num_hidden_layers"?'),
        ({"num_hidden_layers": "2,4"}, "must be a whole number"),
        ({"num_hidden_layers": "0"}, "at least 1"),
    ],
    ids=str,
)
def test_set_refuses_what_the_config_cannot_take(worker, changes, words):
    assert words in worker.call(with_set, PATTERNED, changes, "model_type")


def count_of(config):
    from trainmark_worker.models.load import load_blueprint
    from trainmark_worker.protocol.request import ModelSpec

    return load_blueprint(ModelSpec("shape", config)).outline().num_parameters()


@pytest.mark.parametrize(
    ("shape", "billions"),
    [("llama-4-scout", 109), ("qwen3-30b-a3b", 30.5), ("gemma-3-27b", 27.4), ("gpt-oss-20b", 20.9)],
)
def test_a_built_in_shape_has_its_published_size(worker, shapes, shape, billions):
    assert worker.call(count_of, shapes[shape]) / 1e9 == pytest.approx(billions, rel=0.004)
