"""What the rest of the worker knows about a model, wherever it comes from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from ..protocol.notice import Code, Notice
from ..protocol.request import Trial


@dataclass
class Notes:
    """What was resolved while building, and what the user should be told."""

    settings: dict[str, str] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)

    def warn(self, code: Code, text: str) -> None:
        self.warnings.append(Notice(code, text))


@dataclass(frozen=True)
class Description:
    """The protocol's `model` event."""

    id: str
    config: dict[str, Any] | None
    task: str | None
    has_tokens: bool
    max_context: int | None = None
    is_rotary: bool = False  # Then a longer context runs too.
    media_tokens: int | None = None  # Of the context, for an image and a clip of the sizes below.
    has_images: bool = False
    image_size: int | None = None  # None for an image that is not square.
    audio_seconds: float | None = None
    attention: str | None = None
    layers: int | None = None
    heads: int | None = None
    kv_heads: int | None = None
    has_tp_plan: bool = False
    experts: int | None = 0  # In a layer, of those that can be split. None if unknown.
    splits_context: bool = False


@dataclass(frozen=True)
class Flops:
    """The counts behind the FLOPs of one sample; docs/worker-protocol.md defines them."""

    trained: int
    frozen: int
    attention: int


class Blueprint(Protocol):
    """Makes a model, its inputs and its loss."""

    @property
    def generates(self) -> bool:
        """Whether `generate` works."""

    def describe(self) -> Description: ...

    def create(self, trial: Trial, dtype: torch.dtype, notes: Notes) -> torch.nn.Module:
        """A model with random weights on the default device."""

    def create_with_own_weights(
        self, trial: Trial, dtype: torch.dtype, notes: Notes
    ) -> torch.nn.Module | None:
        """A model in the host's memory with real or user-made weights; None if it has none."""

    def lora_options(self) -> dict[str, Any]:
        """What peft's `LoraConfig` needs beside the rank and the user's targets."""

    def make_batch(self, trial: Trial, dtype: torch.dtype, device: torch.device) -> Any: ...

    def loss(self, model: torch.nn.Module, batch: Any) -> torch.Tensor: ...

    def predict(self, model: torch.nn.Module, batch: Any) -> Any:
        """The output of one forward pass, without the loss."""

    def generate(self, model: torch.nn.Module, batch: Any) -> Iterator[torch.Tensor]:
        """Each sample's next token, without end."""

    def flops(self, model: torch.nn.Module, trial: Trial) -> Flops | None: ...
