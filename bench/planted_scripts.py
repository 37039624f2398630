"""The scripts of tests/e2e/scripts, whose delays are known, as commands for the benchmarks."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from running import BINARY, ROOT, Words, timed

SCRIPTS = ROOT / "tests/e2e/scripts"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "trainmark")
PLAIN = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "GLOO_SOCKET_IFNAME": "lo"}
LOOPBACK = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")


@dataclass(frozen=True)
class Framework:
    script: str
    mode: str = ""
    ranks: int = 1
    overlay: str = ""

    def words(self, *flags: str | int) -> Words:
        torchrun = ["-m", "torch.distributed.run", *LOOPBACK, f"--nproc-per-node={self.ranks}"]
        launcher = torchrun if self.ranks > 1 else []
        return [sys.executable, *launcher, SCRIPTS / self.script, f"--mode={self.mode}", *flags]

    def variables(self) -> dict[str, str]:
        ours = {}
        if self.overlay:
            ours["PYTHONPATH"] = str(CACHE / self.overlay)
            ours["PATH"] = f"{CACHE / self.overlay / 'bin'}:{os.environ['PATH']}"
        return PLAIN | ours

    def profile(
        self, folder: Path, *flags: str | int, own: Words | None = None
    ) -> tuple[float, Any]:
        """The wall time and the trial of `profile`, with `own` as its flags."""
        words: Words = [
            BINARY,
            "profile",
            "--format",
            "json",
            *(own or []),
            "--",
            *self.words(*flags),
        ]
        seconds, text = timed(words, env=self.variables(), cwd=folder)
        return seconds, json.loads(text)["trials"][0]


FRAMEWORKS = {
    name: Framework(**fields)
    for name, fields in json.loads((SCRIPTS / "frameworks.json").read_text()).items()
}
