"""A repository with a training script at three tags: `base`, `unchanged` and `slower`."""

from pathlib import Path

from running import git

# Nearly all of a step is its blocks, so a twentieth block takes 5% of the speed.
TRAINING = """\
import torch

torch.manual_seed(0)
blocks = [(torch.nn.Linear({width}, {width}), torch.nn.Tanh()) for _ in range({blocks})]
model = torch.nn.Sequential(*(torch.nn.Sequential(*block) for block in blocks)).to("{device}")
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
data = torch.randn(64, {rows}, {width}, device="{device}")
for step in range(1_000_000):
    batch = data[step % 64]
    torch.nn.functional.mse_loss(model(batch), batch).backward()
    optimizer.step()
    optimizer.zero_grad()
"""
BLOCKS = {"base": 19, "unchanged": 19, "slower": 20}


def make_repository(folder: Path, device: str = "cpu") -> None:
    rows, width = (96, 192) if device == "cpu" else (2048, 2048)
    git(folder, "init", "--quiet")
    for name, blocks in BLOCKS.items():
        text = TRAINING.format(device=device, rows=rows, width=width, blocks=blocks)
        (folder / "train.py").write_text(text)
        for words in (["add", "."], ["commit", "--allow-empty", "-m", name], ["tag", name]):
            git(folder, *words)
