"""A small GPT on a GPU: healthy, or with the faults that --mode lists.

Faults: fp32, unfused, item, leak, small, planted. Also fp16 (with a loss scaler), compile, and
strict, which is deterministic, and in which any wait for the GPU is an error.
"""

import argparse
import time
from types import SimpleNamespace

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--mode", default="")
parser.add_argument("--steps", type=int, default=100_000)
flags = parser.parse_args()
modes = flags.mode.split(",")
BATCH, LENGTH, WIDTH, LAYERS, WORDS = 1 if "small" in modes else 128, 512, 768, 6, 8192
torch.manual_seed(0)
torch.use_deterministic_algorithms("strict" in modes)


def gpu_seconds(work):
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


torch.cuda._sleep(1000)
cycles_per_ms = 1e6 / gpu_seconds(lambda: torch.cuda._sleep(10**9))


def occupy(milliseconds):
    """Keeps the GPU busy, while the host goes on at once."""
    if "planted" in modes:
        torch.cuda._sleep(int(milliseconds * cycles_per_ms))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.mix, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        q, k, v = self.mix(self.norms[0](x)).unflatten(-1, (3, 12, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norms[1](x))


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.config = SimpleNamespace(n_layer=LAYERS, n_head=12, n_embd=WIDTH)
        self.embed, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))

    def forward(self, input_ids, attention_mask):
        return self.head(self.blocks(self.embed(input_ids)))


model = Gpt().cuda()
optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused="unfused" not in modes or None)
optimizer.register_step_post_hook(lambda *_: occupy(10))
if "compile" in modes:
    model = torch.compile(model, fullgraph=True, backend="aot_eager")
scaler = torch.amp.GradScaler(init_scale=2.0**40, enabled="fp16" in modes)
kind = torch.float16 if "fp16" in modes else torch.bfloat16
data = torch.randint(WORDS, (8192, LENGTH))
loader = torch.utils.data.DataLoader(data, BATCH, num_workers=2, pin_memory=True)
mask = torch.ones(BATCH, LENGTH, dtype=torch.long, device="cuda")
kept, losses = [], []


def train(batches, count):
    for _ in range(count):
        ids = next(batches).to("cuda", non_blocking=True)
        with torch.autocast("cuda", kind, enabled="fp32" not in modes):
            logits = model(ids, mask)
            occupy(30)
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), ids.roll(-1, 1).flatten())
        if "planted" in modes:
            logits.register_hook(lambda _: occupy(40))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        if len(losses) < 20:
            losses.append(loss.detach())
        if "leak" in modes:
            kept.append(torch.empty(2**20, device="cuda"))
        if "item" in modes:
            loss.item()
            time.sleep(0.01)  # A slow logger.


batches = (batch for _ in iter(int, 1) for batch in loader)
train(batches, 5)
torch.cuda.synchronize()
start = time.perf_counter()
if "strict" in modes:
    torch.cuda.set_sync_debug_mode("error")
train(batches, flags.steps)
torch.cuda.set_sync_debug_mode("default")
torch.cuda.synchronize()
print("step", (time.perf_counter() - start) / flags.steps)
print("peak", torch.cuda.max_memory_allocated())
print("losses", "/".join(loss.item().hex() for loss in losses))
