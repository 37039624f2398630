"""Runs one case with the build that is on the stage, and writes down all that it did."""

import hashlib
import os
import shlex
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import stage
from case import Case
from clock import without_durations, without_moments

# The name of each part, such as "stdout of list", and its text.
Transcript = dict[str, str]

BROKEN = "the case is broken"  # A part that fails the comparison even if both sides have it.

RUNS_TRIALS = ("model", "fit", "sweep", "run", "resume", "rerun")
MOST_TRIES = 4
PATIENCE_SECONDS = 300


def decode(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def stamps(folder: Path) -> dict[str, tuple[int, int, int]]:
    """Changes for each file that is written."""
    found = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            status = os.lstat(path := f"{parent}/{name}")
            found[path] = (status.st_ino, status.st_size, status.st_mtime_ns)
    return found


def rows_of(index: Path) -> str:
    """Without the column `stamp`, which holds the times at which folders were changed."""
    with closing(sqlite3.connect(index)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        database.row_factory = sqlite3.Row
        return "".join(
            f"{table} { {key: value for key, value in dict(row).items() if key != 'stamp'} }\n"
            for (table,) in tables
            for row in database.execute(f"SELECT * FROM {table}")
        )


def was_sampled(attempt: str) -> bool:
    """A busy machine can stall an attempt until the program samples its real use of resources."""
    is_command = '"command": null' not in attempt and '"command":null' not in attempt
    return '"utilization"' in attempt or (is_command and '"peak_device_memory_bytes"' in attempt)


class Recording:
    def __init__(self, case: Case) -> None:
        self.folder = stage.STAGE / hashlib.sha256(repr(case).encode()).hexdigest()[:10]
        requests = {"SCRIPTED_REQUESTS": str(self.folder / "requests.jsonl")}
        self.variables = stage.VARIABLES | requests | dict(case.variables)
        self.parts: Transcript = {}
        self.disturbed = False
        self.folder.mkdir()
        for name, content in case.files.items():
            stage.write(self.folder / name, content)

    def run(self, words: list[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            words,
            input=stdin,
            capture_output=True,
            cwd=self.folder,
            env=self.variables,
            timeout=PATIENCE_SECONDS,
        )

    def play(self, number: int, step: str) -> None:
        if step.startswith("$ "):
            self.run(["sh", "-ec", step[2:]]).check_returncode()
            return
        words, program, stdin = shlex.split(step), stage.PROGRAM, b""
        if words[:1] == ["released"]:
            words, program = words[1:], stage.RELEASED_PROGRAM
        if words[-2:-1] == ["<"]:
            words, stdin = words[:-2], (self.folder / words[-1]).read_bytes()
        runs_trials = bool(words) and words[0] in RUNS_TRIALS and "--dry-run" not in words
        before, began = stamps(self.folder), time.time()
        ended = self.run([str(program), *words], stdin)

        def steady(text: str) -> str:
            text = without_moments(text, began, number)
            return without_durations(text) if runs_trials else text

        label = f"step {number} ({step})"
        self.parts[f"status of {label}"] = f"{ended.returncode}\n"
        self.parts[f"stdout of {label}"] = steady(decode(ended.stdout))
        self.parts[f"stderr of {label}"] = steady(decode(ended.stderr))
        after = stamps(self.folder)
        for gone in sorted(before.keys() - after.keys()):
            self.parts[f"file {os.path.relpath(gone, self.folder)} after {label}"] = "removed\n"
        for path in map(Path, sorted(path for path in after if after[path] != before.get(path))):
            name = without_moments(str(path.relative_to(self.folder)), began, number)
            if path.name == "index.sqlite":
                if not runs_trials:
                    self.parts[f"file {name} after {label}"] = steady(rows_of(path))
                path.unlink()  # It holds real times. The next step builds it from the folders.
                continue
            text = self.parts[f"file {name} after {label}"] = steady(decode(path.read_bytes()))
            if 'scripted_worker.py", line' in text:
                self.parts[BROKEN] = f"the scripted worker crashed: {text.splitlines()[-1]}"
            if path.suffix == ".json":
                path.write_bytes(encode(text))  # Later steps report fixed times, and need no mask.
            self.disturbed |= runs_trials and path.name == "attempt.json" and was_sampled(text)


def record(case: Case) -> Transcript:
    for _ in range(MOST_TRIES):
        recording = Recording(case)
        try:
            for number, step in enumerate(case.steps, 1):
                recording.play(number, step)
        except subprocess.SubprocessError as fault:
            recording.parts[BROKEN] = str(fault)
        finally:
            shutil.rmtree(recording.folder)
        if not recording.disturbed:
            break
    return recording.parts
