"""What all the Python tests share, and how they are divided among pytest's workers."""

import os
import sys
from importlib import metadata

import pytest

# scripts/setup compiles few of its packages to bytecode. Let the first import save the rest, or
# every test would compile them again.
if not os.environ.get("TRAINMARK_PYTHON"):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False

# These take longest, so they start first, and the short groups fill the time that is left.
LONGEST_GROUPS = ("test_slurm", "worker", "test_docs", "test_fit", "test_model", "test_optimum")


@pytest.fixture(scope="session")
def cuda_build():
    """The emulator needs a build of PyTorch for CUDA, as PyPI's is."""
    if not any(needed.startswith("nvidia-") for needed in metadata.requires("torch") or ()):
        pytest.skip("this PyTorch is not built for CUDA")


def group_of(item):
    """Tests that share a cluster or a process stay together: tests/worker, and each other file."""
    return "worker" if item.path.parent.name == "worker" else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    places = {group: place for place, group in enumerate(LONGEST_GROUPS)}
    items.sort(key=lambda item: places.get(group_of(item), len(places)))
