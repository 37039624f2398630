"""Kills `profile`, `fit --cmd` and `bisect` at random moments.

After each kill no process may be left, no stored attempt may change, and `resume` must end with the
same answer, without a checkout left in the store or a file changed in the user's.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from running import BINARY, git, timed

TRAINING = """import torch
device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Linear(64, 64).to(device)
optimizer = torch.optim.AdamW(model.parameters())
for (batch,) in torch.utils.data.DataLoader([(torch.ones(64),)] * 4000, 8, num_workers=1):
    model(batch.to(device)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
"""
SPEED = ("--cmd", "sh speed.sh", "--metric", r"speed=speed (\d+)")
COMMANDS = {
    "profile": ("profile", "--steps=200", "--cmd", "train.py", "--python", sys.executable),
    "fit": ("fit", "--cmd", "train.py", "--gpu", "h100", "--python", sys.executable),
    "bisect": ("bisect", "--good", "HEAD~7", "--bad", "HEAD", *SPEED),
}
PATIENCE_SECONDS = 10


def make_project(folder: Path) -> None:
    (folder / "train.py").write_text(TRAINING)
    git(folder, "init", "--quiet")
    for number in range(8):
        (folder / "speed.sh").write_text(f"sleep 0.02; echo speed {100 if number < 5 else 80}\n")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "--allow-empty", "-m", str(number))


def processes_in(folder: Path) -> list[psutil.Process]:
    everyone = psutil.process_iter(["cwd"])
    return [each for each in everyone if Path(each.info["cwd"] or "/").is_relative_to(folder)]


def answer_in(folder: Path, run: int) -> Any:
    document = json.loads(timed([BINARY, "report", str(run), "--format=json"], cwd=folder)[1])
    culprits = [each["origin"] for each in document["findings"] if each["stop"] == "slower"]
    return culprits or [trial["outcome"] for trial in document["trials"]]


def kill_and_resume(folder: Path, name: str, rounds: int, moments: random.Random) -> None:
    words = [str(BINARY), *COMMANDS[name]]
    seconds = timed([*words], cwd=folder)[0]
    expected = answer_in(folder, 1)
    for run in range(2, rounds + 2):
        stored = folder / f".trainmark/runs/{run}"
        number = moments.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        quiet = subprocess.DEVNULL
        with subprocess.Popen(words, cwd=folder, stdout=quiet, stderr=quiet) as engine:
            while engine.poll() is None and not (stored / "run.json").exists():
                time.sleep(0.001)
            time.sleep(moments.uniform(0, seconds))
            engine.send_signal(number)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while left := processes_in(folder):
            if time.monotonic() > deadline:
                sys.exit(f"{name}, after {number.name}, left {left}")
            time.sleep(0.05)
        results = {file: file.read_bytes() for file in stored.glob("jobs/*/*/attempt.json")}
        timed([BINARY, "resume", str(run)], cwd=folder)
        if answer_in(folder, run) != expected or any(
            file.read_bytes() != content for file, content in results.items()
        ):
            sys.exit(f"{name}, after {number.name}, lost a result or has another answer")
        has_checkouts = any(stored.glob("jobs/*/worktrees")) or any(folder.glob(".git/worktrees"))
        if has_checkouts or git(folder, "status", "--porcelain"):
            sys.exit(f"{name}, after {number.name}, left a checkout or changed the user's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS))
    parser.add_argument("--rounds", type=int, default=10, help="kills of each command")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    os.environ.pop("TRAINMARK_STORE", None)
    for name in options.commands:
        with tempfile.TemporaryDirectory() as folder:
            make_project(Path(folder))
            kill_and_resume(Path(folder), name, options.rounds, random.Random(options.seed))
        print(f"{name}: {options.rounds} kills, and nothing was lost or left")


if __name__ == "__main__":
    main()
