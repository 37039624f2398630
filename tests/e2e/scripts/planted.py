"""A tiny language model, its data and its optimizer, each with a delay that the flags set.

The scripts beside this file train it, each with another framework. None knows of trainmark.
"""

import argparse
import os
import time

import torch

BATCH, LENGTH, REAL, WORDS = 4, 16, 14, 64

_parser = argparse.ArgumentParser()
for _part in ("data", "forward", "backward", "optimizer", "other"):
    _parser.add_argument(f"--{_part}", type=float, default=0, help="milliseconds")
_parser.add_argument("--slow-rank", help="only this rank has the delays")
_parser.add_argument("--steps", type=int, default=100_000)
_parser.add_argument("--accumulate", type=int, default=1)
_parser.add_argument("--mode", default="")
FLAGS = _parser.parse_known_args()[0]
torch.manual_seed(0)


def delay(part):
    if FLAGS.slow_rank in (None, os.environ.get("RANK")) and getattr(FLAGS, part):
        time.sleep(getattr(FLAGS, part) / 1000)


# An operation of its own, so that torch.compile keeps the delays inside its graphs.
@torch.library.custom_op("planted::wait", mutates_args=())
def wait(values: torch.Tensor, part: str) -> torch.Tensor:
    delay(part)
    return values.clone()


wait.register_fake(lambda values, part: torch.empty_like(values))
wait.register_autograd(lambda context, gradient: (wait(gradient, "backward"), None))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(WORDS, 16)
        self.head = torch.nn.Linear(16, WORDS)

    def forward(self, input_ids, attention_mask=None, labels=None):
        logits = self.head(wait(self.embed(input_ids), "forward"))
        return {"loss": torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())}


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=WORDS, num_hidden_layers=1, **sizes))
    model.model.norm.register_forward_hook(lambda module, args, output: wait(output, "forward"))
    return model


class Optimizer(torch.optim.SGD):
    def __init__(self, parameters, lr=0.1):
        super().__init__(parameters, lr=lr)

    def step(self, closure=None):
        loss = super().step(closure)
        delay("optimizer")
        return loss


def collate(rows):
    delay("data")
    ids = torch.tensor([row["input_ids"] for row in rows])
    mask = (torch.arange(LENGTH) < REAL).long().expand_as(ids).clone()
    return {"input_ids": ids, "attention_mask": mask, "labels": ids.clone()}


def rows(count=4096):
    return [{"input_ids": row} for row in torch.randint(WORDS, (count, LENGTH)).tolist()]


def loader(count=4096, **options):
    return torch.utils.data.DataLoader(rows(count), BATCH, collate_fn=collate, **options)


def batches(source):
    """Numbered, for as many steps as the flags say."""
    number = 0
    while True:
        for batch in source:
            number += 1
            yield number, batch
            if number == FLAGS.steps * FLAGS.accumulate:
                return
