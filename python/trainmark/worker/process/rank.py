"""The life of one rank, whether the supervisor or torchrun started it."""

import contextlib
import faulthandler
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

import torch
import torch.distributed as dist

from ..machine.device import open_device
from ..machine.linux import flush_output, leave
from ..parallel.choose import rank_strategy
from ..parallel.strategies import Ranks
from ..protocol.channel import Channel, ChannelClosedError, Message
from ..protocol.errors import WorkerError, explain
from ..protocol.request import TrialRequest, check_protocol
from ..training.strategy import Strategy
from .libraries import import_libraries, import_stack
from .work import WORK

# How long a rank waits for the others where nobody watches: while building, and in a first step.
_COLLECTIVE_TIMEOUT = timedelta(minutes=10)
_REPORT_SECONDS = 10


def serve_link(link_descriptor: int, channel_descriptor: int, rendezvous: int) -> NoReturn:
    """Runs a rank for the supervisor, which ends it."""
    link = Channel.on_descriptor(link_descriptor)
    start = link.receive()
    number, message = start["rank"], start["request"]
    threading.Thread(target=_answer_counts, args=(link, number), daemon=True).start()
    try:
        import_stack()
        import_libraries(message)
        request = TrialRequest.parse(message)
        count = request.trial.devices
        torch.set_num_threads(max(torch.get_num_threads() // count, 1))
        os.environ.update(RANK=str(number), LOCAL_RANK=str(number), WORLD_SIZE=str(count))
        store = dist.FileStore(f"/proc/self/fd/{rendezvous}", count)
        strategy = _join(request, store, link.send if number == 0 else lambda _: None)
        WORK[message["op"]](
            Channel.on_descriptor(channel_descriptor) if number == 0 else None, request, strategy
        )
        flush_output()
        link.send("done")
    except Exception as error:
        flush_output()
        text = "".join(traceback.format_exception(error))
        link.send("error", **_failure(error, number), traceback=text)
    threading.Event().wait()
    leave(1)


def run_under_torchrun(path: str) -> int:
    """Rank 0 gets the request from the socket at `path`, and reports any rank's failure there."""
    number = int(os.environ["RANK"])
    channel = Channel.connect(path) if number == 0 else None
    store = _torchrun_store()
    reporter = threading.Thread(target=_report_failure, args=(channel,), daemon=True)
    reporter.start()
    try:
        if channel:
            store.set("request", json.dumps(channel.receive()))
        message = json.loads(store.get("request"))
        check_protocol(message)
        import_stack()
        import_libraries(message)
        request = TrialRequest.parse(message)
        if (started := int(os.environ["WORLD_SIZE"])) != request.trial.devices:
            raise WorkerError("failed", f"{started} ranks for {request.trial.devices} devices")
        WORK[message["op"]](channel, request, _join(request, store, lambda _: None))
        if channel:
            channel.send("done")
    except Exception as error:
        traceback.print_exception(error)
        store.compare_set("failure", "", json.dumps(_failure(error, number)))  # The first stays.
        time.sleep(_REPORT_SECONDS)  # Leaving has torchrun end rank 0, which must report first.
        return 1
    return 0


def _torchrun_store() -> dist.Store:
    """A new connection to torchrun's store. Each thread needs its own, as a wait blocks it."""
    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    hosts = os.environ["RANK"] == "0" and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True"
    store = dist.TCPStore(
        host, port, is_master=hosts, timeout=_COLLECTIVE_TIMEOUT, multi_tenant=True
    )
    return dist.PrefixStore("trainmark", store)


def _report_failure(channel: Channel | None) -> None:
    if channel is None:
        return
    store = _torchrun_store()
    store.wait(["failure"], timedelta(days=7))
    with contextlib.suppress(ChannelClosedError):
        channel.send("error", **json.loads(store.get("failure")))
    leave(1)


def _join(request: TrialRequest, store: dist.Store, tell: Callable[[str], None]) -> Strategy:
    device = open_device(request.device, request.trial.precision, int(os.environ["LOCAL_RANK"]))
    layout = request.trial.layout
    if not layout.is_distributed:
        return Strategy(device)
    dist.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        store=store,
        rank=int(os.environ["RANK"]),
        world_size=request.trial.devices,
        timeout=_COLLECTIVE_TIMEOUT,
    )
    ranks = Ranks(dist.new_group(backend="gloo", timeout=_COLLECTIVE_TIMEOUT), tell)
    return rank_strategy(device, layout, ranks)


def _failure(error: Exception, number: int) -> Message:
    known = explain(error)
    is_local = known.kind in ("failed", "out-of-memory")  # Any other is the same on all ranks.
    message = f"rank {number}: {known.message}" if is_local else known.message
    return {"kind": known.kind, "message": message, "hint": known.hint}


def _answer_counts(link: Channel, number: int) -> None:
    """Tells the supervisor, which suspects a hang, how many collectives this rank has begun."""
    with contextlib.suppress(ChannelClosedError):
        while link.receive():
            print(f"rank {number} stands here:", file=sys.stderr, flush=True)
            faulthandler.dump_traceback()
            groups = list(dist.distributed_c10d._world.pg_map)
            begun = sum(group._get_sequence_number_for_group() for group in groups)
            link.send("counted", collectives=begun)
