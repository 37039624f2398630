"""Puts all parts in place, once the script has imported PyTorch."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from ..hooks import Hooks, install
from ..imports import ImportWatch
from ..journal import Journal
from . import library, ranks
from .judge import Judge
from .masks import Masks
from .read_ahead import ReadAhead
from .request import Request
from .saving import SAVERS, Saving, without_hub
from .weights import HollowWeights


def emulate(journal: Journal, imports: ImportWatch, request: Request) -> None:
    if obstacle := _obstacle():
        journal.add("verdict", obstacle=obstacle)
        journal.flush()
        os._exit(1)  # It might reach a real GPU, and train there.
    masks, weights = Masks(), HollowWeights()
    saving = Saving(weights.are_in)
    data = ReadAhead(request.read_ahead, masks)
    judge = Judge(journal, request, data, saving, weights)
    hooks = Hooks(judge, imports)
    hooks.wrap("torch.utils.data.dataloader", "_BaseDataLoaderIter.__next__", data.around_fetch)
    hooks.wrap("torch.distributed.rendezvous", "_create_c10d_store", ranks.meeting_nobody)
    hooks.wrap(
        "torch.distributed.distributed_c10d", "_new_process_group_helper", ranks.for_one_rank
    )
    for module in ("torch.distributed", "torch.distributed.distributed_c10d"):
        hooks.wrap(module, "all_gather_object", lambda _: ranks.all_gather_object)
        hooks.wrap(module, "gather_object", lambda _: ranks.gather_object)
    for name in ("_ignore_causal_mask_sdpa", "_ignore_bidirectional_mask_sdpa"):
        hooks.wrap("transformers.masking_utils", name, masks.with_known_padding)
    hooks.wrap(
        "transformers.masking_utils", "find_packed_sequence_indices", masks.with_known_packing
    )
    hooks.wrap("torch", "save", saving.skip_files)
    for module, name in SAVERS:
        hooks.wrap(module, name, saving.skip)
    for name in ("HfApi.create_repo", "create_repo"):
        hooks.wrap("huggingface_hub.hf_api", name, without_hub)
    hooks.wrap(
        "torch._C", "_cuda_resetPeakMemoryStats", functools.partial(_after, judge.note_peaks)
    )
    install(hooks)
    weights.begin()
    watch = functools.partial(judge.safely, judge.run_out)
    torch.cuda._lazy_call(lambda: torch._C._cuda_attach_out_of_memory_observer(watch))


def _obstacle() -> str:
    if (torch.version.cuda or "").split(".")[0] not in ("12", "13"):
        return f"the script's PyTorch {torch.__version__} is not built for CUDA 12 or 13"
    return "" if library.is_loaded() else "the command drops LD_PRELOAD, which loads the emulator"


def _after(first: Callable[[], Any], original: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any) -> Any:
        first()
        return original(*args)

    return wrapper
