"""The files through which a process reports and gets its orders.

Files need no network between nodes, and a reader that is slow or gone never holds the script up.
"""

import contextlib
import json
import os
import sys
import traceback
from dataclasses import dataclass
from time import perf_counter
from typing import Any

_PERIOD = 0.1  # Seconds between two visits to the disk, at least.


@dataclass(frozen=True)
class Orders:
    """Steps count from 0, which is the one that ends the start-up."""

    stop_at: int
    trace_at: int | None = None
    trace_file: str = ""
    records: bool = False  # One more step runs, under the recorder.


class Journal:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.start_anew()

    def start_anew(self) -> None:
        """Starts a file of its own. A forked child calls it, so as not to repeat its parent."""
        self.orders: Orders | None = None
        self._file = os.path.join(self.folder, f"{os.uname().nodename}-{os.getpid()}.jsonl")
        self._lines: list[str] = []
        self._visited = perf_counter()

    def reach(self, stage: str) -> None:
        """Notes how far some process came, to explain a command that never steps."""
        open(os.path.join(self.folder, f"stage-{stage}"), "a").close()

    def add(self, event: str, **fields: Any) -> None:
        self._lines.append(json.dumps({"event": event, **fields}) + "\n")

    def flush(self) -> None:
        if self._lines:
            # Closing is what makes NFS show the lines to another node.
            with open(self._file, "a") as file:
                file.writelines(self._lines)
            self._lines.clear()

    def visit(self) -> None:
        """Writes the pending lines and looks for orders, unless it has just done so."""
        if perf_counter() - self._visited < _PERIOD:
            return
        self.flush()
        path = os.path.join(self.folder, "orders")
        if self.orders is None and os.path.exists(path):
            with open(path) as file:
                self.orders = Orders(**json.load(file))
        self._visited = perf_counter()

    def fail(self, error: Exception) -> None:
        cause = f"{type(error).__name__}: {error}"
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause += f" ({os.path.basename(place.filename)}:{place.lineno})"
        print(
            f"trainmark: the observer has stopped, and the script goes on. {cause}", file=sys.stderr
        )
        with contextlib.suppress(Exception):
            self.add("failed", cause=cause)
            self.flush()
