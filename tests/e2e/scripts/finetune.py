"""Fine-tunes a Llama of any size with the Trainer on a GPU, as people do.

MODEL is a folder with weights, or a config.json for random ones.
"""

import argparse
import os

import torch
import transformers

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--batch", type=int, default=1)
parser.add_argument("--seq", type=int, default=2048)
parser.add_argument("--steps", type=int, default=10_000)
parser.add_argument("--lora", action="store_true")
parser.add_argument("--uneven", action="store_true", help="rows are shorter, but for a late one")
parser.add_argument("--every", type=int, default=500, help="steps between evaluations and saves")
flags = parser.parse_args()
torch.manual_seed(0)

if os.path.isdir(flags.model):
    model = transformers.AutoModelForCausalLM.from_pretrained(flags.model, dtype=torch.bfloat16)
else:
    config = transformers.AutoConfig.from_pretrained(flags.model)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
if flags.lora:
    import peft

    model = peft.get_peft_model(model, peft.LoraConfig(r=8, task_type="CAUSAL_LM"))


def collate(rows):
    lengths = torch.tensor([row["input_ids"] for row in rows])
    mask = (torch.arange(int(lengths.max())) < lengths[:, None]).long()
    return {"input_ids": mask, "attention_mask": mask, "labels": mask}


rows = [{"input_ids": flags.seq // 2 - at % 7 if flags.uneven else flags.seq} for at in range(600)]
rows[-50] = {"input_ids": flags.seq}
arguments = transformers.TrainingArguments(
    "output",
    per_device_train_batch_size=flags.batch,
    per_device_eval_batch_size=flags.batch,
    max_steps=flags.steps,
    bf16=True,
    eval_strategy="steps",
    eval_steps=flags.every,
    save_steps=flags.every,
    save_total_limit=1,
    disable_tqdm=True,
)
trainer = transformers.Trainer(model, arguments, collate, rows, rows[:8])
trainer.train()
trainer.save_model()
