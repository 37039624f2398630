"""Models of the transformers library, built from their config."""

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from transformers import PretrainedConfig

from ..protocol.errors import WorkerError, one_line
from ..protocol.request import ModelSpec, Trial
from .audio import usual_seconds
from .batches import Inputs, Media
from .blueprint import Blueprint, Description, Flops, Notes
from .config import (
    make_config,
    missing_library,
    nested_configs,
    parts_of,
    read_config,
    shape_of,
    text_config,
)
from .custom import CustomModel, is_custom
from .flops import count_flops
from .forms import Batch, shapes_in
from .generation import greedy_tokens
from .images import image_sides, with_image_side
from .layout_facts import layout_facts
from .media import TEXT_BESIDE, MediaSearch, without_targets
from .misfits import refusing
from .overrides import overridden
from .own_losses import match_boxes_in_fp32, stand_in_loss
from .pretrained import load_pretrained
from .tasks import FEATURES, Head, Task, choose_head, named_class
from .tensor_styles import can_follow
from .weights import weightless

_SPECIAL_TOKENS = ("pad_token_id", "decoder_start_token_id")
# A build with a smaller share of the named model's body is only a part of that model.
_LEAST_SHARE = 0.95


def load_blueprint(spec: ModelSpec) -> Blueprint:
    return CustomModel(spec.id) if is_custom(spec.id) else TransformersModel.load(spec)


def import_architecture(spec: ModelSpec) -> None:
    """Imports the model's module, where that takes no download and none of the model's own code."""
    if spec.config is not None and not (spec.trust_remote_code and "auto_map" in spec.config):
        TransformersModel.load(spec).head.library_class  # noqa: B018


