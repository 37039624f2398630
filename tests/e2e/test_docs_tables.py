"""The tables under docs/ that mirror one in the code or in data/ name the same things."""

import json
import re

import pytest
from driver import ROOT


def first_column(page: str, heading: str) -> list[str]:
    """The names in backticks down the table whose first column has this heading."""
    text = (ROOT / "docs" / page).read_text()
    (rows,) = re.findall(rf"^\| {re.escape(heading)} \|.*\n((?:\|.*\n)+)", text, re.M)
    return [name for row in rows.splitlines() for name in re.findall("`(.*?)`", row.split("|")[1])]


def names_in(source: str, pattern: str) -> list[str]:
    """The string literals in the part of a source file that the pattern captures."""
    (literals,) = re.findall(pattern, (ROOT / "src" / source).read_text(), re.S)
    return re.findall('"(.*?)"', literals)


def test_the_presets_stand_in_the_order_that_auto_tries_them() -> None:
    presets = json.loads((ROOT / "data/presets.json").read_text())
    assert first_column("logs.md", "preset") == [preset["name"] for preset in presets]


@pytest.mark.parametrize(
    ("page", "heading", "source", "pattern"),
    [
        ("commands.md", "outcome", "core/outcome.cpp", r"kNames\{(.*?)\}"),
        ("compare.md", "verdict", "analysis/compare/comparison.cpp", r"kNames\{(.*?)\}"),
        ("logs.md", "key of a preset", "extract/presets/preset.cpp", r'allow\(\{("name".*?)\}'),
        (
            "logs.md",
            "key of a speed",
            "extract/presets/preset.cpp",
            r"load_speed\(const.*?\(\{(.*?)\}",
        ),
        ("logs.md", "key of a signature", "extract/failures/signature.cpp", r"allow\(\{(.*?)\}"),
    ],
)
def test_a_table_has_every_name_that_the_code_has(
    page: str, heading: str, source: str, pattern: str
) -> None:
    assert sorted(first_column(page, heading)) == sorted(names_in(source, pattern))
