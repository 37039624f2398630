"""Finds the form in which a model takes an image and a clip, and the tokens that they become.

A processor would know, but it is a download, and a bare config has none. So each form that the
model's arguments suggest is rehearsed, and the first that it takes is kept.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable

import torch
from transformers import PretrainedConfig

from ..protocol.errors import WorkerError, one_line
from .audio import audio_forms, padded_seconds, usual_seconds
from .batches import Inputs, Media, Medium
from .blueprint import Notes
from .config import nested_configs, parts_of, setting
from .forms import Batch, Form
from .images import image_forms, image_sides, side_step
from .rehearsal import Rehearsal
from .tasks import Head

_PLACEHOLDERS = {
    "image": ("image_token", "image_patch", "img_context_token", "video_token"),
    "audio": ("audio_token", "sound_context_token"),
}
# Words by which each kind of tower is known in the names of a config's parts.
_TOWERS = {"image": "vision", "audio": "audio|sound", "protein": "protein"}
TEXT_BESIDE = 6  # The fewest tokens beside an image and a clip, with those that enclose them.
_FOR_THE_LOSS = (
    "labels",
    "mask_labels",
    "class_labels",
    "return_loss",
    "start_positions",
    "end_positions",
    "next_sentence_label",
    "sentence_order_label",
)


def without_targets(head: Head, batch: Batch) -> Batch:
    """The inputs of a forward pass that computes no loss."""
    inputs = {name: each for name, each in batch.items() if name not in _FOR_THE_LOSS}
    decodes = head.task.name == "seq2seq" or "decoder_input_ids" in head.takes
    if decodes and head.task.name != "causal-lm" and head.task.generates:
        inputs["decoder_input_ids"] = batch["labels"]
    return inputs


@dataclasses.dataclass
class MediaSearch:
    model_id: str
    config: PretrainedConfig  # Made for the image's size already.
    head: Head
    build: Callable[[], torch.nn.Module]  # Without weights.
    notes: Notes = dataclasses.field(default_factory=Notes)
    reasons: dict[str, str] = dataclasses.field(default_factory=dict)  # Why a kind is left out.

    def find(self, side: int | None, seconds: float | None) -> Media:
        """A size of None is the model's own. Raises `WorkerError` for one that it cannot take."""
        kinds = self.head.media(self.config)
        media = Media()
        for kind in kinds:
            size = side if kind == "image" else seconds
            try:
                media = self._image(media, side) if kind == "image" else self._clip(media, seconds)
            except WorkerError as error:
                runs_without = (
                    self.head.task.generates and "decoder_input_ids" not in self.head.takes
                )
                runs_without = runs_without and kinds != ["audio"]
                if size is not None or error.kind != "unsupported" or not runs_without:
                    raise
                self.reasons[kind] = error.message
        self._note_idle_towers(media)
        return media

    def _note_idle_towers(self, media: Media) -> None:
        names = " ".join(name for each in nested_configs(self.config) for name in parts_of(each))
        for kind, words in _TOWERS.items():
            if kind not in media.by_kind and (kind in self.reasons or re.search(words, names)):
                reason = self.reasons.get(kind, f"the task {self.head.task.name} has none")
                text = f"the model's {kind} tower gets no input, and is not measured: {reason}"
                self.notes.warn("model-differs", text)
        if "pixel_values_images" in self.head.takes:  # It has a tower for each.
            self.notes.warn(
                "model-differs", "the model's video tower gets no input, and is not measured"
            )

    def _image(self, media: Media, side: int | None) -> Media:
        task = self.head.task
        sides = (side, side) if side else image_sides(self.config, task.usual_side)
        media = dataclasses.replace(media, sides=sides)
        forms = image_forms(self.config, self.head.takes, sides, "video" in task.name)
        if not self.head.has_tokens:  # Without a language model there is only one form.
            return dataclasses.replace(media, by_kind={"image": Medium(next(forms))})
        step = side_step(self.config)
        if side and side % step and "image_grid_thw" in self.head.takes:
            raise WorkerError(
                "input",
                f"{self.model_id} takes images whose side is a multiple of {step}, not {side}",
                f"use --image-size {max(step, round(side / step) * step)}",
            )
        hint = "leave out --image-size" if side else None
        return self._first_taken(media, "image", forms, f"an image of {sides[0]}x{sides[1]}", hint)

    def _clip(self, media: Media, seconds: float | None) -> Media:
        usual = usual_seconds(self.config)
        media = dataclasses.replace(media, seconds=seconds or usual)
        what = f"a clip of {media.seconds:g} s"
        hint = f"use --audio-seconds {usual:g}" if media.seconds != usual else None
        forms = functools.partial(audio_forms, self.config, self.head.takes)
        try:
            return self._first_taken(media, "audio", forms(media.seconds), what, hint)
        except WorkerError:
            if not (padded := padded_seconds(self.config, media.seconds)):
                raise
        found = self._first_taken(media, "audio", forms(padded), what, hint)
        text = f"the model takes {padded:g} s only, so {what} is padded and costs as much"
        self.notes.warn("model-differs", text)
        return found

    def _first_taken(
        self, media: Media, kind: str, forms: Iterable[Form], what: str, hint: str | None
    ) -> Media:
        token = self._placeholder(kind)
        rehearsal = self._rehearsal
        errors: list[Exception] = []
        for form in forms:
            counts = [1 if token is not None else 0]
            for count in counts:  # The first run shows which others to try.
                medium = Medium(form, token, count)
                error = self._try(dataclasses.replace(media, by_kind={kind: medium}))
                if len(counts) == 1 and token is not None:
                    seen = rehearsal.token_counts()
                    counts += [each for each in seen if each != count]
                    if error is None and seen and seen[0] != count:
                        continue  # Not every model checks the number.
                if error is None:
                    return dataclasses.replace(media, by_kind=media.by_kind | {kind: medium})
                errors.insert(0 if count > 1 else len(errors), error)
        reason = one_line(errors[0]) if errors else "its arguments are unknown"
        raise WorkerError(
            "unsupported",
            f"{self.head.class_name or self.model_id} takes {what} in no form that trainmark "
            f"makes ({reason})",
            hint or "give it as FILE.py:FUNCTION, with inputs of your own",
        )

    def _placeholder(self, kind: str) -> int | None:
        # Cross-attention reads the image apart, and the text only names it.
        if not self.head.has_tokens or "cross_attention_states" in self.head.takes:
            return None
        if "image_embeds_position_mask" in self.head.takes:
            return 0  # The mask marks the places, whatever stands there.
        words = _PLACEHOLDERS[kind]
        names = [f"{word}_{ending}" for word in words for ending in ("id", "index")]
        tokens = (setting(each, name) for name in names for each in nested_configs(self.config))
        return next((each for each in tokens if isinstance(each, int)), None)

    @functools.cached_property
    def _rehearsal(self) -> Rehearsal:
        return Rehearsal(self.build())

    def _try(self, media: Media) -> Exception | None:
        size = 1, media.tokens + TEXT_BESIDE, torch.float32, torch.device("cpu")
        inputs = Inputs(self.config, self.head.takes, media, *size)
        rehearsal = self._rehearsal
        try:
            rehearsal.run(lambda: without_targets(self.head, self.head.task.make_batch(inputs)))
        except Exception as error:
            return error
        return None
