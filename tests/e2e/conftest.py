"""Fixtures that drive the real binary."""

import os
import signal
from pathlib import Path

import preloaded_python
import pytest
from driver import ROOT, Trainmark, plain_variables, release_binary

# A shell's background job ignores SIGINT, and so would each process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# OpenMP's threads spin while they wait for each other, which is slow where a core is taken.
FOR_TORCH = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("sanitized"):
        metafunc.parametrize("binary", ["release", "sanitizers"], indirect=True)


@pytest.fixture
def binary(request):
    if getattr(request, "param", "release") == "release":
        return release_binary()
    path = Path(os.environ.get("TRAINMARK_SANITIZED_BINARY", ROOT / "build/sanitize/trainmark"))
    if not path.is_file():
        pytest.skip(f"{path} is not built: run make sanitize")
    return path.resolve()


@pytest.fixture
def sanitizer_variables(request, tmp_path_factory):
    """They send reports to files, as nobody reads an agent's standard error or exit status."""
    if not request.node.get_closest_marker("sanitized"):
        yield {}
        return
    folder = tmp_path_factory.mktemp("sanitizers")
    log = f"log_path='{folder}/report'"
    yield {"ASAN_OPTIONS": log, "UBSAN_OPTIONS": f"{log}:print_stacktrace=1"}
    if reports := [file.read_text(errors="replace") for file in sorted(folder.iterdir())]:
        pytest.fail("\n".join(["A sanitizer reported:", *reports]), pytrace=False)


@pytest.fixture(scope="session")
def python_with_torch(tmp_path_factory):
    # The worker sets this before its own import.
    quiet = {"KINETO_LOG_LEVEL": "6"}
    variables = plain_variables() | FOR_TORCH | quiet
    with preloaded_python.running(tmp_path_factory.mktemp("python"), variables) as program:
        yield program


@pytest.fixture
def trainmark(request, binary, sanitizer_variables, tmp_path):
    """Runs the program in a folder of its own, which holds its store."""
    variables = plain_variables() | sanitizer_variables
    if request.node.get_closest_marker("torch"):
        variables |= FOR_TORCH
        if not request.node.get_closest_marker("fresh_python"):
            variables["TRAINMARK_PYTHON"] = str(request.getfixturevalue("python_with_torch"))
    program = Trainmark(binary, tmp_path, variables)
    yield program
    for process in program.started:  # A test that failed may have left one running.
        process.kill()
        process.wait()


@pytest.fixture
def shared():
    """Reference files that may lie beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
