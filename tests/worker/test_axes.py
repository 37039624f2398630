"""Every axis reaches the objects that are built. A new field of `Trial` needs a row in CASES."""

import dataclasses
import json
import socket
import sys
from collections.abc import Callable

import pytest
from trainmark.worker.protocol.request import Trial

ON_GPU = {"extra": {"device": "cuda"}}
LORA = {"method": "lora"}
LISTENER = {"model": {"model_type": "hubert", "num_hidden_layers": 1, "conv_dim": [16] * 7}}
ZERO = {"layout": {"replicate": 1, "zero_stage": 2}}


@dataclasses.dataclass
class Case:
    """`read` gets the built step, and must find `value` in it without looking at its trial."""

    axis: str
    value: object
    read: Callable
    others: dict = dataclasses.field(default_factory=dict)
    worker: str = "worker"


def tokens(step):
    return step.make_inputs()[0]["input_ids"]


def medium(step, name):
    return step.make_inputs()[0][name].shape[-1]


def trained(step):
    names = {weight: name for name, weight in step.model.named_parameters()}
    return {names[each]: each for group in step.optimizer.param_groups for each in group["params"]}


def adapted(step):
    return sorted({name.split(".lora_")[0].split(".")[-1] for name in trained(step)})


def recomputes(step):
    calls = []
    step.model.model.layers[0].self_attn.register_forward_pre_hook(lambda *_: calls.append(1))
    step.run(step.make_inputs())
    return len(calls) == 2


def dropout(step):
    layers = [each for each in step.model.modules() if hasattr(each, "lora_dropout")]
    return layers[0].lora_dropout["default"].p


def whole_logits(step):
    return type(step.model(**step.make_inputs()[0]).logits).__name__ == "Tensor"


def forward_passes(step):
    calls = []
    step.model.register_forward_hook(lambda *_: calls.append(1))
    step.run(step.make_inputs())
    return len(calls)


def norm_at_update(step):
    """Of the whole model's gradients, to three digits."""
    squares = []

    def add_up(*_):
        for weight in trained(step).values():
            whole = getattr(weight.grad, "full_tensor", weight.grad.detach)()
            squares.append(whole.double().square().sum().item())

    step.optimizer.register_step_pre_hook(add_up)
    step.run(step.make_inputs())
    return float(f"{sum(squares) ** 0.5:.3g}")


def mesh(step):
    grid = step.model.model.layers[0].mlp.up_proj.weight.device_mesh
    sizes = zip(grid.mesh_dim_names, grid.shape, strict=True)
    return {name.replace("copy", "replicate"): size for name, size in sizes}


