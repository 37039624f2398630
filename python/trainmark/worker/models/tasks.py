"""The tasks: which head a model gets, and what one batch of synthetic inputs looks like."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers import PretrainedConfig
from transformers.models.auto import modeling_auto

from ..protocol.errors import WorkerError
from .config import first_count, text_config

Batch = dict[str, torch.Tensor]

_USUAL_IMAGE_SIDE = 224


@dataclass(frozen=True)
class Inputs:
    """The size, type and place of a batch."""

    config: PretrainedConfig
    batch: int
    seq: int
    dtype: torch.dtype
    device: torch.device

    def below(self, limit: int, *shape: int) -> torch.Tensor:
        return torch.randint(limit, (self.batch, *shape), device=self.device)

    def tokens(self) -> torch.Tensor:
        return self.below(text_config(self.config).vocab_size, self.seq)


def image_size(config: PretrainedConfig) -> tuple[int, int]:
    size = getattr(config, "image_size", None) or _USUAL_IMAGE_SIDE
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def _next_token(inputs: Inputs) -> Batch:
    tokens = inputs.tokens()
    return {"input_ids": tokens, "labels": tokens}


def _other_tokens(inputs: Inputs) -> Batch:
    return {"input_ids": inputs.tokens(), "labels": inputs.tokens()}


def _sample_labels(inputs: Inputs) -> torch.Tensor:
    if getattr(inputs.config, "problem_type", None) in ("regression", "multi_label_classification"):
        return inputs.below(2, inputs.config.num_labels).to(inputs.dtype)
    if inputs.config.num_labels == 1:  # transformers takes one label to mean regression.
        return inputs.below(2, 1).to(inputs.dtype)
    return inputs.below(inputs.config.num_labels)


def _labelled_sequences(inputs: Inputs) -> Batch:
    tokens = inputs.tokens()
    end = getattr(inputs.config, "eos_token_id", None)
    if inputs.config.is_encoder_decoder and isinstance(end, int):
        # BART and T5 classify at the end token, and want exactly as many in every sample.
        tokens.masked_fill_(tokens == end, end + 1 if end == 0 else end - 1)
        tokens[:, -1] = end
    return {"input_ids": tokens, "labels": _sample_labels(inputs)}


def _labelled_tokens(inputs: Inputs) -> Batch:
    labels = inputs.below(inputs.config.num_labels, inputs.seq)
    return {"input_ids": inputs.tokens(), "labels": labels}


def _answer_spans(inputs: Inputs) -> Batch:
    return {
        "input_ids": inputs.tokens(),
        "start_positions": inputs.below(inputs.seq),
        "end_positions": inputs.below(inputs.seq),
    }


def _labelled_images(inputs: Inputs) -> Batch:
    channels = first_count(inputs.config, "num_channels") or 3
    shape = (inputs.batch, channels, *image_size(inputs.config))
    pixels = torch.randn(shape, dtype=inputs.dtype, device=inputs.device)
    return {"pixel_values": pixels, "labels": _sample_labels(inputs)}


@dataclass(frozen=True)
class Task:
    name: str
    auto_class: str
    class_table: str  # In `modeling_auto`: model type to class name.
    peft_task: str | None
    make_batch: Callable[[Inputs], Batch]
    has_tokens: bool = True

    def class_names(self, model_type: str) -> tuple[str, ...]:
        names = getattr(modeling_auto, self.class_table).get(model_type, ())
        return (names,) if isinstance(names, str) else tuple(names)

    def suits(self, config: PretrainedConfig) -> bool:
        own_classes = getattr(config, "auto_map", None) or {}
        return bool(self.class_names(config.model_type)) or self.auto_class in own_classes


# Where a config names no architecture, the first task that suits it is taken.
TASKS = (
    Task(
        "seq2seq",
        "AutoModelForSeq2SeqLM",
        "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES",
        "SEQ_2_SEQ_LM",
        _other_tokens,
    ),
    Task(
        "masked-lm",
        "AutoModelForMaskedLM",
        "MODEL_FOR_MASKED_LM_MAPPING_NAMES",
        None,
        _other_tokens,
    ),
    Task(
        "causal-lm",
        "AutoModelForCausalLM",
        "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES",
        "CAUSAL_LM",
        _next_token,
    ),
    Task(
        "image-classification",
        "AutoModelForImageClassification",
        "MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES",
        None,
        _labelled_images,
        has_tokens=False,
    ),
    Task(
        "sequence-classification",
        "AutoModelForSequenceClassification",
        "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES",
        "SEQ_CLS",
        _labelled_sequences,
    ),
    Task(
        "token-classification",
        "AutoModelForTokenClassification",
        "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING_NAMES",
        "TOKEN_CLS",
        _labelled_tokens,
    ),
    Task(
        "question-answering",
        "AutoModelForQuestionAnswering",
        "MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES",
        "QUESTION_ANS",
        _answer_spans,
    ),
)


def choose_task(model_id: str, config: PretrainedConfig, wanted: str | None) -> Task:
    possible = [task for task in TASKS if task.suits(config)]
    if not possible:
        raise WorkerError(
            "input",
            f"{model_id} is a {config.model_type} model, which has none of the supported tasks",
            "they are " + ", ".join(task.name for task in TASKS),
        )
    if wanted is None:
        declared = set(config.architectures or ())
        named = (task for task in possible if declared & set(task.class_names(config.model_type)))
        return next(named, possible[0])
    for task in possible:
        if task.name == wanted:
            return task
    raise WorkerError(
        "input",
        f'{model_id} cannot do the task "{wanted}"',
        "give --task one of " + ", ".join(task.name for task in possible),
    )
