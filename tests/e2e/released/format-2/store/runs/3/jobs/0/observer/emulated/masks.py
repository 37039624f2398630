"""Answers transformers' questions about a batch's padding and packing from the batches themselves.

It chooses the attention kernel by reading a mask back from the GPU, where the emulator would have
to invent it. A padded batch takes far more memory, so once one has been seen all count as padded.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch

Function = Callable[..., Any]


class Masks:
    def __init__(self) -> None:
        self._is_padded: bool | None = None  # None until a loader has given such a field.
        self._is_packed: bool | None = None

    def see(self, batch: Any) -> None:
        if not isinstance(batch, Mapping):
            return
        mask: Any = batch.get("attention_mask")
        positions: Any = batch.get("position_ids")
        if _is_readable(mask):
            self._is_padded = self._is_padded or not bool(mask.all())
        if _is_readable(positions):
            self._is_packed = self._is_packed or bool((positions.diff() != 1).any())
        elif "input_ids" in batch and positions is None:
            self._is_packed = bool(self._is_packed)

    def with_known_padding(self, may_skip_mask: Function) -> Function:
        @functools.wraps(may_skip_mask)
        def wrapper(padding_mask: Any, *args: Any, **kwargs: Any) -> Any:
            if (
                not torch.compiler.is_compiling()
                and padding_mask is not None
                and self._is_padded is not None
            ):
                padding_mask = torch.full(padding_mask.shape, not self._is_padded, device="cpu")
            return may_skip_mask(padding_mask, *args, **kwargs)

        return wrapper

    def with_known_packing(self, find_sequences: Function) -> Function:
        @functools.wraps(find_sequences)
        def wrapper(position_ids: Any) -> Any:
            if torch.compiler.is_compiling() or self._is_packed is None:
                return find_sequences(position_ids)
            stand_in = torch.tensor([[0, 0 if self._is_packed else 1]], device="cpu")
            return None if find_sequences(stand_in) is None else torch.zeros_like(position_ids)

        return wrapper


def _is_readable(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_cpu and value.dim() == 2
