"""For a model that loops over its context in Python, as Mamba does without its own kernels.

Tracing every turn of that loop would take minutes. But memory then grows in a line with the
tokens, so a long sequence is folded: traced as many short ones, which hold the same tokens.
"""

import math
from collections.abc import Callable

from ..protocol.channel import Message

_SHORT_CONTEXT = 64
_TOLERANCE = 1.01


def fold_for(seq: int | None, trace_folded: Callable[[int], Message]) -> int:
    """Into how many parts to cut a sequence; 1 if that would change the peak, as in attention."""
    halves = math.ceil((seq or 0) / (2 * _SHORT_CONTEXT))
    if halves < 2:
        return 1
    is_linear = _peak(trace_folded(halves)) <= _TOLERANCE * _peak(trace_folded(2 * halves))
    return 2 * halves if is_linear else 1


def _peak(trace: Message) -> int:
    """The peak without weights, gradients and optimizer state, which would hide a difference."""
    return max(sum(point[3:]) for segment in trace["segments"] for point in segment["points"])
