"""A batch of synthetic inputs, and the targets of each task."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field

import torch
from transformers import PretrainedConfig

from .config import first_count, nested_configs, text_config
from .forms import Batch, Form, batch_of, noise
from .images import patches_in

_CHARACTERS = 256  # For a model that reads them as they are, and has no vocabulary.
_QUESTION = 32  # Tokens that a Q-Former reads beside the image.
_ENCLOSING = {"image": ("vision", "image"), "audio": ("audio",)}
_SERIES = ("context_length", "num_input_channels")
_WORDS = 1000  # Ordinary tokens are drawn from the first so many.
_OBJECTS = 7  # In an image, as COCO has on average.
_LABELS_A_SECOND = 4  # About the words' pieces in speech, and fewer than any encoder's frames.
_MASKED_PART = 2  # Every second patch.


@dataclass(frozen=True)
class Medium:
    """One sample's image or clip."""

    form: Form
    token: int | None = None  # The placeholder that stands for it in the text.
    tokens: int = 0  # How many placeholders it takes.


@dataclass(frozen=True)
class Media:
    by_kind: dict[str, Medium] = field(default_factory=dict)  # "image" and "audio".
    sides: tuple[int, int] = (0, 0)
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return sum(each.tokens for each in self.by_kind.values())

    @property
    def form(self) -> Form:
        return {name: part for each in self.by_kind.values() for name, part in each.form.items()}


@dataclass(frozen=True)
class Inputs:
    """The size, type and place of a batch."""

    config: PretrainedConfig
    takes: Collection[str]  # The names of the model's arguments.
    media: Media
    batch: int
    seq: int
    dtype: torch.dtype
    device: torch.device

    def below(self, limit: int, *shape: int) -> torch.Tensor:
        return torch.randint(limit, (self.batch, *shape), device=self.device)

    def tokens(self) -> torch.Tensor:
        return self.below(self.vocabulary, self.seq)

    @property
    def vocabulary(self) -> int:
        names = ("vocab_size", "tgt_vocab_size")
        places = (text_config(self.config), *nested_configs(self.config))
        counts = filter(None, (first_count(each, *names) for each in places))
        return next(counts, _CHARACTERS)

    def of_media(self) -> Batch:
        return batch_of(self.media.form, self.batch, self.dtype, self.device)

    def ordinary_tokens(self, length: int) -> torch.Tensor:
        """Random tokens on the host, without any that the config gives a special meaning."""
        special = {
            value
            for each in nested_configs(self.config)
            for name, value in vars(each).items()
            if name.endswith(("token_id", "token_index")) and isinstance(value, int)
        }
        # Chameleon's codes of images, which its head may never give.
        named = getattr(self.config, "vocabulary_map", None) or {}
        special |= {each for name, each in named.items() if name.startswith("IMGIMG")}
        words = (each for each in range(self.vocabulary) if each not in special)
        ordinary = list(itertools.islice(words, _WORDS))
        chosen = torch.randint(len(ordinary), (self.batch, length), device="cpu")
        return torch.tensor(ordinary, device="cpu")[chosen]

    def prompt(self) -> Batch:
        """Text that holds a place for each image and clip, with what marks those places."""
        tokens = self.ordinary_tokens(self.seq)
        is_image = torch.zeros_like(tokens)
        start = 1
        for kind, medium in self.media.by_kind.items():
            if medium.token is None:
                continue
            for edge, place in (("start", start - 1), ("end", start + medium.tokens)):
                names = [f"{word}_{edge}_token_id" for word in _ENCLOSING[kind]]
                if (mark := first_count(self.config, *names)) and mark < self.vocabulary:
                    tokens[:, place] = mark
            tokens[:, start : start + medium.tokens] = medium.token
            is_image[:, start : start + medium.tokens] = kind == "image"
            start += medium.tokens + 2
        text = {"input_ids": tokens}
        marks = ["mm_token_type_ids", "moe_mm_token_type_ids", "image_embeds_position_mask"]
        if "mm_token_type_ids" not in self.takes and self.media.tokens:
            marks.append("token_type_ids")
        text |= {name: is_image for name in marks if name in self.takes}
        if "qformer_input_ids" in self.takes:
            text["qformer_input_ids"] = self.ordinary_tokens(min(self.seq, _QUESTION))
        if "image_attention_mask" in self.takes and "image_sizes" not in self.takes:
            text["image_attention_mask"] = torch.ones_like(tokens)[..., None]
            text["attention_mask"] = torch.ones_like(tokens)
        return {name: each.to(self.device) for name, each in text.items()}


def next_token(inputs: Inputs) -> Batch:
    tokens = inputs.tokens()
    return {"input_ids": tokens, "labels": tokens}


def other_tokens(inputs: Inputs) -> Batch:
    return {"input_ids": inputs.tokens(), "labels": inputs.tokens()}


def _sample_labels(inputs: Inputs) -> torch.Tensor:
    if getattr(inputs.config, "problem_type", None) in ("regression", "multi_label_classification"):
        return inputs.below(2, inputs.config.num_labels).to(inputs.dtype)
    if inputs.config.num_labels == 1:  # transformers takes one label to mean regression.
        return inputs.below(2, 1).to(inputs.dtype)
    return inputs.below(inputs.config.num_labels)


def _text(inputs: Inputs, tokens: torch.Tensor) -> Batch:
    """Models of documents also take the box of each word."""
    if "bbox" not in inputs.takes:
        return {"input_ids": tokens}
    return {"input_ids": tokens, "bbox": tokens.new_zeros(*tokens.shape, 4)}


