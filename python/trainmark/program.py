"""Finds and runs the program, which does all the work."""

import importlib.metadata
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .notebook import LiveLine, is_notebook

_END_OF_LIVE_LINE = "\x1b[K"


class TrainmarkError(Exception):
    """The program gave no result. The text is its message."""


class UsageError(TrainmarkError, ValueError):
    """Wrong usage or bad input; nothing was run."""


@dataclass(frozen=True)
class Answer:
    text: str
    status: int


def find_program() -> str:
    """$TRAINMARK_BINARY, else the one installed with this package, else the one on PATH."""
    if named := os.environ.get("TRAINMARK_BINARY"):
        return named
    for package in importlib.metadata.distributions(name="trainmark"):
        for file in package.files or []:
            if file.name == "trainmark" and Path(str(file.locate())).is_file():
                return str(file.locate())
    if found := shutil.which("trainmark"):
        return found
    raise TrainmarkError("the trainmark program is not installed; or set $TRAINMARK_BINARY")


def _lines(stream: IO[str]) -> Iterator[str]:
    """Splits the program's standard error into lines, states of the live line, and questions."""
    line = ""
    while character := stream.read(1):
        line += character
        if line.endswith(("\n", "[y/N] ", _END_OF_LIVE_LINE)):
            yield line
            line = ""
    yield line


def call(words: Sequence[str]) -> Answer:
    """Progress goes to `sys.stderr`, which a notebook shows. Trials run in this Python."""
    variables = {"TRAINMARK_PYTHON": sys.executable, **os.environ}
    variables["TRAINMARK_LIVE"] = "1" if is_notebook() else "0"
    live = LiveLine()
    message: list[str] = []
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [find_program(), *words], stdout=output, stderr=subprocess.PIPE, env=variables
        ) as process,
    ):
        assert process.stderr
        stream = io.TextIOWrapper(process.stderr, "utf-8", "replace", newline="")

        def relay() -> None:
            for line in _lines(stream):
                if line.startswith("\r") and line.endswith(_END_OF_LIVE_LINE):
                    live.show(line[1:].removesuffix(_END_OF_LIVE_LINE))
                elif message or line.startswith("error: "):
                    message.append(line)
                else:
                    print(line, end="", file=sys.stderr, flush=True)

        try:
            relay()
            status = process.wait()
        except KeyboardInterrupt:
            # A notebook interrupts only Python. The program must end its trials too.
            process.send_signal(signal.SIGINT)
            relay()
            sys.stderr.writelines(message)
            process.wait()
            raise
        finally:
            live.show("")
        output.seek(0)
        text = output.read().decode()
    if status == 128 + signal.SIGINT:
        raise KeyboardInterrupt
    if status in (0, 1) and text:
        sys.stderr.writelines(message)
        return Answer(text, status)
    cause = "".join(message).removeprefix("error: ").strip() or f"it ended with status {status}"
    raise (UsageError if status == 2 else TrainmarkError)(cause)
