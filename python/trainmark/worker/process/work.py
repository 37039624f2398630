"""What the ranks of a request do, once they have joined."""

from collections.abc import Callable

from ..calibration.serve import calibrate
from ..protocol.channel import Channel
from ..protocol.request import TrialRequest
from ..training.measure import measure
from ..training.strategy import Strategy

WORK: dict[str, Callable[[Channel | None, TrialRequest, Strategy], None]] = {
    "measure": measure,
    "calibrate": calibrate,
}