def split(step):
    """The ranks among which the layers, the tokens and the experts are divided."""
    whole = getattr(step.model, "whole", step.model)
    own = [layer for layer in whole.model.layers if list(layer.parameters())]
    experts = [each for name, each in whole.named_parameters() if "experts" in name]
    found = {"pipeline": 2 // len(own), "context": 16 // tokens(step).shape[1]}
    found["expert"] = 4 // len(experts[0]) if experts else 1
    return {name: degree for name, degree in found.items() if degree > 1}


def runtime(step):
    """The library that a step calls, once PyTorch's weights are gone."""
    called = set()
    inputs = step.make_inputs()
    sys.setprofile(lambda frame, *_: called.add(frame.f_globals["__name__"].split(".")[0]))
    step.run(inputs)
    sys.setprofile(None)
    return not list(step.model.parameters()) and "openvino" in called and "openvino"


def offloaded_weights(step):
    policy = step.model._get_fsdp_state()._fsdp_param_group.offload_policy
    return type(policy).__name__ == "CPUOffloadPolicy" and "all"


def offloaded_state(step):
    return step.model.zero_offload_optimizer().device == "cpu" and "optimizer"


def engine(step):
    return {
        "replicate": step.model.dp_world_size,
        "zero_stage": step.model.zero_optimization_stage(),
    }


def allocator(step):
    import torch

    kinds = {segment["is_expandable"] for segment in torch.cuda.memory_snapshot()}
    return kinds == {True} and "expandable"


def label(step):
    """It builds nothing, and appears only in messages."""
    with pytest.raises(Exception, match="sharded weights") as caught:
        trial = dataclasses.replace(step.trial, optimizer="adafactor")
        step.placement.make_optimizer(step.model, trial, None)
    return str(caught.value).removeprefix("adafactor cannot update ").split("'")[0]


CASES = [
    Case("batch", 3, lambda step: tokens(step).shape[0]),
    Case("seq", 7, lambda step: tokens(step).shape[1]),
    Case("image_size", 24, lambda step: medium(step, "pixel_values"), {"model": "tiny-vit"}),
    Case("audio_seconds", 0.5, lambda step: medium(step, "input_values") / 16_000, LISTENER),
    Case("method", "lora", lambda step: all("lora_" in name for name in trained(step)) and "lora"),
    Case("lora_rank", 3, lambda step: min(next(iter(trained(step).values())).shape), LORA),
    Case("lora_targets", ["k_proj", "up_proj"], adapted, LORA),
    Case("lora_dropout", 0.25, dropout, LORA),
    Case("precision", "bf16", lambda step: str(step.model.dtype) == "torch.bfloat16" and "bf16"),
    Case("devices", 2, lambda step: step.model.process_group.size(), {"parallel": "ddp"}),
    Case("parallel", "any name", label, {"layout": {"shard": 1}}),
    Case("layout", {"shard": 2, "tensor": 2}, mesh, {"devices": 4}),
    Case("layout", {"replicate": 2, "shard": 1}, mesh, {"devices": 2}),
    Case("layout", {"replicate": 1, "zero_stage": 2}, engine, worker="deepspeed_worker"),
    Case("layout", {"pipeline": 2}, split, {"devices": 2}),
    Case("layout", {"context": 2}, split, {"devices": 2}),
    Case("layout", {"expert": 2}, split, {"devices": 2, "model": "tiny-mixtral"}),
    Case("offload", "all", offloaded_weights, {"parallel": "fsdp"}),
    Case("offload", "optimizer", offloaded_state, ZERO, "deepspeed_worker"),
    Case("checkpointing", True, recomputes),
    Case("compile", True, lambda step: step.model._compiled_call_impl is not None),
    Case("loss", "chunked", lambda step: whole_logits(step) or "chunked"),
    Case("accumulate", 3, forward_passes),
    Case("optimizer", "sgd", lambda step: type(step.optimizer).__name__.lower()),
    Case("clip", 0.01, norm_at_update),
    Case("clip", 0.02, norm_at_update, {"precision": "fp16-mixed"}),
    Case("clip", 0.03, norm_at_update, {"parallel": "fsdp+tp2", "devices": 4}),
    Case("clip", 0.004, norm_at_update, {"parallel": "tp2", "devices": 2, **LORA}),
    Case("clip", 0.5, lambda step: step.model.gradient_clipping(), ZERO, "deepspeed_worker"),
    Case("allocator", "expandable", allocator, ON_GPU, "emulated_worker"),
    Case("attention", "eager", lambda step: step.model.config._attn_implementation),
    Case("mode", "infer", lambda step: "train" if step.model.training else "infer"),
    Case("new_tokens", 5, forward_passes, {"mode": "infer"}),
    Case("runtime", "openvino", runtime, {"mode": "infer"}, "runtimes_worker"),
]


def read_back(number, request):
    """Runs in an attempt. Serves the request as usual, and stops each rank once it has built."""
    from trainmark_worker.process import launch
    from trainmark_worker.protocol.channel import Channel
    from trainmark_worker.protocol.errors import WorkerError
    from trainmark_worker.training import measure

    build_workload = measure.build_workload

    def build_and_read(*arguments):
        value = CASES[number].read(build_workload(*arguments).step)
        raise WorkerError("input", json.dumps(value), "read back")

    measure.build_workload = build_and_read
    try:
        launch.run(Channel(socket.socket(socket.AF_UNIX)), request)
    except WorkerError as error:
        if error.hint != "read back":
            raise
        return json.loads(error.message)


def test_every_axis_has_a_case_with_a_value_that_is_not_its_default():
    defaults = Trial()
    varied = {case.axis for case in CASES if case.value != getattr(defaults, case.axis)}
    assert varied == {field.name for field in dataclasses.fields(Trial)}


@pytest.mark.torch
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.axis}={case.value}")
def test_an_axis_can_be_read_back_from_what_was_built(request, case, tmp_path):
    worker = request.getfixturevalue(case.worker)
    message = worker.request(**case.others, **{case.axis: case.value})
    message["exports"] = str(tmp_path)
    assert worker.call(read_back, CASES.index(case), message, imports=message) == case.value
