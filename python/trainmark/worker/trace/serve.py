"""Traces a few batches of a few layers. The agent extrapolates."""

import dataclasses
import functools

from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    UnsupportedOperatorException,
)

from ..models.load import load_blueprint
from ..models.misfits import NEEDS_TWO_SAMPLES
from ..protocol.channel import Channel, Message
from ..protocol.errors import WorkerError, one_line
from ..protocol.notice import Notice
from ..protocol.request import Layout, Trial, TrialRequest
from ..training.strategy import trained_weights
from .depth import short_stacks, shortened
from .fake_strategy import untraceable
from .flash import with_own_flash
from .folding import fold_for
from .stages import Stages
from .subject import Subject
from .target import find_target
from .tracer import LongLoop

_TRACEABLE_ATTENTION = (None, "eager", "sdpa")
_NEEDS_VALUES = (
    DataDependentOutputException,
    DynamicOutputShapeException,
    UnsupportedOperatorException,
)


def run(channel: Channel, message: Message) -> None:
    request = TrialRequest.parse(message)
    if request.trial.runtime != "torch":
        text = f"the memory of {request.trial.runtime} cannot be predicted"
        raise WorkerError("unsupported", text, "use --runtime torch")
    batches = message.get("batches", [request.trial.batch])
    target = find_target(request, message.get("gpu"))
    blueprint = load_blueprint(request.model)
    trial, warnings = _traceable(request.trial)
    if trial.attention != request.trial.attention and blueprint.describe().attention == "eager":
        trial = dataclasses.replace(trial, attention=with_own_flash(request).trial.attention)
    layout = trial.layout

    # On one device, since sharding all layers takes seconds.
    whole = Subject(blueprint, trial, target.kernels, Layout())
    is_whole = message.get("whole") or layout.pipeline  # A stage is no line in the model's depth.
    short = None if is_whole else short_stacks(blueprint, whole.workload.step.model)
    blueprints = [shortened(blueprint, each) for each in short.depths] if short else [blueprint]

    def build() -> list[Subject | Stages]:
        if layout.pipeline:
            return [Stages(blueprint, trial, target.kernels)]
        return [Subject(each, trial, target.kernels, layout) for each in blueprints]

    subjects: list[Subject | Stages] = [whole]
    if batches and (short or layout.is_distributed):
        subjects = build()
    warnings += whole.workload.notes.warnings
    warnings += [
        each for each in subjects[0].workload.notes.warnings if each.code == "layout-differs"
    ]
    channel.send(
        "subject",
        layers=whole.layers,
        lead_layers=short.lead if short else None,
        parameter_count=whole.workload.parameter_count,
        trainable_parameter_count=whole.workload.trainable_parameter_count,
        architecture=whole.workload.notes.settings.get("architecture"),
        inputs=whole.workload.notes.settings.get("inputs"),
        capacity_bytes=target.capacity_bytes,
        process_bytes=target.process_bytes,
        gpu_name=target.gpu_name,
        gradient_bytes=sum(each.nbytes for each in trained_weights(whole.workload.step.model)),
        warnings=[dataclasses.asdict(each) for each in warnings],
    )
    if not batches:
        return

    def trace_all(subjects: list[Subject | Stages], fold: int = 1) -> list[Message]:
        traces = []
        for subject in subjects:
            if layout.is_distributed:  # A layout's first step is unlike the rest.
                subject.trace(batches[0], fold)
            traces += [subject.trace(each, fold) | {"layers": subject.layers} for each in batches]
        return traces

    facts = blueprint.describe()
    # A context that holds an image or a clip cannot be cut into parts.
    if not (trial.new_tokens or facts.has_images or facts.audio_seconds):
        subjects[0].refuse_long_loops()
    fold = 1
    try:
        try:
            with target.kernels.installed():
                traces = trace_all(subjects)
        except LongLoop:
            subjects = build()
            with target.kernels.installed():
                fold = fold_for(trial.seq, functools.partial(subjects[0].trace, batches[0]))
                traces = trace_all(subjects, fold)
        except ValueError as error:
            if NEEDS_TWO_SAMPLES not in str(error) or batches[0] != 1 or len(batches) == 1:
                raise
            del batches[0]  # The larger ones give the line.
            subjects = build()
            with target.kernels.installed():
                traces = trace_all(subjects)
    except _NEEDS_VALUES as error:
        raise untraceable(f"it needs the values of its tensors ({one_line(error)})") from error
    for trace in traces:
        channel.send("trace", fold=fold, **trace)


def _traceable(trial: Trial) -> tuple[Trial, list[Notice]]:
    """The nearest trial that runs on fake tensors, and how that changes the answer."""
    warnings = []
    if trial.compile:
        text = "memory is predicted without compiling, which usually needs less"
        warnings.append(Notice("predicted-without-compile", text))
        trial = dataclasses.replace(trial, compile=False)
    if trial.wants_flash_attention:
        trial = dataclasses.replace(trial, attention="sdpa")
    if trial.attention not in _TRACEABLE_ATTENTION:
        raise untraceable(f"the memory of {trial.attention} is not known")
    return trial, warnings
