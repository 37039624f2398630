"""Checks on a real GPU the verdicts that rest on turns, and prints rows for docs/hardware.md."""

import subprocess
import sys
from pathlib import Path

from check_gpu import Finding, Rig, run_checks, value

# Nearly all of a step is its blocks, so a twentieth block takes 5% of the speed.
TRAINING = """\
import torch

torch.set_default_device("{device}")
blocks = (torch.nn.Linear({width}, {width}) for _ in range({blocks}))
model = torch.nn.Sequential(*blocks)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
batch = torch.randn({width}, {width})
for _ in range(1_000_000):
    torch.nn.functional.mse_loss(model(batch), batch).backward()
    optimizer.step()
    optimizer.zero_grad()
"""
BLOCKS = {"base": 19, "unchanged": 19, "slower": 20}


def search(rig: Rig) -> Finding:
    """Against whole attempts at the choice and at sizes that double."""
    axes = ("model", rig.model, "--device", rig.device, "--seq", rig.seq)
    (found,) = rig.document(*axes)["findings"]
    sizes = ",".join(map(str, sorted({found["batch"], 8, 16, 32, 64, 128})))
    speeds = {
        int(trial["parameters"]["batch"]): value(trial, "samples_per_second")
        for trial in rig.trials(*axes, "--batch", sizes)
        if trial["outcome"] == "ok"
    }
    behind = 1 - speeds[found["batch"]] / max(speeds.values())
    certain = "certain" if found["certain"] else "uncertain"
    return behind <= 0.03, f"{found['batch']}, {certain}: {behind:.1%} behind the best of {sizes}"


def repository(rig: Rig) -> Path:
    folder = Path(rig.store, "repository")
    if not folder.exists():
        git = ["git", "-C", str(folder), "-c", "user.name=check", "-c", "user.email=a@example.com"]
        folder.mkdir()
        subprocess.check_output([*git, "init", "--quiet"])
        width = 128 if rig.device == "cpu" else 2048
        for name, blocks in BLOCKS.items():
            text = TRAINING.format(device=rig.device, width=width, blocks=blocks)
            (folder / "train.py").write_text(text)
            for words in (["add", "."], ["commit", "--allow-empty", "-m", name], ["tag", name]):
                subprocess.check_output([*git, *words])
    return folder


def commits(rig: Rig, ref: str) -> Finding:
    words = ("compare", "--refs", f"base,{ref}", "--cmd", "train.py", "--profile")
    speed = rig.document(*words, folder=repository(rig))["comparisons"][0]
    right = (speed["verdict"] == "regressed") == (ref == "slower")
    return right, f"{speed['verdict']}, {speed['change_percent']:+.2f}%"


CHECKS = {
    "the search's choice": search,
    "`compare --refs` of unchanged code": lambda rig: commits(rig, "unchanged"),
    "`compare --refs` with 5% more work": lambda rig: commits(rig, "slower"),
}

if __name__ == "__main__":
    sys.exit(run_checks(CHECKS, __doc__))
