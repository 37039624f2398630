"""All ranks time their kernels at once, as they would train, and then their links."""

import os

import torch

from ..machine.emulator import is_emulated
from ..protocol.channel import Channel, Message
from ..protocol.errors import WorkerError
from ..protocol.request import TrialRequest
from ..training.strategy import Strategy
from .kernels import measure_curves, measure_launching
from .links import measure_links


def calibrate(channel: Channel | None, request: TrialRequest, strategy: Strategy) -> None:
    """Runs on every rank. Only rank 0 has the channel."""
    device = strategy.device
    if device.type == "cuda" and is_emulated():
        raise WorkerError("unsupported", "an emulated GPU computes nothing, and so has no speed")

    def tell(share: float) -> None:
        if channel:
            channel.send("progress", share=share)

    per_node = int(os.environ.get("LOCAL_WORLD_SIZE", request.trial.devices))
    strategy.barrier()
    own = _identity(device) | {
        "curves": measure_curves(device, tell),
        "launching": measure_launching(device),
    }
    strategy.barrier()
    own["links"] = measure_links(device, per_node) if request.trial.devices > 1 else []
    ranks = strategy.gather(own)
    if channel:
        channel.send("calibration", ranks=ranks, per_node=per_node, torch=str(torch.__version__))


def _identity(device: torch.device) -> Message:
    own: Message = {"node": os.environ.get("SLURMD_NODENAME") or os.uname().nodename}
    if device.type == "cpu":
        return own | {"compute_units": torch.get_num_threads()}
    gpu = torch.cuda.get_device_properties(device)
    return own | {
        "product": gpu.name,
        "memory_bytes": gpu.total_memory,
        "capability": 0 if torch.version.hip else 10 * gpu.major + gpu.minor,
        "compute_units": gpu.multi_processor_count,
    }
