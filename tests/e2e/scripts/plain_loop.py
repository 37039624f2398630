"""Trains the model of planted.py in a plain loop.

--mode may be no-loader, two-optimizers, scaler, compile, compile-function, ddp or fsdp.
"""

import contextlib

import torch
from planted import BATCH, FLAGS, Model, Optimizer, batches, collate, delay, loader, rows

model = Model()
if FLAGS.mode in ("ddp", "fsdp"):
    torch.distributed.init_process_group("gloo")
if FLAGS.mode == "ddp":
    model = torch.nn.parallel.DistributedDataParallel(model)
if FLAGS.mode == "fsdp":
    from torch.distributed.fsdp import fully_shard

    mesh = torch.distributed.init_device_mesh("cpu", (torch.distributed.get_world_size(),))
    fully_shard(model, mesh=mesh)
optimizers = [Optimizer(model.parameters())]
if FLAGS.mode == "two-optimizers":
    optimizers = [
        Optimizer(model.embed.parameters()),
        torch.optim.SGD(model.head.parameters(), 0.1),
    ]
if FLAGS.mode == "compile":
    model = torch.compile(model, fullgraph=True, backend="aot_eager")


def loss_of(batch):
    return model(**batch)["loss"] / FLAGS.accumulate


if FLAGS.mode == "compile-function":
    loss_of = torch.compile(loss_of, fullgraph=True, backend="aot_eager")
scaler = torch.amp.GradScaler("cpu", enabled=FLAGS.mode == "scaler")
source = loader()
if FLAGS.mode == "no-loader":
    source = (collate(rows(BATCH)) for _ in iter(int, 1))

for number, batch in batches(source):
    updates = number % FLAGS.accumulate == 0
    with model.no_sync() if FLAGS.mode == "ddp" and not updates else contextlib.nullcontext():
        loss = loss_of(batch)
        scaler.scale(loss).backward()
    if updates:
        for optimizer in optimizers:
            scaler.step(optimizer)
            optimizer.zero_grad()
        scaler.update()
        print("loss", loss.item().hex())
        delay("other")
