"""Trains the model of planted.py with Accelerate."""

from accelerate import Accelerator
from planted import FLAGS, Model, Optimizer, batches, delay, loader

accelerator = Accelerator(cpu=True, gradient_accumulation_steps=FLAGS.accumulate)
model = Model()
model, optimizer, source = accelerator.prepare(model, Optimizer(model.parameters()), loader())
for _, batch in batches(source):
    with accelerator.accumulate(model):
        loss = model(**batch)["loss"]
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    if accelerator.sync_gradients:
        print("loss", loss.item().hex())
        delay("other")
