"""Imports what a request needs, ahead of it, so that forked attempts import nothing."""

import contextlib
import importlib

from ..protocol.channel import Message
from ..protocol.request import Trial
from .libraries import import_libraries, long_lived

# Each module has `run(channel, message)`.
OPERATIONS = {
    "describe": "..models.describe",
    "measure": ".launch",
    "calibrate": ".launch",
    "trace": "..trace",
    "emulate": "..trace.emulate",
}


def preload(message: Message) -> None:
    """Best effort: the attempt meets any failure again, and reports it properly."""
    with long_lived(), contextlib.suppress(Exception):
        importlib.import_module(OPERATIONS[message["op"]], __package__)
        if message["op"] == "measure" and Trial.parse(message["trial"]).layout.is_distributed:
            importlib.import_module(".supervisor", __package__)
    import_libraries(message)
