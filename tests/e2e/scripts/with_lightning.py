"""Trains the model of planted.py with Lightning."""

import lightning
from planted import FLAGS, Model, Optimizer, delay, loader


class Learner(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = Model()

    def training_step(self, batch):
        return self.model(**batch)["loss"]

    def on_train_batch_end(self, outputs, batch, number):
        if (number + 1) % FLAGS.accumulate == 0:
            print("loss", outputs["loss"].item().hex())
            delay("other")

    def configure_optimizers(self):
        return Optimizer(self.parameters())


trainer = lightning.Trainer(
    accelerator="cpu",
    max_steps=FLAGS.steps,
    accumulate_grad_batches=FLAGS.accumulate,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Learner(), loader())
