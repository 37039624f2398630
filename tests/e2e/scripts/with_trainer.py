"""Trains the Llama of planted.py with the Trainer, or under --mode=sft with TRL's SFTTrainer."""

import transformers
from planted import BATCH, FLAGS, WORDS, Optimizer, collate, delay, llama, rows


class Log(transformers.TrainerCallback):
    def on_log(self, args, state, control, logs=None, **_):
        if "loss" in logs:
            print("loss", float(logs["loss"]).hex())
        delay("other")


model = llama()
settings = {
    "output_dir": "output",
    "per_device_train_batch_size": BATCH,
    "gradient_accumulation_steps": FLAGS.accumulate,
    "max_steps": FLAGS.steps,
    "logging_steps": 1,
    "save_strategy": "no",
    "disable_tqdm": True,
    "use_cpu": True,
}
parts = {
    "data_collator": collate,
    "optimizers": (Optimizer(model.parameters()), None),
    "callbacks": [Log()],
}
if FLAGS.mode == "sft":
    import datasets
    import pyarrow
    import tokenizers
    import trl

    words = tokenizers.models.WordLevel({str(word): word for word in range(WORDS)}, "0")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words), pad_token="0", eos_token="1"
    )
    trainer = trl.SFTTrainer(
        model,
        trl.SFTConfig(**settings, bf16=False, gradient_checkpointing=False),
        # This version of datasets cannot hash a table by itself.
        train_dataset=datasets.Dataset(pyarrow.Table.from_pylist(rows()), fingerprint="rows"),
        processing_class=tokenizer,
        **parts,
    )
else:
    arguments = transformers.TrainingArguments(**settings)
    trainer = transformers.Trainer(model, arguments, train_dataset=rows(), **parts)
trainer.train()
