"""Builds a trial, then times its steps for as long as the agent wants more."""

import math
import time
from dataclasses import asdict

import torch

from ..machine.allocator import cache_flushes
from ..machine.device import synchronise
from ..machine.emulator import supported_calls_only
from ..models.load import load_blueprint
from ..protocol.channel import Channel, Message
from ..protocol.request import TrialRequest
from .build import Workload, build_workload
from .inference import InferenceStep
from .memory import find_peak, forget_peak, memory_limit, watching_offloaded
from .step import Step
from .strategy import Strategy


def measure(channel: Channel | None, request: TrialRequest, strategy: Strategy) -> None:
    """Runs on every rank. Only rank 0 has the channel."""
    blueprint = load_blueprint(request.model)
    flushing_steps = 0
    with supported_calls_only(), memory_limit(strategy.device, request.memory_limit):
        workload = build_workload(blueprint, request.trial, strategy)
        step = workload.step
        forget_peak(strategy.device)
        answer = strategy.ask(channel, "built", _built(workload, strategy))
        while answer["op"] == "step":
            if request.rivals:
                step.trial = request.rivals[answer["rival"]]
            flushes = cache_flushes(strategy.device)
            with strategy.together():
                timed = _timed(step, strategy)
            flushing_steps += cache_flushes(strategy.device) > flushes
            answer = strategy.ask(channel, "step", timed)
    if answer["op"] == "leave":
        return
    peaks = strategy.gather(find_peak(strategy, lambda: step.run(step.make_inputs())))
    fields: Message = {
        "peak_bytes": [each.tensor_bytes for each in peaks],
        "peak_device_bytes": [each.device_bytes for each in peaks],
        "peak_limited_bytes": [each.limited_bytes for each in peaks],
    }
    if strategy.device.type == "cuda":
        fields["flushing_steps"] = strategy.gather(flushing_steps)
        if request.trial.offload != "off":
            with watching_offloaded(step) as offloaded:
                step.run(step.make_inputs())
            fields["offloaded_bytes"] = strategy.gather(max(offloaded, default=None))
    if answer.get("record"):
        fields["work"] = step.record(step.make_inputs())
    if len(peaks) > 1:
        fields["solo_seconds"] = strategy.gather(strategy.solo_seconds())
    if channel:
        channel.send("memory", **fields)


def _built(workload: Workload, strategy: Strategy) -> Message:
    step = workload.step
    trial = step.trial
    generates = isinstance(step, InferenceStep) and step.generates
    return {
        "parameter_count": workload.parameter_count,
        "trainable_parameter_count": workload.trainable_parameter_count,
        "replicas": strategy.replicas,
        "tokens_per_sample": trial.seq if step.blueprint.describe().has_tokens else None,
        "decode_tokens_per_sample": trial.new_tokens - 1 if generates else None,
        "flops": asdict(workload.flops) if workload.flops and not generates else None,
        "gpu_name": torch.cuda.get_device_name() if strategy.device.type == "cuda" else None,
        "export_seconds": strategy.export_seconds,
        "settings": workload.notes.settings,
        "warnings": [asdict(each) for each in workload.notes.warnings],
    }


def _timed(step: Step, strategy: Strategy) -> Message:
    inputs = step.make_inputs()
    synchronise(strategy.device)
    strategy.barrier()

    start = time.perf_counter()
    losses = step.run(inputs)
    synchronise(strategy.device)
    seconds = time.perf_counter() - start

    ranks = strategy.gather((seconds, list(map(float, losses))))
    event = {"seconds": [rank_seconds for rank_seconds, _ in ranks], **step.facts(start)}
    if all_losses := [loss for _, rank_losses in ranks for loss in rank_losses]:
        mean = sum(all_losses) / len(all_losses)
        event["loss"] = mean if math.isfinite(mean) else None
    return event