def labelled_sequences(inputs: Inputs) -> Batch:
    tokens = inputs.tokens()
    end = getattr(inputs.config, "eos_token_id", None)
    if inputs.config.is_encoder_decoder and isinstance(end, int):
        # BART and T5 classify at the end token, and want exactly as many in every sample.
        tokens.masked_fill_(tokens == end, end + 1 if end == 0 else end - 1)
        tokens[:, -1] = end
    return {"input_ids": tokens, "labels": _sample_labels(inputs)}


def labelled_tokens(inputs: Inputs) -> Batch:
    labels = inputs.below(inputs.config.num_labels, inputs.seq)
    return _text(inputs, inputs.tokens()) | {"labels": labels}


def answer_spans(inputs: Inputs) -> Batch:
    batch = _text(inputs, inputs.tokens())
    batch |= {name: inputs.below(inputs.seq) for name in ("start_positions", "end_positions")}
    if question := first_count(inputs.config, "question_token_id"):  # Splinter answers at it.
        batch["input_ids"][:, 0] = question
    return batch


def labelled_media(inputs: Inputs) -> Batch:
    return inputs.of_media() | {"labels": _sample_labels(inputs)}


def text_about_media(inputs: Inputs) -> Batch:
    """Text in one sequence with the image or clip, or as a decoder's target beside it."""
    has_places = any(each.token is not None for each in inputs.media.by_kind.values())
    reads_text = has_places or "bbox" in inputs.takes or "decoder_input_ids" not in inputs.takes
    if "input_ids" not in inputs.takes or not reads_text:
        labels = inputs.ordinary_tokens(inputs.seq).to(inputs.device)
        read = {"decoder_input_ids": labels} if "input_ids" in inputs.takes else {}
        return inputs.of_media() | read | {"labels": labels}
    text = inputs.prompt()
    if "bbox" in inputs.takes:
        text["bbox"] = text["input_ids"].new_zeros(inputs.batch, inputs.seq, 4, dtype=inputs.dtype)
    # A placeholder's id may lie beyond the words that the head can give.
    return inputs.of_media() | text | {"labels": text["input_ids"] % inputs.vocabulary}


def transcripts(inputs: Inputs) -> Batch:
    labels = inputs.ordinary_tokens(max(1, round(inputs.media.seconds * _LABELS_A_SECOND)))
    batch = {"labels": labels}
    if "decoder_input_ids" in inputs.takes:  # A transducer's, which start from the blank.
        blank = torch.full_like(labels[:, :1], inputs.config.blank_token_id)
        batch["decoder_input_ids"] = torch.cat([blank, labels], dim=1)
    return inputs.of_media() | {name: each.to(inputs.device) for name, each in batch.items()}


def pairs(inputs: Inputs) -> Batch:
    tokens = inputs.ordinary_tokens(inputs.seq).to(inputs.device)
    return inputs.of_media() | {"input_ids": tokens, "return_loss": True}


def boxes(inputs: Inputs) -> Batch:
    # Centres and sides from a quarter to a half, so that each box lies inside the image.
    places = (1 + torch.rand(inputs.batch, _OBJECTS, 4, device="cpu")) / 4
    classes = torch.randint(inputs.config.num_labels, (inputs.batch, _OBJECTS), device="cpu")
    labels = [
        {"class_labels": kinds.to(inputs.device), "boxes": where.to(inputs.device)}
        for kinds, where in zip(classes, places, strict=True)
    ]
    return inputs.of_media() | {"labels": labels}


def labelled_pixels(inputs: Inputs) -> Batch:
    labels = inputs.below(max(2, inputs.config.num_labels), *inputs.media.sides)
    return inputs.of_media() | {"labels": labels}


def object_masks(inputs: Inputs) -> Batch:
    masks = inputs.below(2, _OBJECTS, *inputs.media.sides).to(inputs.dtype)
    classes = inputs.below(inputs.config.num_labels, _OBJECTS)
    return inputs.of_media() | {"mask_labels": list(masks), "class_labels": list(classes)}


def masked_patches(inputs: Inputs) -> Batch:
    count = patches_in(inputs.config, inputs.media.sides)
    masked = (torch.arange(count, device="cpu") % _MASKED_PART == 0).repeat(inputs.batch, 1)
    return inputs.of_media() | {"bool_masked_pos": masked.to(inputs.device)}


def unlabelled(inputs: Inputs) -> Batch:
    batch = inputs.of_media()
    if "past_values" in inputs.takes:  # A time series, as long as the config says.
        shape = (first_count(inputs.config, each) for each in _SERIES)
        series = {"past_values": noise(1, *filter(None, shape))}
        batch |= batch_of(dict(series), inputs.batch, inputs.dtype, inputs.device)
    if "input_ids" in inputs.takes:
        batch |= inputs.prompt()
        if "decoder_input_ids" in inputs.takes:
            batch["decoder_input_ids"] = inputs.tokens()
    return batch


def pretraining_targets(inputs: Inputs) -> Batch:
    """A masked autoencoder needs none. BERT's kind predicts words, and the order of sentences."""
    batch = unlabelled(inputs)
    if "input_ids" not in batch:
        return batch
    orders = [
        each for each in ("next_sentence_label", "sentence_order_label") if each in inputs.takes
    ]
    words = inputs.tokens() if orders else inputs.below(2, inputs.seq)
    return batch | {"labels": words} | {name: inputs.below(2) for name in orders}
