"""The emulator's own declarations against NVIDIA's headers, and its table against the wheels."""

import fnmatch
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from driver import CACHE, ROOT, emulated_gpu

SITE = Path(sysconfig.get_path("purelib"))
SOURCES = ROOT / "src/emulator"
CUDA_12 = CACHE / "cuda12/nvidia"
# Triton has the compiler's own headers, which the runtime's include.
SHARED_HEADERS = ("nvidia/cu13", "nvidia/cudnn", "nvidia/nccl", "triton/backends/nvidia")
HEADERS = {
    13: [SITE / each / "include" for each in SHARED_HEADERS],
    12: [CUDA_12 / "cuda_runtime/include", SITE / SHARED_HEADERS[-1] / "include"],
}
# The functions that only one version declares.
ONLY_IN = {
    12: {"cudaGetDeviceProperties_v2", "cudaStreamGetCaptureInfo_v2", "cudaGetDriverEntryPoint"}
    | {"cudaEventElapsedTime_v2"},
    13: {"cudaGetDeviceProperties", "cudaStreamGetCaptureInfo"},
}
NVIDIA_NAME = re.compile(r"(__cuda|cu[A-Za-z]|nccl|nvml|nvrtc|nvshmem)")


def table():
    """Each section's names."""
    sections = {}
    for line in (SOURCES / "symbols.txt").read_text().splitlines():
        if line.startswith("["):
            names = sections[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            names += line.split()
    return sections


def symbols(library, which):
    listing = subprocess.check_output(["nm", "-D", which, library], text=True)
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}


def called_by_the_wheels():
    libraries = [*SITE.glob("torch/lib/*.so"), *SITE.glob("bitsandbytes/*_cuda1[23]?.so")]
    names = {name for each in libraries for name in symbols(each, "--undefined-only")}
    # These are looked up by name while a program runs.
    listed = (SITE / "torch/include/c10/cuda/driver_api.h").read_text()
    names |= set(re.findall(r"_\((\w+)[,)]", listed))
    names |= set(
        re.findall(r"\b(cu[A-Z]\w+)\(", (SITE / "triton/backends/nvidia/driver.c").read_text())
    )
    return {name for name in names if NVIDIA_NAME.match(name) and not name.endswith("ExHandle")}


@pytest.fixture
def cuda_wheel():
    if not (SITE / "nvidia/cu13/include/cuda.h").exists():
        pytest.skip("this PyTorch is not the build for CUDA 13")


def test_each_function_that_the_wheels_call_is_in_the_table(cuda_wheel):
    rows = [name for names in table().values() for name in names]
    called = called_by_the_wheels()
    assert {"cudaMalloc", "cuMemCreate", "cuModuleLoadData", "ncclAllReduce"} <= called
    patterns = [row for row in rows if "*" in row]
    unknown = [n for n in called - set(rows) if not any(fnmatch.fnmatch(n, p) for p in patterns)]
    assert sorted(unknown) == []
    assert len(rows) == len(set(rows))


def test_the_library_exports_its_table_and_nothing_else():
    library = emulated_gpu("h100")["LD_PRELOAD"].split(":")[0]
    elsewhere = ("harmless in the real library", "unsupported from its first call")
    own = {name for title, names in table().items() if title not in elsewhere for name in names}
    assert symbols(library, "--defined-only") == own


@pytest.mark.parametrize("version", HEADERS)
def test_types_constants_and_functions_are_nvidias(cuda_wheel, tmp_path, version):
    if not HEADERS[version][0].is_dir():
        pytest.skip(f"{HEADERS[version][0]} is absent: run make setup-dev")
    sections = table()
    absent = ONLY_IN[13 if version == 12 else 12]
    # For CUDA 12 there are only the headers of the driver and the runtime.
    families = re.compile("cu(?!blas|dnn)" if version == 12 else "cu|nccl|nvml")

    def declared(title):
        return [each for each in sections[title] if families.match(each) and each not in absent]

    checks = [f"SAME_CALL({name})" for name in declared("modelled")]
    checks += [f"MAKES_HANDLE({name})" for name in declared("modelled as a handle")]
    assert len(checks) > 60
    (tmp_path / "calls.inc").write_text("\n".join(checks))
    folders = [word for each in HEADERS[version] for word in ("-isystem", each)]
    compiler = shutil.which("clang++") or "c++"
    words = [compiler, "-std=c++20", "-fsyntax-only", "-w", f"-I{ROOT}/src", f"-I{tmp_path}"]
    done = subprocess.run(
        [*words, *folders, Path(__file__).with_name("against_headers.cpp")],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
