"""Context parallelism as in Ulysses: each rank has a part of every sequence.

Only attention needs the other parts. There the ranks trade, so that each has whole sequences for
some of the heads, and afterwards they trade back.
"""

from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import transformers
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from ..models.layout_facts import mixes_tokens_only_by_attention
from ..protocol.errors import WorkerError
from .exchange import exchange

_NAME = "sdpa_across_ranks"
_NO_LABEL = -100


def split_attention(model: torch.nn.Module, group: dist.ProcessGroup) -> None:
    library_model = next(
        (each for each in model.modules() if isinstance(each, transformers.PreTrainedModel)), None
    )
    if (
        library_model is None
        or not mixes_tokens_only_by_attention(library_model.config, type(library_model))
        or any(_needs_whole_sequence(*each) for each in model.named_modules())
    ):
        message = "the model's layers cannot work on a part of a sequence"
        raise WorkerError("unsupported", message, "use --parallel fsdp")
    if (attention := library_model.config._attn_implementation) != "sdpa":
        message = f"context parallelism needs sdpa attention, not {attention}"
        raise WorkerError("unsupported", message, "use --attention sdpa")
    transformers.AttentionInterface.register(_NAME, partial(_attend, group))
    transformers.AttentionMaskInterface.register(_NAME, partial(_whole_mask, group.size()))
    library_model.config._attn_implementation = _NAME


def _needs_whole_sequence(name: str, module: torch.nn.Module) -> bool:
    """A convolution, or positions that are counted from the padding's, as in RoBERTa."""
    counts_positions = "position" in name and getattr(module, "padding_idx", None) is not None
    return counts_positions or isinstance(module, torch.nn.Conv1d)


def part_of(batch: dict[str, torch.Tensor], group: dist.ProcessGroup) -> dict[str, Any]:
    """This rank's tokens. The mean of the ranks' losses is the loss of the whole batch."""
    samples, length = batch["input_ids"].shape
    if length % group.size():
        message = f"a context of {length} cannot be split among {group.size()} devices"
        raise WorkerError("unsupported", message, f"use a --seq that {group.size()} divides")
    start = group.rank() * length // group.size()
    own = slice(start, start + length // group.size())
    tokens = batch["input_ids"][:, own].contiguous()
    # Shifted before the cut, since a part's last token predicts the first of the next part.
    labels = torch.nn.functional.pad(batch["labels"][:, 1:], (0, 1), value=_NO_LABEL)
    labels = labels[:, own].contiguous()
    return {
        "input_ids": tokens,
        "position_ids": torch.arange(own.start, own.stop, device=tokens.device).unsqueeze(0),
        # Without it transformers looks for packed sequences in positions that are only a part.
        "attention_mask": torch.ones_like(tokens, dtype=torch.bool),
        "labels": labels,
        "shift_labels": labels,
        "num_items_in_batch": samples * (length - 1) / group.size(),
    }


def _attend(
    group: dist.ProcessGroup,
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *rest: Any,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    whole = (_trade(each, group) for each in (query, key, value))
    attended, _ = ALL_ATTENTION_FUNCTIONS["sdpa"](module, *whole, *rest, **options)
    return _trade(attended, group), None  # Attention has swapped heads and positions.


def _trade(values: torch.Tensor, group: dist.ProcessGroup) -> torch.Tensor:
    """An all-to-all that turns [batch, A, B, width] into [batch, A / ranks, B * ranks, width]."""
    if values.shape[1] % group.size():
        message = f"{values.shape[1]} heads cannot be split among {group.size()} devices"
        raise WorkerError("unsupported", message, "use --parallel fsdp")
    arrived = exchange(values.unflatten(1, (group.size(), -1)).movedim(1, 0), group)
    return arrived.movedim(0, 2).flatten(2, 3)


def _whole_mask(ranks: int, **options: Any) -> torch.Tensor | None:
    """The model asks for the mask of its part, and attention sees the whole sequence."""
    length = options["kv_length"] * ranks
    options |= {"kv_length": length, "attention_mask": None}
    if "q_length" in options:
        options["q_length"] = length
    if (positions := options.get("cache_position")) is not None:  # transformers 4.
        options["cache_position"] = torch.arange(length, device=positions.device)
    return ALL_MASK_ATTENTION_FUNCTIONS["sdpa"](**options)
