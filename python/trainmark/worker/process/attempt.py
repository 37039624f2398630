"""Serves one request, and turns whatever goes wrong into an `error` event."""

import importlib

from ..protocol.channel import Channel, ChannelClosedError
from ..protocol.errors import WorkerError
from ..protocol.request import check_protocol
from .libraries import import_stack
from .preload import OPERATIONS, preload


def run_attempt(channel: Channel) -> int:
    """Returns the exit status."""
    try:
        message = channel.receive()
        check_protocol(message)
        operation = message.get("op")
        if operation not in OPERATIONS:
            raise WorkerError("failed", f"the worker has no operation {operation!r}")
        import_stack()
        preload(message)
        importlib.import_module(OPERATIONS[operation], __package__).run(channel, message)
        channel.send("done")
    except ChannelClosedError:
        return 1
    except Exception as error:
        channel.report(error)
        return 1
    return 0
