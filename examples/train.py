"""A plain PyTorch training loop with a slow data loader. It needs no network and no GPU.

It knows nothing of trainmark. The guides under docs/guides/ use it in place of your own script:

    trainmark profile -- python examples/train.py
"""

import argparse
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

FEATURES = 256
CLASSES = 10
READ_SECONDS = 0.002


class SlowStorage(Dataset[tuple[torch.Tensor, int]]):
    """Random samples, each of which takes as long to read as from a slow disk."""

    def __len__(self) -> int:
        return 1_000_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        time.sleep(READ_SECONDS)
        generator = torch.Generator().manual_seed(index)
        return torch.randn(FEATURES, generator=generator), index % CLASSES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--workers", type=int, default=0)
    flags = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = nn.Sequential(
        nn.Linear(FEATURES, flags.width),
        nn.GELU(),
        nn.Linear(flags.width, flags.width),
        nn.GELU(),
        nn.Linear(flags.width, CLASSES),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for inputs, labels in DataLoader(SlowStorage(), flags.batch, num_workers=flags.workers):
        loss = nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