@dataclass(frozen=True)
class TransformersModel:
    spec: ModelSpec
    values: dict[str, Any]
    config: PretrainedConfig
    head: Head
    # The media found for each image size and clip length. A copy with fewer layers shares this.
    _found: dict[Any, tuple[Media, Notes]] = field(default_factory=dict, compare=False)

    @classmethod
    def load(cls, spec: ModelSpec) -> "TransformersModel":
        values = read_config(spec)
        config = make_config(spec, overridden(spec, values))
        return cls(spec, values, config, choose_head(spec.id, config, spec.task))

    @property
    def task(self) -> Task:
        return self.head.task

    @property
    def generates(self) -> bool:
        return self.task.generates

    def describe(self) -> Description:
        shape = shape_of(self.config)
        attention = None
        if model_class := self.head.library_class:
            attention = "sdpa" if model_class._supports_sdpa else "eager"
        kinds = self.head.media(self.config)
        return Description(
            id=self.spec.id,
            config=self.values,
            task=self.task.name,
            has_tokens=self.head.has_tokens,
            max_context=shape.max_context if self.head.has_tokens else None,
            is_rotary=shape.is_rotary,
            has_images="image" in kinds,
            image_size=self._own_side() if "image" in kinds else None,
            audio_seconds=usual_seconds(self.config) if "audio" in kinds else None,
            attention=attention,
            layers=shape.layers,
            heads=shape.heads,
            kv_heads=shape.kv_heads,
            has_tp_plan=can_follow(getattr(text_config(self.config), "base_model_tp_plan", None)),
            **layout_facts(self.config, model_class),
        )

    def media(self, trial: Trial) -> Media:
        """Each sample's image and clip."""
        return self._search_media(trial)[0]

    def outline(self, trial: Trial | None = None) -> torch.nn.Module:
        """The model without weights. Draws no random number."""
        with torch.random.fork_rng(devices=[]), torch.device("cpu"), weightless():
            return self._build(self._training_config(trial or Trial(), Notes()))

    def create(self, trial: Trial, dtype: torch.dtype, notes: Notes) -> torch.nn.Module:
        return self._create(trial, dtype, notes, _from_config)

    def create_with_own_weights(
        self, trial: Trial, dtype: torch.dtype, notes: Notes
    ) -> torch.nn.Module | None:
        if not self.spec.has_real_weights:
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
        media, found = self._search_media(trial)
        notes.warnings += found.warnings
        self._check_context(trial, media, notes)
        model = self._build(self._training_config(trial, notes), dtype, trial.attention, make)
        self._note_differences(model, notes)
        if self.task.name == "object-detection" and dtype != torch.float32:
            match_boxes_in_fp32(model)
        notes.settings["architecture"] = type(model).__name__
        notes.settings["attention"] = str(model.config._attn_implementation)
        if media.by_kind:
            places = f", as {media.tokens} of the tokens" if media.tokens else ""
            notes.settings["inputs"] = shapes_in(media.form) + places
        return model.train()

    def _build(
        self,
        config: PretrainedConfig,
        dtype: torch.dtype = torch.float32,
        attention: str | None = None,
        make: Callable[..., torch.nn.Module] | None = None,
    ) -> torch.nn.Module:
        options: dict[str, Any] = {"dtype": dtype}
        # Left to itself, transformers gives sdpa to the parts that have it, and does not refuse
        # a model for one that lacks it, such as a convolutional backbone.
        is_own = attention == "sdpa" == self.describe().attention and parts_of(config)
        if attention and not is_own:
            options["attn_implementation"] = attention
        maker = self.head.library_class
        if self.head.auto_class and (maker is None or self._needs_auto_class(maker)):
            maker = getattr(transformers, self.head.auto_class)
            options["trust_remote_code"] = self.spec.trust_remote_code
        with self._refusing("cannot be built from this config", "check the config, and any --set"):
            try:
                return (make or _from_config)(maker, config=config, **options)
            except (ValueError, ImportError) as error:
                if not attention or "attention" not in str(error).lower():
                    raise
                raise WorkerError(
                    "unsupported",
                    f"{self.spec.id} cannot use {attention} attention here: {one_line(error)}",
                    "choose another --attention",
                ) from error

    def lora_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"task_type": self.task.peft_task}
        if self.task.name.endswith("classification") and not self.head.has_tokens:
            options["modules_to_save"] = ["classifier"]  # As peft does by itself for text.
        return options

    def make_batch(self, trial: Trial, dtype: torch.dtype, device: torch.device) -> Batch:
        size = trial.batch, trial.seq or 0, dtype, device
        batch = self.task.make_batch(Inputs(self.config, self.head.takes, self.media(trial), *size))
        if (
            self._resizes(trial)
            and self._keeps_position_tables
            and "interpolate_pos_encoding" in self.head.takes
        ):
            batch["interpolate_pos_encoding"] = True
        return batch

    def loss(self, model: torch.nn.Module, batch: Batch) -> torch.Tensor:
        with self._refusing_inputs():
            output = model(**batch)
            if self.task is FEATURES:
                return stand_in_loss(output)
            if output.loss is None:
                raise ValueError("it returns no loss")
            return output.loss.mean() if output.loss.dim() else output.loss

    def predict(self, model: torch.nn.Module, batch: Batch) -> Any:
        with self._refusing_inputs():
            return model(**without_targets(self.head, batch))

    def generate(self, model: torch.nn.Module, batch: Batch) -> Iterator[torch.Tensor]:
        inputs = without_targets(self.head, batch)
        if "input_ids" in inputs and "decoder_input_ids" in inputs:
            del inputs["decoder_input_ids"]
            if self.config.is_encoder_decoder:  # The prompt is the encoder's.
                start = getattr(self.config, "decoder_start_token_id", None) or 0
                prompt = inputs["input_ids"]
                inputs["decoder_input_ids"] = prompt.new_full((len(prompt), 1), start)
        with self._refusing_inputs():
            yield from greedy_tokens(model, inputs)

    def flops(self, model: torch.nn.Module, trial: Trial) -> Flops | None:
        if self._resizes(trial):
            config = with_image_side(self.config, trial.image_size or 0)
            return count_flops(model, config, self.task, trial.seq)
        return count_flops(model, self.config, self.task, trial.seq)

    def _needs_auto_class(self, model_class: Any) -> bool:
        """Only an Auto class finds a model's own code, or picks the class's part of a config."""
        return self.spec.trust_remote_code or model_class.config_class is not type(self.config)

    def _own_side(self) -> int | None:
        try:
            height, width = image_sides(self.config, self.task.usual_side)
        except ImportError as error:
            raise missing_library(self.spec, error) from error
        return height if height == width else None

    def _resizes(self, trial: Trial) -> bool:
        return trial.image_size is not None and trial.image_size != self._own_side()

    @property
    def _keeps_position_tables(self) -> bool:
        """Whether position embeddings must keep the size that they were trained at."""
        return self.spec.has_real_weights

    def _search_media(self, trial: Trial) -> tuple[Media, Notes]:
        side = trial.image_size if self._resizes(trial) else None
        if (key := (side, trial.audio_seconds)) not in self._found:
            config = self._training_config(trial, Notes())
            build = functools.partial(self.outline, trial)
            search = MediaSearch(self.spec.id, config, self.head, build)
            with torch.random.fork_rng(devices=[]), torch.device("cpu"):
                self._found[key] = search.find(*key), search.notes
        return self._found[key]

    def _refusing_inputs(self) -> contextlib.AbstractContextManager[None]:
        return self._refusing(
            "does not run on the inputs that trainmark makes",
            "check the sizes asked for, or give it as FILE.py:FUNCTION with inputs of your own",
        )

    def _refusing(self, what: str, hint: str) -> contextlib.AbstractContextManager[None]:
        return refusing(self.spec, f"{self.head.class_name or self.spec.id} {what}", hint)

    def _note_differences(self, model: torch.nn.Module, notes: Notes) -> None:
        """Warns if what is measured is not the class that the config names, with its own loss."""
        built, named = type(model).__name__, named_class(self.config)
        if self.task is FEATURES:
            text = f"{built} is trained on the mean square of its outputs, in place of a real loss"
            notes.warn("model-differs", text)
        usual = choose_head(self.spec.id, self.config, None)
        named = named or (None if usual == self.head else usual.class_name)
        if named and named != built and (usual == self.head or self._is_part(model, usual)):
            text = f"the config is that of {named}, and the task {self.task.name} builds {built}"
            notes.warn("model-differs", text)

    def _is_part(self, model: torch.nn.Module, whole: Head) -> bool:
        body = TransformersModel(self.spec, self.values, self.config, whole).outline().base_model
        return model.num_parameters() < _LEAST_SHARE * sum(w.numel() for w in body.parameters())

    def _check_context(self, trial: Trial, media: Media, notes: Notes) -> None:
        if not self.head.has_tokens:
            return
        if not trial.seq:
            raise WorkerError("input", f"{self.spec.id} needs a context length", "give --seq")
        if media.tokens and trial.seq < media.tokens + TEXT_BESIDE:
            raise WorkerError(
                "unsupported",
                f"the {' and '.join(media.by_kind)} of a sample take {media.tokens} tokens, "
                f"which leaves no text in a context of {trial.seq}",
                "raise --seq, or lower --image-size or --audio-seconds",
            )
        shape = shape_of(self.config)
        limit = shape.max_context
        # The last new token is never read, and a decoder's positions are apart from its encoder's.
        read = trial.new_tokens + (0 if self.task.name == "seq2seq" else trial.seq - 1)
        longest = max(trial.seq, read if trial.infers and self.generates else 0)
        if limit is None or longest <= limit:
            return
        if shape.is_rotary:
            notes.warn(
                "beyond-context",
                f"a context of {longest} is beyond the {limit} that the config states; "
                "rotary positions allow it, but the model was not trained for it",
            )
        elif trial.seq > limit:
            raise WorkerError(
                "input",
                f"a context of {trial.seq} is longer than the {limit} that {self.spec.id} allows",
                f"use --seq {limit} or less",
            )
        else:
            raise WorkerError(
                "input",
                f"a context of {trial.seq} and {trial.new_tokens} new tokens "
                f"are more than the {limit} that {self.spec.id} allows",
                "lower --seq or --new-tokens",
            )

    def _training_config(self, trial: Trial, notes: Notes) -> PretrainedConfig:
        config = copy.deepcopy(self.config)
        if self._resizes(trial) and not self._keeps_position_tables:
            config = with_image_side(config, trial.image_size or 0)
        config.return_dict = True
        text = text_config(config)
        config.use_cache = text.use_cache = False
        if getattr(config, "languages", None) and not getattr(config, "default_language", None):
            config.default_language = config.languages[0]  # X-MOD has an adapter for each.
        # Some heads cannot run without these, which a tokenizer would have supplied.
        if self.task.name in ("sequence-classification", "seq2seq") or (
            self.task.generates and "decoder_input_ids" in self.head.takes
        ):
            for each, name in itertools.product((config, text), _SPECIAL_TOKENS):
                if getattr(each, name, None) is None:
                    setattr(each, name, 0)
        if not trial.infers:
            _keep_all_layers(config, notes)
        if getattr(config, "use_pretrained_backbone", None):
            config.use_pretrained_backbone = False  # transformers 4 would download its weights.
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


def _keep_all_layers(config: PretrainedConfig, notes: Notes) -> None:
    """With LayerDrop a step's memory is chance, and a long run meets a step that drops nothing."""
    rates = [
        (each, name)
        for each in nested_configs(config)
        for name, value in vars(each).items()
        if "layerdrop" in name and value
    ]
    for each, name in rates:
        setattr(each, name, 0.0)
    if rates:
        text = "LayerDrop is off, so this is the largest and slowest step that the model can take"
        notes.warn("recipe-differs", text)


def _from_config(maker: Any, **options: Any) -> torch.nn.Module:
    is_auto = not issubclass(maker, torch.nn.Module)
    return (maker.from_config if is_auto else maker._from_config)(**options)
