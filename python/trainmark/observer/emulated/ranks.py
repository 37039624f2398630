"""Lets rank 0 stand for all ranks. The others end at once, and it waits for none of them."""

import copy
import functools
import os
import re
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def keep_first_rank(devices: int) -> None:
    """Runs as Python starts. Ends every rank but 0, and shows that one all the devices."""
    ranks = [os.environ.get(name, "") for name in ("RANK", "LOCAL_RANK")]
    if any(rank.isdigit() and int(rank) > 0 for rank in ranks):
        os._exit(0)
    if ranks[0] != "0":
        return
    if devices > int(os.environ.get("WORLD_SIZE", 1)):
        os.environ["WORLD_SIZE"] = str(devices)
    here = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if here > devices:
        card = os.environ["TRAINMARK_EMULATED_GPU"]
        os.environ["TRAINMARK_EMULATED_GPU"] = re.sub(r"count=\d+", f"count={here}", card)
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(here)))


def meeting_nobody(_: Function) -> Function:
    """Stands in for the function that opens the store at which the ranks meet."""

    def open_store(host: str, port: int, rank: int, *_: Any, **__: Any) -> Any:
        from torch.distributed import HashStore

        if rank > 0:  # One that the script has started itself.
            os._exit(0)
        return HashStore()

    return open_store


def for_one_rank(make_group: Function) -> Function:
    """Gloo would wait for the other ranks. PyTorch's fake backend does not."""

    @functools.wraps(make_group)
    def wrapper(size: int, rank: int, ranks: Any, backend: str, *args: Any, **kwargs: Any) -> Any:
        if size > 1 and "gloo" in backend:
            import torch.testing._internal.distributed.fake_pg  # noqa: F401

            backend = backend.replace("gloo", "fake")
        group, store = make_group(size, rank, ranks, backend, *args, **kwargs)
        if store is not None:
            # Later groups are then not split off, so the emulator is told their sizes.
            group.bound_device_id = None
        return group, store

    return wrapper


def all_gather_object(object_list: list[Any], obj: Any, *_: Any, **__: Any) -> None:
    """The real one would unpickle invented bytes."""
    object_list[:] = (copy.deepcopy(obj) for _ in object_list)


def gather_object(
    obj: Any, object_gather_list: list[Any] | None = None, *_: Any, **__: Any
) -> None:
    all_gather_object(object_gather_list or [], obj)
