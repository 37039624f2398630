"""Models of the transformers library, built from their config."""

import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import PretrainedConfig

from ..protocol.errors import WorkerError, one_line
from ..protocol.request import ModelSpec, Trial
from .blueprint import Blueprint, Description, Flops, Notes
from .config import make_config, read_config, shape_of, text_config
from .custom import CustomModel, is_custom
from .flops import count_flops
from .generation import greedy_tokens
from .layout_facts import layout_facts
from .pretrained import load_pretrained
from .tasks import Batch, Inputs, Task, choose_task
from .tensor_styles import can_follow

_INPUTS = ("input_ids", "pixel_values")  # The rest of a batch is for its loss.


def load_blueprint(spec: ModelSpec) -> Blueprint:
    return CustomModel(spec.id) if is_custom(spec.id) else TransformersModel.load(spec)


def import_architecture(spec: ModelSpec) -> None:
    """Imports the model's module, where that takes no download and none of the model's own code."""
    if spec.config is not None and not (spec.trust_remote_code and "auto_map" in spec.config):
        TransformersModel.load(spec).library_class()


@dataclass(frozen=True)
class TransformersModel:
    spec: ModelSpec
    values: dict[str, Any]
    config: PretrainedConfig
    task: Task

    @classmethod
    def load(cls, spec: ModelSpec) -> "TransformersModel":
        values = read_config(spec)
        config = make_config(spec, values)
        return cls(spec, values, config, choose_task(spec.id, config, spec.task))

    @property
    def generates(self) -> bool:
        return self.task.name in ("causal-lm", "seq2seq")

    def library_class(self) -> Any:
        """None for a model that brings its own code."""
        names = self.task.class_names(self.config.model_type)
        return getattr(transformers, names[0]) if names else None

    def describe(self) -> Description:
        shape = shape_of(self.config)
        attention = None
        if model_class := self.library_class():
            attention = "sdpa" if model_class._supports_sdpa else "eager"
        return Description(
            id=self.spec.id,
            config=self.values,
            task=self.task.name,
            has_tokens=self.task.has_tokens,
            max_context=shape.max_context if self.task.has_tokens else None,
            attention=attention,
            layers=shape.layers,
            heads=shape.heads,
            kv_heads=shape.kv_heads,
            has_tp_plan=can_follow(getattr(text_config(self.config), "base_model_tp_plan", None)),
            **layout_facts(self.config, model_class),
        )

    def create(self, trial: Trial, dtype: torch.dtype, notes: Notes) -> torch.nn.Module:
        return self._create(trial, dtype, notes, lambda auto, **more: auto.from_config(**more))

    def create_with_own_weights(
        self, trial: Trial, dtype: torch.dtype, notes: Notes
    ) -> torch.nn.Module | None:
        if self.spec.options.get("weights") != "true":
            return None
        if trial.method == "gptq-lora" or getattr(self.config, "quantization_config", None):
            message = "real weights are not loaded for gptq-lora, or from a quantised checkpoint"
            raise WorkerError("unsupported", message, "leave out --weights")
        return self._create(
            trial, dtype, notes, functools.partial(load_pretrained, self.spec, notes)
        )

    def _create(
        self, trial: Trial, dtype: torch.dtype, notes: Notes, make: Callable[..., torch.nn.Module]
    ) -> torch.nn.Module:
        self._check_context(trial)
        options = {"dtype": dtype, "trust_remote_code": self.spec.trust_remote_code}
        if trial.attention:
            options["attn_implementation"] = trial.attention
        auto_class = getattr(transformers, self.task.auto_class)
        try:
            model = make(auto_class, config=self._training_config(notes), **options)
        except (ValueError, ImportError) as error:
            if not trial.attention or "attention" not in str(error).lower():
                raise
            raise WorkerError(
                "unsupported",
                f"{self.spec.id} cannot use {trial.attention} attention here: {one_line(error)}",
                "choose another --attention",
            ) from error
        notes.settings["architecture"] = type(model).__name__
        notes.settings["attention"] = str(model.config._attn_implementation)
        return model.train()

    def lora_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"task_type": self.task.peft_task}
        if not self.task.has_tokens:
            options["modules_to_save"] = ["classifier"]  # As peft does by itself for text.
        return options

    def make_batch(self, trial: Trial, dtype: torch.dtype, device: torch.device) -> Batch:
        return self.task.make_batch(Inputs(self.config, trial.batch, trial.seq or 0, dtype, device))

    def loss(self, model: torch.nn.Module, batch: Batch) -> torch.Tensor:
        return model(**batch).loss

    def predict(self, model: torch.nn.Module, batch: Batch) -> None:
        inputs = {name: each for name, each in batch.items() if name in _INPUTS}
        if self.task.name == "seq2seq":
            inputs["decoder_input_ids"] = batch["labels"]
        model(**inputs)

    def generate(self, model: torch.nn.Module, batch: Batch) -> Iterator[torch.Tensor]:
        return greedy_tokens(model, batch["input_ids"])

    def flops(self, model: torch.nn.Module, trial: Trial) -> Flops | None:
        return count_flops(model, self.config, self.task, trial.seq)

    def _check_context(self, trial: Trial) -> None:
        if not self.task.has_tokens:
            return
        if not trial.seq:
            raise WorkerError("input", f"{self.spec.id} needs a context length", "give --seq")
        limit = shape_of(self.config).max_context
        if limit is not None and trial.seq > limit:
            raise WorkerError(
                "input",
                f"a context of {trial.seq} is longer than the {limit} that {self.spec.id} allows",
                f"use --seq {limit} or less",
            )
        # The last new token is never read, and a decoder's positions are apart from its encoder's.
        read = trial.new_tokens + (trial.seq - 1 if self.task.name == "causal-lm" else 0)
        if limit is not None and trial.infers and self.generates and read > limit:
            raise WorkerError(
                "input",
                f"a context of {trial.seq} and {trial.new_tokens} new tokens "
                f"are more than the {limit} that {self.spec.id} allows",
                "lower --seq or --new-tokens",
            )

    def _training_config(self, notes: Notes) -> PretrainedConfig:
        config = copy.deepcopy(self.config)
        config.return_dict = True
        text = text_config(config)
        text.use_cache = False
        # Some heads cannot run without these, which a tokenizer would have supplied.
        if self.task.name in ("sequence-classification", "seq2seq"):
            for name in ("pad_token_id", "decoder_start_token_id"):
                if getattr(text, name, None) is None:
                    setattr(text, name, 0)
        if self.task.name == "causal-lm" and getattr(text, "is_decoder", None) is False:
            text.is_decoder = True
        if self.task.name == "question-answering":
            config.num_labels = 2  # Start and end.
        if getattr(config, "quantization_config", None) is not None:
            del config.quantization_config
            notes.warn(
                "model-differs",
                "the config's own quantisation is not used: --method and --precision decide",
            )
        return config
