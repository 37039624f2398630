"""What the program asks of a script on the emulator."""

import json
import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    steps: int | None  # None: until the allocator has settled.
    read_ahead: float  # Seconds.
    devices: int


def read_request(folder: str) -> Request | None:
    """None for a script that is not emulated."""
    path = os.path.join(folder, "emulation")
    if not os.path.exists(path):
        return None
    with open(path) as file:
        return Request(**json.load(file))
