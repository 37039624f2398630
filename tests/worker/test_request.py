import pytest
from trainmark.worker.protocol.errors import WorkerError
from trainmark.worker.protocol.request import Trial


def test_null_for_a_known_axis_means_its_default():
    assert Trial.parse({"batch": None, "lora_rank": None}) == Trial(batch=1, lora_rank=8)


@pytest.mark.torch
@pytest.mark.parametrize(("op", "value"), [("measure", 3), ("trace", None)])
def test_an_unknown_axis_is_refused_by_name(worker, op, value):
    error = worker.measure(colour=value, extra={"op": op})["error"]
    assert error["kind"] == "failed"
    assert error["message"] == 'the worker does not know the axis "colour"'


@pytest.mark.parametrize(
    ("trial", "kind", "words"),
    [
        ({"layout": {"ring": 0}}, "failed", 'does not know the layout key "ring"'),
        ({"devices": 2}, "unsupported", "the layout none does not run on 2 devices"),
        ({"devices": 2, "layout": {"shard": 2, "tensor": 2}}, "unsupported", "on 2 devices"),
    ],
)
def test_a_layout_that_the_worker_cannot_follow_is_refused(trial, kind, words):
    with pytest.raises(WorkerError, match=words) as caught:
        Trial.parse(trial)
    assert caught.value.kind == kind


@pytest.mark.torch
@pytest.mark.parametrize(("name", "layout"), [("ddp", {}), ("none", {"replicate": 1})])
def test_the_degrees_decide_and_the_name_does_not(worker, name, layout):
    settings = worker.measure(parallel=name, layout=layout, steps=0)["built"]["settings"]
    assert ("backend" in settings) == bool(layout)
