"""Lets batch sizes or runtimes take turns on a CPU, each in a process of its own.

In one process the largest size would grow the heap for all. The others would then be spared the
page faults that they have in training, which can be a fifth of a step.

A rival is stopped outside its turns, as its idle threads would spin. It begins a turn on the core
that the last one left, since cores differ in speed for seconds at a time.
"""

import contextlib
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

import torch

from ..machine.child import Child, fork_child
from ..machine.fork_safety import why_unsafe
from ..machine.linux import current_core, move_to_core
from ..protocol.channel import Channel, ChannelClosedError, Message, error_in
from ..protocol.errors import WorkerError

Measure = Callable[[Channel, Message], None]


class _ChannelOfRival(Channel):
    """Adds its core to each event, and moves to the core that an order names."""

    def send(self, event: str, **fields: Any) -> None:
        super().send(event, core=current_core(), **fields)

    def receive(self) -> Message:
        order = super().receive()
        # With a thread on every core, it would only land on one of its own.
        if torch.get_num_threads() < len(os.sched_getaffinity(0)):
            move_to_core(order["core"])
        return order


def relay_turns(channel: Channel, message: Message, measure: Measure) -> None:
    """Answers a request with `rivals` as one process would."""
    if reason := why_unsafe():
        raise WorkerError("unsupported", f"forking is not safe: {reason}")
    alone = {key: value for key, value in message.items() if key != "rivals"}
    rivals = [
        _fork(measure, alone | {"trial": message["trial"] | rival}) for rival in message["rivals"]
    ]
    for running in rivals:
        event = _next_event(running)
    for waiting in rivals[:-1]:
        os.kill(waiting.pid, signal.SIGSTOP)
    while True:
        core = event.pop("core")
        channel.send(**event)
        answer = channel.receive()
        if answer["op"] != "step":
            return  # The rivals end with this process.
        if rivals[answer["rival"]] is not running:
            os.kill(running.pid, signal.SIGSTOP)
            running = rivals[answer["rival"]]
            os.kill(running.pid, signal.SIGCONT)
        with contextlib.suppress(ChannelClosedError):  # Its next event will tell why.
            running.channel.send("order", op="step", core=core)
        event = _next_event(running)


def _next_event(rival: Child) -> Message:
    """Raises the rival's own error if it has failed, or says how it died."""
    try:
        event = rival.channel.receive()
    except ChannelClosedError:
        raise rival.reap("the process of one rival") from None
    if event["event"] == "error":
        raise error_in(event)
    return event


def _fork(measure: Measure, message: Message) -> Child:
    def serve(connection: socket.socket) -> None:
        channel = _ChannelOfRival(connection)
        try:
            measure(channel, message)
        except ChannelClosedError:
            pass
        except Exception as error:
            channel.report(error)

    return fork_child(serve)
