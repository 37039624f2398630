"""Compares two transcripts, and shows how they differ in a few lines."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from transcript import BROKEN, Transcript

WIDTH = 160


@dataclass(frozen=True)
class Change:
    """Neighbouring lines of one part, as the released and the new build have them."""

    part: str
    line: int
    before: str  # The line above, which both have.
    old: list[str]
    new: list[str]

    def shown(self) -> list[str]:
        """Long lines are cut to the neighbourhood of their first difference."""
        old, new = list(self.old), list(self.new)
        for at, pair in enumerate(zip(self.old, self.new, strict=False)):
            if max(map(len, pair)) > WIDTH:
                start = max(0, common_length(*pair) - 40)
                tail = max(0, common_length(pair[0][::-1], pair[1][::-1]) - 40)
                old[at], new[at] = (excerpt(line, start, len(line) - tail) for line in pair)
        return ["-" + excerpt(line) for line in old] + ["+" + excerpt(line) for line in new]

    def essence(self) -> tuple[str, str]:
        """The words that differ in the first line, by which like differences are grouped."""
        old, new = (re.findall(r"\w+|\S", "".join(side[:1])) for side in (self.old, self.new))
        for _ in ("front", "back"):
            same = common_length(old, new)
            old, new = old[same:][::-1], new[same:][::-1]
        return " ".join(old), " ".join(new)


def common_length(one: Sequence[str], other: Sequence[str]) -> int:
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def excerpt(line: str, start: int = 0, end: int | None = None) -> str:
    end = min(len(line) if end is None else end, start + WIDTH)
    text = "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def changes_between(released: Transcript, new: Transcript) -> list[Change]:
    if BROKEN in released or BROKEN in new:
        return [Change(BROKEN, 1, "", [released.get(BROKEN, "")], [new.get(BROKEN, "")])]
    changes = []
    for part in released | new:
        if part not in released or part not in new:
            sides = (["(written)" if part in side else "(not written)"] for side in (released, new))
            changes.append(Change(part, 1, "", *sides))
            continue
        if released[part] == new[part]:
            continue
        old, now = released[part].split("\n"), new[part].split("\n")
        for kind, i, j, k, m in difflib.SequenceMatcher(None, old, now).get_opcodes():
            if kind != "equal":
                changes.append(Change(part, i + 1, old[i - 1] if i else "", old[i:j], now[k:m]))
    return changes


def unified(changes: list[Change], most_lines: int) -> list[str]:
    lines, part = [], ""
    for change in changes:
        if change.part != part:
            part = change.part
            lines.append(f"--- {excerpt(part)}")
        lines += [f"@@ line {change.line} @@ {excerpt(change.before, 0, 80)}", *change.shown()]
    left_out = len(lines) - most_lines
    return lines[:most_lines] + [f"… and {left_out} more lines"] * (left_out > 0)
