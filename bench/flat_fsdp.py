"""LoRA under the older FullyShardedDataParallel, checkpointed as transformers did before 4.52.

It shows why published runs of that kind need more than `fit --parallel fsdp` says. Give it to
`fit --cmd`, with and without --non-reentrant:

    trainmark fit --gpu a100-80gb --batch 2,4 \\
        --cmd 'torchrun --standalone --nproc-per-node 2 bench/flat_fsdp.py CONFIG {batch}'

For frozen weights this FSDP hooks the gradient of each layer's input, and keeps the hook until the
backward pass ends. Within a reentrant checkpoint that input is a leaf, so the hook keeps it and its
gradient alive: two tensors a layer, where otherwise each input is freed in turn.
"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import peft
import torch
import transformers
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.utils.checkpoint import checkpoint

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("config")
parser.add_argument("batch", type=int)
parser.add_argument("--seq", type=int, default=4096)
parser.add_argument("--non-reentrant", action="store_true")
flags = parser.parse_args()


def checkpointed(forward: Callable[..., Any], hidden: torch.Tensor, **others: Any) -> Any:
    run = functools.partial(forward, **others)
    return checkpoint(run, hidden, use_reentrant=not flags.non_reentrant)


torch.distributed.init_process_group("nccl")
config = transformers.AutoConfig.from_pretrained(flags.config, use_cache=False, sliding_window=None)
model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.enable_input_require_grads()
targets = ["q_proj", "k_proj", "v_proj", "o_proj"]
adapters = peft.LoraConfig(r=16, target_modules=targets, lora_dropout=0.1, task_type="CAUSAL_LM")
model = peft.get_peft_model(model, adapters)
policy = peft.utils.other.fsdp_auto_wrap_policy(model)
layers = model.get_base_model().model.layers
model = FullyShardedDataParallel(model, auto_wrap_policy=policy, device_id=0).train()
for layer in layers:
    layer.forward = functools.partial(checkpointed, layer.forward)
optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])
for _ in range(100):
    tokens = torch.randint(config.vocab_size, (flags.batch, flags.seq), device="cuda")
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
