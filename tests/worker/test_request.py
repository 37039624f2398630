import pytest
from trainmark.worker.protocol.request import Trial


def test_null_for_a_known_axis_means_its_default():
    assert Trial.parse({"batch": None, "lora_rank": None}) == Trial(batch=1, lora_rank=8)


@pytest.mark.torch
@pytest.mark.parametrize(("op", "value"), [("measure", 3), ("trace", None)])
def test_an_unknown_axis_is_refused_by_name(worker, op, value):
    error = worker.measure(colour=value, extra={"op": op})["error"]
    assert error["kind"] == "failed"
    assert error["message"] == 'the worker does not know the axis "colour"'
