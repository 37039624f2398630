"""The tasks: which class a model gets, and what it is trained on."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import transformers
from transformers import PretrainedConfig
from transformers.models.auto import modeling_auto

from ..protocol.errors import WorkerError
from . import audio, batches, images
from .config import nested_configs, parts_of
from .forms import Batch


@dataclass(frozen=True)
class Task:
    name: str
    auto_classes: tuple[str, ...]  # Without their "AutoModelFor".
    make_batch: Callable[[batches.Inputs], Batch]
    peft_task: str | None = None
    has_tokens: bool | None = True  # None: if the class takes them.
    media: tuple[str, ...] = ()  # Fed where the class takes them. It must take the first.
    usual_side: int = 224  # Of an image, where the config has none.
    generates: bool = False
    is_counted: bool = False  # Whether flops.py knows its arithmetic.


def _on_text(name: str, auto_class: str, make_batch: Any, peft_task: str | None) -> Task:
    generates = name in ("causal-lm", "seq2seq")
    return Task(name, (auto_class,), make_batch, peft_task, generates=generates, is_counted=True)


def _on_media(name: str, medium: str, make_batch: Any, *auto_classes: str, **more: Any) -> Task:
    return Task(name, auto_classes, make_batch, has_tokens=False, media=(medium,), **more)


# A model gets the first task that has the class its config names, or else the first that suits it.
TASKS = (
    Task(
        "image-text-to-text",
        ("ImageTextToText", "MultimodalLM", "CausalLM"),
        batches.text_about_media,
        media=("image", "audio"),
        usual_side=448,
        generates=True,
    ),
    Task(
        "speech-to-text",
        ("SpeechSeq2Seq", "MultimodalLM", "Seq2SeqLM"),
        batches.text_about_media,
        media=("audio",),
        generates=True,
    ),
    _on_media("ctc", "audio", batches.transcripts, "CTC"),
    _on_media("transducer", "audio", batches.transcripts, "RNNT", "TDT"),
    Task("contrastive", ("ZeroShotImageClassification",), batches.pairs, media=("image",)),
    Task(
        "masked-image-text",
        ("MaskedLM",),
        batches.text_about_media,
        media=("image",),
        usual_side=448,
    ),
    _on_text("seq2seq", "Seq2SeqLM", batches.other_tokens, "SEQ_2_SEQ_LM"),
    _on_text("masked-lm", "MaskedLM", batches.other_tokens, None),
    _on_text("causal-lm", "CausalLM", batches.next_token, "CAUSAL_LM"),
    _on_media(
        "image-classification",
        "image",
        batches.labelled_media,
        "ImageClassification",
        is_counted=True,
    ),
    _on_text(
        "sequence-classification", "SequenceClassification", batches.labelled_sequences, "SEQ_CLS"
    ),
    _on_text("token-classification", "TokenClassification", batches.labelled_tokens, "TOKEN_CLS"),
    _on_text("question-answering", "QuestionAnswering", batches.answer_spans, "QUESTION_ANS"),
    _on_media("audio-classification", "audio", batches.labelled_media, "AudioClassification"),
    _on_media("video-classification", "image", batches.labelled_media, "VideoClassification"),
    _on_media("object-detection", "image", batches.boxes, "ObjectDetection", usual_side=800),
    _on_media(
        "semantic-segmentation",
        "image",
        batches.labelled_pixels,
        "SemanticSegmentation",
        usual_side=512,
    ),
    _on_media(
        "universal-segmentation",
        "image",
        batches.object_masks,
        "UniversalSegmentation",
        usual_side=512,
    ),
    _on_media("masked-image-modeling", "image", batches.masked_patches, "MaskedImageModeling"),
    Task(
        "pretraining",
        ("PreTraining",),
        batches.pretraining_targets,
        has_tokens=None,
        media=("image",),
    ),
)
# For a class whose loss we cannot ask for. Its outputs are pulled towards zero.
FEATURES = Task("features", (), batches.unlabelled, has_tokens=None, media=("image", "audio"))

# Arguments by which a class is asked for a loss, or which it needs to have one.
_TARGETS = {"labels", "mask_labels", "return_loss", "start_positions", "bool_masked_pos", "noise"}
_MEDIA = {"image": images.ARGUMENTS, "audio": audio.ARGUMENTS}


@dataclass(frozen=True)
class Head:
    """A task, and the class that does it for one model."""

    task: Task
    class_name: str | None  # None for a model that brings its own code.
    auto_class: str | None = None

    @property
    def library_class(self) -> Any:
        return getattr(transformers, self.class_name) if self.class_name else None

    @functools.cached_property
    def takes(self) -> frozenset[str]:
        """The names of the arguments of its `forward`."""
        if self.library_class is None:
            usual = [_MEDIA[kind][0] for kind in self.task.media[:1]]
            return frozenset(["input_ids", "labels", *usual])
        return frozenset(inspect.signature(self.library_class.forward).parameters)

    @property
    def has_tokens(self) -> bool:
        return "input_ids" in self.takes if self.task.has_tokens is None else self.task.has_tokens

    def media(self, config: PretrainedConfig) -> list[str]:
        kinds = [kind for kind in self.task.media if self.takes & set(_MEDIA[kind])]
        # One class may serve models with and without a tower.
        names = [name for each in nested_configs(config) for name in parts_of(each)]
        hears = any(word in name for name in names for word in ("audio", "sound"))
        is_blind = vars(config).get("vision_config", True) is None
        kinds = kinds if hears else kinds[:1]
        return [kind for kind in kinds if not (is_blind and kind == "image")]

    def can_train(self) -> bool:
        """Whether the class takes the task's first medium, and a target for its loss."""
        task = self.task
        if (
            task.media
            and task.has_tokens is not None
            and not self.takes & set(_MEDIA[task.media[0]])
        ):
            return False
        return bool(self.takes & _TARGETS)


