"""Answers transformers' check for packed sequences, and counts its reads, which are not in doubt.

Each forward pass asks the GPU whether its positions simply count up. A real GPU answers yes, if the
model was given only tokens and numbered them itself. So that is the answer here too.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from transformers import masking_utils

from ..machine import emulator


def holds_only_tokens(batch: Any) -> bool:
    return isinstance(batch, dict) and set(batch) <= {"input_ids", "labels"}


@contextlib.contextmanager
def counting_packing_reads() -> Iterator[list[int]]:
    """Yields a list that gets the invented reads of each check, which finds no packing."""
    reads: list[int] = []
    original = masking_utils.find_packed_sequence_indices

    def counted(*arguments: Any, **options: Any) -> Any:
        before = emulator.invented_reads()
        sequences = original(*arguments, **options)
        reads.append(emulator.invented_reads() - before)
        # For one sample, all() is a copy, which the emulator reads as false. transformers 4 asks
        # nothing, and always gives the sequences.
        return None if reads[-1] else sequences

    masking_utils.find_packed_sequence_indices = counted
    try:
        yield reads
    finally:
        masking_utils.find_packed_sequence_indices = original
