"""What a case is, and the short ways to write one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

FORMATS = ("table", "md", "csv", "json", "junit", "html")


@dataclass(frozen=True)
class Case:
    """Steps that run one after another in an empty folder.

    A step is the program's arguments as a shell would split them, and may end in `< FILE`. One that
    begins with `released` is run by the released build on both sides, which makes an old store. One
    that begins with `$` is a shell command that prepares the next step. `../in` holds copies of
    `examples`, `fixtures`, `corpus` and `shared`.
    """

    name: str
    steps: tuple[str, ...]
    files: Mapping[str, bytes] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)


def case(
    *steps: str, name: str = "", files: Mapping[str, str | bytes] | None = None, **script: object
) -> Case:
    """Other keywords set up the scripted worker: see `SCRIPT` in scripted_worker.py."""
    settings = " ".join(f"{key}={value}" for key, value in script.items())
    contents = {
        path: text.encode() if isinstance(text, str) else text
        for path, text in (files or {}).items()
    }
    title = (name or steps[0]) + (f" [{settings}]" if settings else "")
    return Case(title, steps, contents, {"SCRIPTED_WORKER": settings})


def lines(text: str) -> Iterator[str]:
    return filter(None, map(str.strip, text.splitlines()))


def in_formats(step: str, formats: tuple[str, ...] = FORMATS) -> list[str]:
    return [f"{step} --format {name}" for name in formats]


def every_report(run: str = "last") -> list[str]:
    return [
        *in_formats(f"report {run}"),
        f"report {run} --plots plots",
        f"show {run}",
        f"show {run} 1",
        "list",
    ]
