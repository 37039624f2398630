"""Trains the model of planted.py with DeepSpeed's ZeRO stage 2, on CPUs."""

import os

os.environ["DS_ACCELERATOR"] = "cpu"

import deepspeed
from planted import BATCH, FLAGS, Model, Optimizer, batches, delay, loader

deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # It compiles for minutes.
deepspeed.init_distributed("gloo")
model = Model()
config = {
    "train_micro_batch_size_per_gpu": BATCH,
    "gradient_accumulation_steps": FLAGS.accumulate,
    "zero_optimization": {"stage": 2, "reduce_bucket_size": 10_000},
    "zero_allow_untested_optimizer": True,
}
engine, *_ = deepspeed.initialize(
    model=model, optimizer=Optimizer(model.parameters()), config=config
)
for number, batch in batches(loader()):
    loss = engine(**batch)["loss"]
    engine.backward(loss)
    engine.step()
    if number % FLAGS.accumulate == 0:
        print("loss", loss.item().hex())
        delay("other")