def named_class(config: PretrainedConfig) -> str | None:
    return next(iter(config.architectures or ()), None)


def _classes(auto_class: str, model_type: str) -> tuple[str, ...]:
    auto = getattr(modeling_auto, auto_class, None)  # Some are newer than transformers 4.
    names = auto._model_mapping._model_mapping.get(model_type, ()) if auto else ()
    return (names,) if isinstance(names, str) else tuple(names)


def _heads(config: PretrainedConfig) -> list[Head]:
    own_classes = getattr(config, "auto_map", None) or {}
    named = named_class(config)
    heads = []
    for task in TASKS:
        for number, auto_class in enumerate("AutoModelFor" + each for each in task.auto_classes):
            if names := _classes(auto_class, config.model_type):
                heads.append(Head(task, named if named in names else names[0], auto_class))
            elif auto_class in own_classes and number == 0:
                heads.append(Head(task, None, auto_class))
    heads = [head for head in heads if head.can_train()]
    config_class = getattr(getattr(transformers, named or "", None), "config_class", None)
    is_known = config_class is type(config)
    if bare := named if is_known else next(iter(_classes("AutoModel", config.model_type)), None):
        head = Head(FEATURES, bare)
        if head.has_tokens or head.media(config) or "past_values" in head.takes:
            heads.append(head)
    return heads


def choose_head(model_id: str, config: PretrainedConfig, wanted: str | None) -> Head:
    heads = _heads(config)
    if not heads:
        raise WorkerError(
            "input",
            f"{model_id} is a {config.model_type} model, which takes no text, image or sound "
            "that trainmark can make",
            "give it as FILE.py:FUNCTION, with inputs of your own",
        )
    named = [head for head in heads if head.class_name == named_class(config)]
    if wanted is None:
        # A bare encoder or a rare head for text gets the usual head. One for depth, say, is kept.
        kept = (
            head
            for head in named
            if head.task is not FEATURES or ("For" in str(head.class_name) and not head.has_tokens)
        )
        return next(kept, heads[0])
    for head in named + heads:
        if head.task.name == wanted:
            return head
    raise WorkerError(
        "input",
        f'{model_id} cannot do the task "{wanted}"',
        "give --task one of " + ", ".join(dict.fromkeys(head.task.name for head in heads)),
    )
