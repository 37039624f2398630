"""The check of the worker's imports, and what it protects."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WORKER = Path("python/trainmark/worker")
imports_point_one_way = runpy.run_path(ROOT / "scripts/worker_rooms.py")["imports_point_one_way"]


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Checks a small worker, in which `models/a.py` has the given text."""

    def with_text(text, name="models/a.py"):
        files = {"protocol/low.py": "", "models/b.py": "from .a import x", "training/high.py": ""}
        for path, content in (files | {name: text}).items():
            (WORKER / path).parent.mkdir(parents=True, exist_ok=True)
            (WORKER / path).write_text(content)
        return imports_point_one_way([WORKER / name])

    monkeypatch.chdir(tmp_path)
    return with_text


def test_a_room_may_import_from_an_earlier_row(check):
    assert check("import torch\nfrom ..protocol.low import x\nSUFFIX = '.json'")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("from ..training.high import x", "models may not import trainmark.worker.training.high"),
        ("def f():\n    from ..training import high", "may not import"),
        ("TABLE = {'op': '..training.high'}", "may not import"),
        ("if TYPE_CHECKING:\n    from . import b", "a circle of imports: models."),
        ("import trainmark.worker.protocol.low", "a.py:1: the worker imports itself by relative"),
    ],
)
def test_an_import_that_points_the_wrong_way_is_named(check, capsys, text, words):
    assert not check(text)
    assert words in capsys.readouterr().out


def test_a_new_room_needs_a_row(check, capsys):
    assert not check("", "attic/a.py")
    assert "attic has no row" in capsys.readouterr().out


def test_the_entry_point_imports_no_library():
    script = "import sys, worker.main; print(*sys.modules)"
    command = [sys.executable, "-c", script]
    imported = subprocess.check_output(command, cwd=ROOT / WORKER.parent, text=True).split()
    assert not {"torch", "transformers", "numpy"} & set(imported)
