"""scikit-build-core, with a wheel whose tag says which glibc the program needs.

By itself it tags a wheel `linux_x86_64`, which pip installs on any Linux, though the program would
not start on an older one. auditwheel cannot do this job: it does not see the two libraries that are
stored inside the program.
"""

import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403  The other hooks stay as they are.

_PART_OF_GLIBC = re.compile(r"ld-linux.*|lib(c|m|dl|pthread|rt)\.so\.\d")


def _needs_only_glibc(program: bytes) -> bool:
    """Not so with musl, or where a library was found as a shared one alone."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(program)
        headers = subprocess.check_output(["objdump", "-p", file.name], text=True)
    needed = re.findall(r"NEEDED +(\S+)", headers)
    return "libc.so.6" in needed and all(_PART_OF_GLIBC.fullmatch(name) for name in needed)


def _oldest_glibc(program: bytes) -> int:
    """The N of 2.N. Searching the bytes finds the needs of the stored libraries too."""
    if b"\0GLIBC_ABI_" in program:  # A feature of the loader, whose name holds no version.
        return int(platform.libc_ver()[1].split(".")[1])
    return max(int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)[.\d]*\0", program))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    name = build.build_wheel(wheel_directory, config_settings, metadata_directory)
    wheel = Path(wheel_directory, name)
    with zipfile.ZipFile(wheel) as archive:
        (path,) = (path for path in archive.namelist() if path.endswith("/scripts/trainmark"))
        program = archive.read(path)
    if not _needs_only_glibc(program):
        return name
    tag = f"manylinux_2_{_oldest_glibc(program)}_{platform.machine()}"
    retag = [sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag", tag, str(wheel)]
    return subprocess.check_output(retag, text=True).strip()
