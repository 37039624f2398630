"""The `measure` and `calibrate` requests: runs one in this process, or starts ranks for it."""

from ..machine.device import open_device
from ..protocol.channel import Channel, Message
from ..protocol.request import TrialRequest
from ..runtimes.strategy import OtherRuntime
from ..training.strategy import Strategy
from .turns import relay_turns
from .work import WORK


def run(channel: Channel, message: Message) -> None:
    request = TrialRequest.parse(message)
    layout = request.trial.layout
    if request.rivals and request.device == "cpu" and not layout.is_distributed:
        relay_turns(channel, message, run)
        return
    if not layout.is_distributed:
        device = open_device(request.device, request.trial.precision)
        is_own = request.trial.runtime == "torch"
        strategy = Strategy(device) if is_own else OtherRuntime(device, request)
        WORK[message["op"]](channel, request, strategy)
        return
    # One device needs none of torch.distributed, which takes a second to import.
    from ..parallel.deepspeed import import_deepspeed
    from .supervisor import supervise

    if layout.zero_stage and request.device == "cpu":
        import_deepspeed("cpu")  # Once for all ranks. On a GPU it would start the driver.
    supervise(channel, message, request)
