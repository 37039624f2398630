"""Answers transformers' check for packed sequences, which the emulator would have to invent.

Each forward pass asks the GPU whether its positions simply count up. They do, if one of
transformers' own models was given only tokens and numbered them itself.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from transformers import masking_utils

from ..models.custom import is_custom
from ..protocol.request import ModelSpec


@contextlib.contextmanager
def known_packing(model: ModelSpec, batch: Any) -> Iterator[None]:
    original = masking_utils.find_packed_sequence_indices

    def answered(position_ids: torch.Tensor) -> Any:
        # transformers 4 gives the sequences even where there is no packing, and reads nothing.
        is_skipped = original(torch.tensor([[0, 1]], device="cpu")) is None
        return None if is_skipped else original(position_ids)

    runs_own_code = is_custom(model.id) or model.trust_remote_code
    if not runs_own_code and isinstance(batch, dict) and set(batch) <= {"input_ids", "labels"}:
        masking_utils.find_packed_sequence_indices = answered
    try:
        yield
    finally:
        masking_utils.find_packed_sequence_indices = original
