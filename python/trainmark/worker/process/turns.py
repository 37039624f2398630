"""Lets batch sizes take turns on a CPU, each in a process of its own.

In one process the largest size would grow the heap for all. The others would then be spared the
page faults that they have in training, which can be a fifth of a step.
"""

import os
import socket
import traceback
from collections.abc import Callable

from ..machine.fork_safety import why_unsafe
from ..machine.linux import die_with, flush_output, leave
from ..protocol.channel import Channel, ChannelClosedError, Message
from ..protocol.errors import WorkerError

Measure = Callable[[Channel, Message], None]


def relay_turns(channel: Channel, message: Message, measure: Measure) -> None:
    """Answers a request with `rivals` as one process would."""
    if reason := why_unsafe():
        raise WorkerError("unsupported", f"forking is not safe: {reason}")
    alone = {key: value for key, value in message.items() if key != "rivals"}
    rivals = [
        _fork(measure, alone | {"trial": message["trial"] | rival}) for rival in message["rivals"]
    ]
    try:
        event = [rival.receive() for rival in rivals][-1]
        while True:
            channel.send(**event)
            answer = channel.receive()
            if answer["op"] != "step":
                return  # The rivals end with this process.
            rivals[answer["rival"]].send("order", op="step")
            event = rivals[answer["rival"]].receive()
    except ChannelClosedError as error:
        raise WorkerError("failed", "the process of one size ended") from error


def _fork(measure: Measure, message: Message) -> Channel:
    ours, theirs = socket.socketpair()
    parent = os.getpid()
    flush_output()
    if os.fork():
        theirs.close()
        return Channel(ours)
    try:
        die_with(parent)
        ours.close()
        measure(Channel(theirs), message)
    except ChannelClosedError:
        pass
    except BaseException:
        traceback.print_exc()
    leave(1)
