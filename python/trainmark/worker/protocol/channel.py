"""JSON lines, and the descriptors that come with them, on a Unix stream socket."""

import contextlib
import json
import socket
import traceback
from typing import Any

from .errors import WorkerError, explain

Message = dict[str, Any]

_CHUNK_BYTES = 1 << 16
_MOST_DESCRIPTORS = 8


class ChannelClosedError(Exception):
    """The other end has gone, so nobody is left to report to."""


def error_in(event: Message) -> WorkerError:
    """The error that another process of the worker has reported in an `error` event."""
    return WorkerError(event["kind"], event["message"], event["hint"])


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._socket.setblocking(True)
        self._unread = b""
        self._descriptors: list[int] = []

    @classmethod
    def on_descriptor(cls, descriptor: int) -> "Channel":
        connection = socket.socket(fileno=descriptor)
        # A helper process that kept it open would hide this one's death from the agent.
        connection.set_inheritable(False)
        return cls(connection)

    @classmethod
    def connect(cls, path: str) -> "Channel":
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)
        return cls(connection)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, event: str, **fields: Any) -> None:
        line = json.dumps({"event": event, **fields}, allow_nan=False) + "\n"
        try:
            self._socket.sendall(line.encode())
        except ConnectionError as error:
            raise ChannelClosedError from error

    def report(self, error: Exception) -> None:
        """Prints the traceback, and sends the `error` event if anyone is still listening."""
        # The traceback comes first: the agent may end this process as soon as it has the event.
        traceback.print_exception(error)
        known = explain(error)
        optional = {"signal": known.signal, "model": known.model}
        given = {name: value for name, value in optional.items() if value is not None}
        with contextlib.suppress(ChannelClosedError):
            self.send("error", kind=known.kind, message=known.message, hint=known.hint, **given)

    def has_message(self) -> bool:
        """Whether a whole message has been read already, which `poll` would not show."""
        return b"\n" in self._unread

    def receive(self) -> Message:
        while not self.has_message():
            try:
                data, descriptors, _, _ = socket.recv_fds(
                    self._socket, _CHUNK_BYTES, _MOST_DESCRIPTORS
                )
            except ConnectionError as error:
                raise ChannelClosedError from error
            if not data:
                raise ChannelClosedError
            self._unread += data
            self._descriptors += descriptors
        line, self._unread = self._unread.split(b"\n", 1)
        return json.loads(line)

    def take_descriptors(self) -> list[int]:
        """The descriptors received so far. The caller closes them."""
        taken, self._descriptors = self._descriptors, []
        return taken
