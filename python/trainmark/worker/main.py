"""The entry point. Heavy imports wait until a request needs them."""

import os
import signal
import sys
from typing import NoReturn

from .machine.linux import leave
from .process.attempt import run_attempt
from .process.parent import serve
from .protocol.channel import Channel

_CHANNEL_DESCRIPTOR = 3

# None of these changes a step's speed, and the user's own values win.
_ENVIRONMENT = {
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # Else `is_available()` makes forking unsafe.
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "KINETO_LOG_LEVEL": "6",  # Its lines, some marked ERROR, would be taken for the trial's.
    "USE_TF": "0",  # transformers 4 imports every framework that it finds.
    "USE_FLAX": "0",
}


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The agent reports an interrupt; no traceback.
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    match sys.argv[1:]:
        case ["serve"]:
            leave(serve(Channel.on_descriptor(_CHANNEL_DESCRIPTOR)))
        case ["attempt"]:
            leave(run_attempt(Channel.on_descriptor(_CHANNEL_DESCRIPTOR)))
        case ["attempt", "--channel", path] if "TORCHELASTIC_RUN_ID" in os.environ:
            from .process.rank import run_under_torchrun

            leave(run_under_torchrun(path))
        case ["rank", link, channel, rendezvous]:
            from .process.rank import serve_link

            serve_link(int(link), int(channel), int(rendezvous))
        case ["attempt", "--channel", path]:
            leave(run_attempt(Channel.connect(path)))
    print("usage: start.py serve | attempt [--channel PATH]", file=sys.stderr)
    leave(2)
