"""A language model's loss, without ever holding the logits of all tokens.

The model runs its own code throughout. But its head returns `_Deferred` logits, which note what is
done to them, such as Gemma's soft cap. The loss then computes them for an eighth of the context at
a time, and again in the backward pass.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from ..models.blueprint import Notes
from ..protocol.errors import WorkerError

_CHUNKS = 8
_IGNORED = -100
_HINT = "use --loss default"


@dataclass(frozen=True)
class _Deferred:
    hidden: torch.Tensor
    finish: Callable[[torch.Tensor], torch.Tensor]  # From some of `hidden` to their logits.

    def _then(self, function: Callable[..., torch.Tensor], *args: Any) -> "_Deferred":
        return _Deferred(self.hidden, lambda hidden: function(self.finish(hidden), *args))

    def __mul__(self, factor: float) -> "_Deferred":
        return self._then(torch.mul, factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "_Deferred":
        return self._then(torch.div, divisor)

    def float(self) -> "_Deferred":
        return self._then(torch.Tensor.float)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not torch.tanh:
            raise _needs_whole_logits(function.__name__)
        return args[0]._then(function)

    def __getattr__(self, name: str) -> Any:
        if name in ("view", "reshape", "to", "contiguous", "shape", "size"):
            raise _needs_whole_logits(name)
        raise AttributeError(name)

    def __getitem__(self, _: object) -> Any:
        raise _needs_whole_logits("a slice")


def _needs_whole_logits(use: str) -> WorkerError:
    return WorkerError("unsupported", f"the model needs its logits whole, for {use}", _HINT)


def chunk_loss(model: torch.nn.Module, notes: Notes) -> None:
    """Takes the model with or without adapters, before it is distributed."""
    from transformers.loss.loss_utils import ForCausalLMLoss

    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    head = inner.get_output_embeddings() if hasattr(inner, "get_output_embeddings") else None
    is_causal = getattr(inner, "loss_function", None) is ForCausalLMLoss
    if head is None or not is_causal or inner.config.is_encoder_decoder:
        message = "a chunked loss needs a causal language model of transformers"
        raise WorkerError("unsupported", message, _HINT)
    head.forward = functools.partial(_Deferred, finish=head.forward)
    inner.loss_function = functools.partial(_loss_in_chunks, ForCausalLMLoss)
    notes.settings["loss_chunks"] = str(_CHUNKS)


def _loss_in_chunks(
    whole_loss: Callable[..., torch.Tensor],
    logits: _Deferred,
    labels: torch.Tensor,
    vocab_size: int,
    shift_labels: torch.Tensor | None = None,
    **_: Any,
) -> torch.Tensor:
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels, (0, 1), value=_IGNORED)[..., 1:]
    count = (shift_labels != _IGNORED).sum()

    def part(hidden: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        scores = logits.finish(hidden.contiguous())
        return whole_loss(scores, None, vocab_size, count, shift_labels=wanted.contiguous())

    chunks = zip(logits.hidden.chunk(_CHUNKS, 1), shift_labels.chunk(_CHUNKS, 1), strict=True)
    return torch.stack([checkpoint(part, *each, use_reentrant=False) for each in chunks]).sum()
