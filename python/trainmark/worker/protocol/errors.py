"""What can go wrong, as the protocol's `error` event tells it."""

import errno
import importlib.util
import sys
from typing import Literal

from .failures import says_out_of_memory

Kind = Literal["input", "missing-package", "unsupported", "out-of-memory", "timeout", "failed"]

_LONGEST_MESSAGE = 400


class WorkerError(Exception):
    """A failure whose cause, and perhaps whose cure, is known."""

    def __init__(
        self, kind: Kind, message: str, hint: str | None = None, *, signal: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.hint = hint
        self.signal = signal  # That killed a rank.
        self.model: str | None = None  # The id of the model at fault in a `describe` request.


def missing_package(
    package: str | list[str], needed_by: str, kind: Kind = "missing-package"
) -> WorkerError:
    """The error for one or more packages that are not installed, with the command to get them."""
    names, python = [package] if isinstance(package, str) else package, sys.executable
    return WorkerError(
        kind,
        f"{needed_by} needs the Python package {' and '.join(names)}, which {python} does not have",
        f"run `{python} -m pip install {' '.join(names)}`, or choose another Python with --python",
    )


def require(package: str, needed_by: str) -> None:
    """Fails unless `package` is installed. Does not import it."""
    if importlib.util.find_spec(package) is None:
        raise missing_package(package, needed_by)


def require_torch(oldest: str, needed_by: str) -> None:
    """For what the oldest PyTorch that we support cannot do."""
    import torch

    # Its own type of string compares as a version. NVIDIA's containers have such as 2.8.0a0.
    if torch.__version__ < f"{oldest}.dev0":
        raise WorkerError(
            "unsupported",
            f"{needed_by} needs PyTorch {oldest} or later, and this is {torch.__version__}",
            f"run `{sys.executable} -m pip install --upgrade torch`",
        )


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "..."


def causes(error: BaseException) -> list[BaseException]:
    """The error, then what led to it."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    return chain


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or (
        isinstance(error, OSError) and error.errno == errno.ENOMEM
    ):
        return True
    return says_out_of_memory(f"{type(error).__name__}: {error}")


def explain(error: BaseException) -> WorkerError:
    """Sorts any exception into a kind. Libraries wrap errors, so the whole chain is read."""
    if isinstance(error, WorkerError):
        return error
    for cause in causes(error):
        if _is_out_of_memory(cause):
            return WorkerError("out-of-memory", one_line(cause))
    if isinstance(error, ImportError):
        for cause in causes(error):
            if isinstance(cause, ModuleNotFoundError) and cause.name and "." not in cause.name:
                return missing_package(cause.name, "this run")
        return WorkerError("missing-package", one_line(error))
    return WorkerError("failed", f"{type(error).__name__}: {one_line(error)}")
