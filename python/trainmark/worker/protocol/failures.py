"""Recognises a lack of memory by the rows of data/failures.json, as the program does in a log."""

import json
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class _Signature:
    pattern: re.Pattern[str]
    unless: re.Pattern[str] | None
    outcome: str

    def matches(self, line: str) -> bool:
        return bool(self.pattern.search(line)) and not (self.unless and self.unless.search(line))


# Read and compiled on import, since there may be no memory left when they are needed.
_SIGNATURES = tuple(
    _Signature(
        re.compile(row["pattern"]),
        re.compile(row["unless"]) if "unless" in row else None,
        row.get("outcome", "failed"),
    )
    for row in json.loads((Path(__file__).parents[1] / "failures.json").read_bytes())
)


def says_out_of_memory(text: str) -> bool:
    """Whether any line says so. For each line, the first row that matches it decides."""
    return any(_outcome(line) == "out-of-memory" for line in text.splitlines())


def _outcome(line: str) -> str | None:
    return next((each.outcome for each in _SIGNATURES if each.matches(line)), None)
