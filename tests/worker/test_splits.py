"""Hybrid sharding, pipelines, context and expert parallelism, and offloading, on real ranks."""

import re
import socket
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.torch

ADAPTED = {"method": "lora", "lora_targets": ["q_proj", "v_proj", "o_proj"]}
TIED = {"tie_word_embeddings": True, "num_hidden_layers": 3}
WINDOWED = {"model_type": "mistral", "architectures": None, "sliding_window": 5}
ALL_ADAPTED = {"method": "lora", "lora_targets": ["all-linear"]}
ROBERTA = {"model_type": "roberta", "architectures": ["RobertaForCausalLM"]}
GLOBAL_BATCH = 8


def record_step(request, path):
    """Serves the request for one step, and saves each rank's losses and gradients."""
    import torch
    from trainmark_worker.process import launch
    from trainmark_worker.process.work import WORK
    from trainmark_worker.protocol.channel import Channel
    from trainmark_worker.training import measure

    def one_step(_channel, parsed, strategy):
        blueprint = measure.load_blueprint(parsed.model)
        step = measure.build_workload(blueprint, parsed.trial, strategy).step
        gradients = {}

        def keep(*_):
            for name, weight in step.model.named_parameters(remove_duplicate=False):
                if weight.grad is not None:
                    whole = getattr(weight.grad, "full_tensor", weight.grad.detach)()
                    gradients[re.sub(r"^whole\.|(?<=\d\.)layer\.", "", name)] = whole.clone()

        step.optimizer.register_step_pre_hook(keep)
        losses = [float(each) for each in step.run(step.make_inputs())]
        ranks = strategy.gather((strategy.replica, losses, gradients))
        if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:
            torch.save(ranks, path)

    WORK["measure"] = one_step
    launch.run(Channel(socket.socket(socket.AF_UNIX)), request)


def differences(whole_request, split_request):
    """Runs in an attempt. The loss's error, and the worst gradient's as a share of its size."""
    import torch

    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "split"), Path(folder, "whole")
        record_step(split_request, paths[0])
        record_step(whole_request, paths[1])
        ranks, [(_, losses, expected)] = map(torch.load, paths)
    assert {name for *_, gradients in ranks for name in gradients} == set(expected)
    groups = split_request["trial"]["layout"]["expert"]
    worst = 0.0
    for replica, _, gradients in ranks:
        for name, gradient in gradients.items():
            wanted = expected[name]
            size = wanted.abs().max().item() or 1.0
            if groups and ".experts." in name:
                wanted = wanted.chunk(groups)[replica % groups]
            worst = max(worst, (gradient - wanted).abs().max().item() / size)
    seen = [loss for _, rank_losses, _ in ranks for loss in rank_losses]
    return abs(sum(seen) / len(seen) - losses[0]), worst


def against_one_process(worker, model, parallel, devices, replicas, accumulate=2, **options):
    batch = GLOBAL_BATCH // replicas // accumulate
    split = worker.request(
        model, parallel=parallel, devices=devices, batch=batch, accumulate=accumulate, **options
    )
    whole = worker.request(model, batch=GLOBAL_BATCH, **(options | {"offload": "off"}))
    return worker.call(differences, whole, split, imports=split)


