"""The surroundings in which both builds run: a folder, a machine, a Python and a cluster.

Both sides use the same paths in turn, so that no path needs masking and long ones wrap alike.
"""

import hashlib
import os
import shutil
import sys
from pathlib import Path

import scripted_worker

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SHARED = ROOT.parent / "shared"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trainmark/unchanged"
STAGE = CACHE / "stage"
PROGRAM = STAGE / "bin/trainmark"
RELEASED_PROGRAM = STAGE / "released/trainmark"

INPUTS = {
    "examples": ROOT / "examples",
    "fixtures": ROOT / "tests/e2e/released",
    "corpus": ROOT / "tests/fuzz/corpus",
} | {
    f"shared/{name}": SHARED / name
    for name in ("graphcore", "logs", "optimum", "vectorlm", "faults/commands/inputs")
}

VARIABLES = {
    "PATH": f"{STAGE}/bin:/usr/bin:/bin",
    "HOME": f"{STAGE}/home",
    "HOSTNAME": "bench",
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "HF_HUB_OFFLINE": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "TRAINMARK_PYTHON": f"{STAGE}/bin/python",
    "TRAINMARK_SYSTEM_ROOT": f"{STAGE}/machine",
    "TRAINMARK_EMULATOR": "off",  # It needs the real PyTorch.
    "TRAINMARK_SLURM_CONFIG": "",
}

MACHINE = {
    "proc/cpuinfo": "model name\t: Scripted CPU\n",
    "proc/meminfo": "MemTotal:       33554432 kB\n",
    "etc/os-release": 'PRETTY_NAME="Scripted Linux"\n',
}

PARTITIONS = """cpu*|1-00:00:00|32|8|(null)
a40|4:00:00|32|4|gpu:a40:4
a100|2-00:00:00|64|4|gpu:a100:8(S:0-1)
v100|30:00|16|2|gpu:v100:2"""


def programs() -> dict[str, str]:
    """Shell scripts. Slurm's commands are all here, so that no case can reach a real cluster."""
    versions = "\n".join(f"{name} {text}" for name, text in scripted_worker.VERSIONS.items())
    start = f"import sys; sys.path.append('{STAGE}/lib'); import scripted_worker as w; w.main()"
    return {
        "python": f'[ "$1" = -c ] && exec echo "{versions}"\n'
        f'exec "{Path(sys.executable).resolve()}" -I -S -c "{start}" "$@"',
        "python3": 'exec python "$@"',
        "sleep": "exit 0",  # A command of the fixtures would last long enough to be sampled.
        "sinfo": f"echo '{PARTITIONS}'",
        "scontrol": "echo 'MaxArraySize = 1001'",
    } | dict.fromkeys(("sbatch", "squeue", "scancel", "srun", "sacct"), "exit 1")


def input_files() -> dict[str, Path]:
    return {
        f"{name}/{file.relative_to(folder)}": file
        for name, folder in INPUTS.items()
        for file in sorted(folder.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def install(binary: Path, place: Path) -> None:
    """A copy, so that a build that ends meanwhile changes nothing."""
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    shutil.copy(binary, place)


def set_up(released: Path) -> str:
    """Returns a digest of all but the case that the released side's output depends on."""
    shutil.rmtree(STAGE, ignore_errors=True)
    files = {f"in/{name}": file.read_bytes() for name, file in input_files().items()}
    files |= {f"machine/{name}": text.encode() for name, text in MACHINE.items()}
    files |= {f"bin/{name}": f"#!/bin/sh\n{text}\n".encode() for name, text in programs().items()}
    files["lib/scripted_worker.py"] = (HERE / "scripted_worker.py").read_bytes()
    for name, content in files.items():
        write(STAGE / name, content)
    for program in (STAGE / "bin").iterdir():
        program.chmod(0o755)
    install(released, RELEASED_PROGRAM)

    digest = hashlib.sha256(repr((files, os.uname(), os.sched_getaffinity(0))).encode())
    for file in (RELEASED_PROGRAM, HERE / "stage.py", HERE / "transcript.py", HERE / "clock.py"):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
