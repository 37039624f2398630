"""Runs the real binary as a user would."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "trainmark")

# Reads the "speed 5" that the tests' small scripts print.
SPEED = ("--metric", "speed=speed ([0-9.]+)")

# Keeps torchrun on this machine.
LOOPBACK = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")


def release_binary():
    binary = Path(os.environ.get("TRAINMARK_BINARY", ROOT / "build/trainmark")).resolve()
    assert binary.is_file(), f"{binary} is not built: run make"
    return binary


def plain_variables():
    """Ours, with this Python for the trials, and without the developer's store and width."""
    variables = {k: v for k, v in os.environ.items() if k not in ("TRAINMARK_STORE", "COLUMNS")}
    variables["TRAINMARK_PYTHON"] = sys.executable
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    return variables


def overlay(name, *, with_programs=False):
    """The variables that add optional libraries, which lie in a folder of their own.

    Skips the test if they are not installed.
    """
    folder = CACHE / name
    if not folder.is_dir():
        pytest.skip(f"{name} is not installed in {folder}")
    programs = {"PATH": f"{folder}/bin:{plain_variables()['PATH']}"} if with_programs else {}
    return {"PYTHONPATH": str(folder), **programs}


def emulated_gpu(name, devices=1, **inherited):
    """The variables that put a process on emulated GPUs."""
    words = [release_binary(), "emulator", name, "--devices", str(devices)]
    printed = subprocess.check_output(words, env=os.environ | inherited, text=True)
    return dict(line.split("=", 1) for line in printed.splitlines())


@dataclass
class Trainmark:
    binary: Path
    folder: Path
    variables: dict
    started: list = field(default_factory=list)

    def start(self, *words, env=None, **options):
        """Starts it in the background."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [self.binary, *map(str, words)],
            env=self.variables | (env or {}),
            encoding="utf-8",
            **({"cwd": self.folder} | pipes | options),
        )
        self.started.append(process)
        return process

    def __call__(self, *words, status=0, timeout=600, stdin=None, **options):
        """Runs it to its end and checks its exit status, unless that is None."""
        with self.start(*words, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout=timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        assert status in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def json(self, *words, **options):
        """The result document."""
        return json.loads(self(*words, "--format", "json", **options).stdout)

    def python(self, *words):
        """Runs the Python of its trials, where that finds this program. Returns the output."""
        done = subprocess.run(
            [self.variables["TRAINMARK_PYTHON"], *map(str, words)],
            cwd=self.folder,
            env=self.variables | {"TRAINMARK_BINARY": str(self.binary)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def value(trial, metric):
    return trial["metrics"][metric]["value"]


def warning_of(trial, code):
    """The text of the trial's warning with this code, or None."""
    return dict(zip(trial["warning_codes"], trial["warnings"], strict=True)).get(code)


def wait_until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


def state_of(pid):
    """The kernel's letter for the state of a process, or None if it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except OSError:
        return None


def is_running(pid):
    return state_of(pid) not in (None, "Z")


def is_stopped(pid):
    return state_of(pid) == "T"


def children_of(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True, check=False)
    return [int(word) for word in found.stdout.split()]