@pytest.mark.parametrize(
    ("shape", "changes", "parallel", "devices", "replicas", "options"),
    [
        ("tiny-llama", {}, "hsdp2", 4, 4, {"clip": 0.1}),
        ("tiny-llama", {}, "pp2", 2, 1, {"accumulate": 1, **ADAPTED}),
        ("tiny-llama", TIED, "pp3", 3, 1, {"accumulate": 4, "clip": 0.1, "checkpointing": True}),
        (
            "tiny-gpt2",
            dict.fromkeys(("embd_pdrop", "attn_pdrop", "resid_pdrop"), 0.0),
            "pp2",
            2,
            1,
            {},
        ),
        ("tiny-llama", TIED, "fsdp+pp2", 4, 2, {"clip": 0.1}),
        ("tiny-llama", {}, "ddp+pp2", 4, 2, {"checkpointing": True, **ADAPTED}),
        ("tiny-llama", TIED, "pp2+tp2", 4, 1, {"clip": 0.1}),
        ("tiny-llama", {}, "cp2", 2, 1, {"checkpointing": True, **ADAPTED}),
        ("tiny-llama", WINDOWED | {"num_key_value_heads": 2}, "fsdp+cp2", 4, 2, {"clip": 0.1}),
        ("tiny-llama", {}, "cp2+tp2", 4, 1, {}),
        ("tiny-llama", {}, "pp2+cp2", 4, 1, {}),
        ("tiny-mixtral", {}, "ep2", 2, 2, {"clip": 0.1, "checkpointing": True}),
        ("tiny-mixtral", {}, "fsdp+ep2", 2, 2, ADAPTED),
        ("tiny-mixtral", {"num_local_experts": 2}, "fsdp+ep2", 4, 4, {"clip": 0.1}),
        ("tiny-mixtral", {}, "cp2+ep2", 4, 2, {}),
        ("tiny-mixtral", {}, "pp2+ep2", 4, 2, {"clip": 0.1}),
        ("tiny-mixtral", {}, "ep2+tp2", 4, 2, {"clip": 0.1}),
        ("tiny-llama", {}, "fsdp", 2, 2, {"offload": "all", "clip": 0.1}),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else str(value),
)
def test_a_layout_has_the_loss_and_the_gradients_of_one_process(
    worker, shapes, shape, changes, parallel, devices, replicas, options
):
    model = shapes[shape] | changes
    loss, gradient = against_one_process(worker, model, parallel, devices, replicas, **options)
    assert loss < 5e-6
    assert gradient < 1e-5


def test_each_stage_skips_an_overflowing_update_as_one_process_does(worker):
    options = {"precision": "fp16-mixed", "batch": 1, "seq": 2, "accumulate": 2, "steps": 3}
    split, whole = worker.measure(devices=2, parallel="pp2", **options), worker.measure(**options)
    assert [step["updated"] for step in split.all("step")] == [False, True, True]
    assert split.losses == pytest.approx(whole.losses, abs=1e-5)
    assert (split["built"]["replicas"], split["built"]["settings"]["schedule"]) == (1, "1F1B")
    [bubble] = [each for each in split["built"]["warnings"] if each["code"] == "layout-differs"]
    assert "waits for 33% of a step" in bubble["text"]


@pytest.mark.parametrize("parallel", ["pp2", "cp2"])
def test_transformers_4_is_split_alike(worker4, shapes, parallel):
    """Its Gemma has layers of two kinds, which return tuples."""
    kinds = {"layer_types": ["sliding_attention", "full_attention"], "head_dim": 32}
    model = shapes["tiny-llama"] | WINDOWED | kinds | {"model_type": "gemma3_text"}
    split = worker4.measure(model, devices=2, parallel=parallel)
    assert split.losses == pytest.approx(worker4.measure(model).losses, abs=5e-6)


@pytest.mark.parametrize(
    ("shape", "changes", "options", "words"),
    [
        ("tiny-t5", {}, {"parallel": "pp2"}, "not one stack of layers"),
        ("tiny-llama", {}, {"parallel": "ep2"}, "no experts"),
        ("tiny-llama", {}, {"parallel": "cp2", "seq": 15}, "a context of 15"),
        ("tiny-bert", ROBERTA, {"parallel": "cp2"}, "a part of a sequence"),
        ("tiny-mixtral", {}, {"parallel": "ep2", **ALL_ADAPTED}, "has LoRA adapters"),
        ("tiny-llama", {}, {"parallel": "ddp", "offload": "all"}, "cannot offload"),
    ],
)
def test_what_cannot_be_split_rightly_is_unsupported(
    worker, shapes, shape, changes, options, words
):
    error = worker.measure(shapes[shape] | changes, devices=2, **options)["error"]
    assert (error["kind"], words in error["message"]) == ("unsupported", True)


@pytest.mark.parametrize(
    ("changes", "options", "fullest"),
    [({}, {}, 1), ({"vocab_size": 50}, {"accumulate": 4, **ADAPTED}, 0)],
    ids=["the last, with the logits", "the first, with more micro-batches"],
)
def test_the_trace_of_a_pipeline_is_that_of_its_fullest_stage(
    worker, shapes, changes, options, fullest
):
    model = shapes["tiny-llama"] | changes
    options = {"devices": 2, "parallel": "pp2", "seq": 128, **options}
    real = worker.measure(model, steps=1, **options)["memory"]["peak_bytes"]
    assert real[fullest] > 1.2 * real[1 - fullest]
    traced = worker.trace(model, **options)
    assert traced.traced_peak == pytest.approx(real[fullest], rel=0.01)


@pytest.mark.parametrize(("stage", "offload"), [("zero2", "optimizer"), ("zero3", "all")])
def test_deepspeed_offloads_and_trains_as_one_process_does(
    deepspeed_worker, reference, stage, offload
):
    options = {"batch": 1, "accumulate": 2, "devices": 2, "steps": 3}
    reply = deepspeed_worker.measure(parallel=stage, offload=offload, **options)
    assert reply.losses == pytest.approx(reference(batch=4, steps=3).losses, abs=5e-6)


def emulate_and_find_resident_bytes(request):
    """Runs in an attempt."""
    from trainmark_worker.machine.linux import status_bytes
    from trainmark_worker.trace import emulate

    verdict = {}
    emulate.run(SimpleNamespace(send=lambda _, **fields: verdict.update(fields)), request)
    return verdict, status_bytes("VmHWM")


def test_an_offloaded_model_is_emulated_without_filling_the_host(emulated_worker, shapes):
    worker, model = emulated_worker, shapes["llama-2-7b"] | {"num_hidden_layers": 4}
    options = {"parallel": "fsdp", "offload": "all", "precision": "bf16", "accumulate": 2}
    on_gpu = {"device": "cuda", "gpu": {"bf16": True}, "whole": True}
    traced = worker.trace(model, on_gpu, **options)
    request = worker.request(model, extra=on_gpu | {"op": "emulate"}, **options)
    verdict, resident = worker.call(emulate_and_find_resident_bytes, request, imports=request)
    state = 4 * 2 * traced["subject"]["parameter_count"]  # Weights, gradients and two moments.
    assert verdict["offloaded"] == pytest.approx(state, rel=0.01)
    assert traced["trace"]["offloaded"] == pytest.approx(state, rel=0.05)
    assert traced.traced_peak == pytest.approx(verdict["allocated"], rel=0.05)
    assert max(verdict["allocated"], resident) < state / 2
