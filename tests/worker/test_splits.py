"""Hybrid sharding, and pipeline, context and expert parallelism: real gloo ranks against one process."""

import re
import socket
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.torch

ADAPTED = {"method": "lora", "lora_targets": ["q_proj", "v_proj", "o_proj"]}
TIED = {"tie_word_embeddings": True, "num_hidden_layers": 3}
WINDOWED = {"model_type": "mistral", "architectures": None, "sliding_window": 5}
GLOBAL_BATCH = 8


def record_step(request, path):
    """Serves the request for one step. Each rank saves its losses, and its gradients at the update."""
    import torch
    from trainmark_worker.process import launch, rank
    from trainmark_worker.protocol.channel import Channel
    from trainmark_worker.training import measure

    def one_step(_channel, parsed, strategy):
        blueprint = measure.load_blueprint(parsed.model)
        step = measure.build_workload(blueprint, parsed.trial, strategy).step
        gradients = {}

        def keep(optimizer, *_):
            scale = getattr(optimizer, "grad_scale", None) or 1  # A fused update unscales itself.
            for name, weight in step.model.named_parameters(remove_duplicate=False):
                if weight.grad is not None:
                    whole = getattr(weight.grad, "full_tensor", weight.grad.detach)()
                    gradients[re.sub(r"^whole\.|(?<=\d\.)layer\.", "", name)] = whole / scale

        step.optimizer.register_step_pre_hook(keep)
        losses = [float(each) for each in step.run(step.make_inputs())]
        ranks = strategy.gather((strategy.replica, losses, gradients))
        if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:
            torch.save(ranks, path)

    launch.measure = rank.measure = one_step
    launch.run(Channel(socket.socket(socket.AF_UNIX)), request)


def differences(whole_request, split_request):
    """Runs in an attempt. The mean loss's error, and the worst gradient's as a share of its size."""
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
