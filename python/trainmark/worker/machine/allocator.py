"""PyTorch's caching allocator on a GPU: its kind, and what it has done."""

import os
import re

import torch

# PyTorch reads the first that is set.
_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
_EXPANDABLE = "expandable_segments"


def choose_allocator(name: str | None) -> None:
    """Call it before anything is allocated. The environment's other options are kept."""
    options = next((os.environ[each] for each in _VARIABLES if each in os.environ), "")
    options = options.replace(" ", "")
    is_wanted = name == "expandable"
    if name is None or is_wanted == (f"{_EXPANDABLE}:True" in options):
        return
    others = re.sub(rf"{_EXPANDABLE}:\w+,?", "", options).strip(",")
    apply = getattr(torch._C, "_accelerator_setAllocatorSettings", None)  # From PyTorch 2.10.
    (apply or torch.cuda.memory._set_allocator_settings)(
        f"{others},{_EXPANDABLE}:{is_wanted}".lstrip(",")
    )


def cache_flushes(device: torch.device) -> int:
    """How often an allocation succeeded, if at all, only after the whole cache was given back."""
    if device.type != "cuda":
        return 0
    return torch.cuda.memory_stats(device).get("num_alloc_retries", 0)
