"""The library itself, called as NVIDIA's are, in a Python without PyTorch."""

import json
import subprocess
import sys

import pytest
from driver import emulated_gpu, plain_variables

MIB = 2**20
# The statuses that NVIDIA's functions return.
SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED = range(4)
INVALID_DEVICE, NOT_SUPPORTED, CUDNN_NOT_SUPPORTED = 101, 801, 3000

PRELUDE = """
import ctypes, json, os
from ctypes import byref, c_int, c_size_t, c_void_p, create_string_buffer
gpu = ctypes.CDLL("libcuda.so.1")
gpu.trainmark_emulator_unsupported.restype = ctypes.c_char_p
def allocate(size):
    pointer = c_void_p()
    return pointer if gpu.cudaMalloc(byref(pointer), c_size_t(size)) == 0 else None
def free_bytes():
    free, total = c_size_t(), c_size_t()
    gpu.cudaMemGetInfo(byref(free), byref(total))
    return free.value
def at(pointer, offset): return c_void_p(pointer.value + offset)
def write(pointer, data): gpu.cudaMemcpy(pointer, data, c_size_t(len(data)))
def read(pointer, size):
    buffer = create_string_buffer(b"?" * size, size)
    gpu.cudaMemcpy(buffer, pointer, c_size_t(size))
    return [buffer.raw.decode(), gpu.trainmark_emulator_invented_reads()]
def say(*values): print(json.dumps(values), flush=True)
"""


def on_gpu(code, gpu="2GiB", devices=1, **variables):
    """Runs the code after PRELUDE, and returns the values of each of its calls of `say`."""
    environment = plain_variables() | emulated_gpu(gpu, devices) | variables
    words = [sys.executable, "-S", "-c", PRELUDE + code]
    printed = subprocess.check_output(words, env=environment, text=True, timeout=60)
    return [json.loads(line) for line in printed.splitlines()]


def test_each_device_has_its_own_memory_less_its_context():
    code = """
room = free_bytes()
first = allocate(room - 1)
say(room, free_bytes(), allocate(1), gpu.cudaGetLastError(), gpu.cudaGetLastError())
say(gpu.cudaSetDevice(1), free_bytes(), gpu.cudaSetDevice(2), allocate(2**64 - 1))
say(gpu.cudaFree(first), gpu.cudaFree(first), gpu.cudaSetDevice(0), free_bytes())
"""
    room = 1280 * MIB
    assert on_gpu(code, devices=2) == [
        [room, 0, None, OUT_OF_MEMORY, SUCCESS],
        [SUCCESS, room, INVALID_DEVICE, None],
        [SUCCESS, INVALID_VALUE, SUCCESS, room],
    ]


def test_values_are_certain_until_a_kernel_runs_and_are_then_invented_and_counted():
    code = """
memory = allocate(2**21)
write(memory, b"abcdefghijkl")
write(at(memory, 4), b"XY")
gpu.cudaMemcpy(at(memory, 100), memory, c_size_t(12))
say(*read(at(memory, 100), 12))
say(*read(at(memory, 10), 4))
gpu.cublasGemmEx()
say(*read(memory, 4))
say(*read(memory, 12))
"""
    zeros = "\0" * 4
    assert on_gpu(code) == [["abcdXYghijkl", 0], [zeros, 1], [zeros, 2], ["abcdXYghijkl", 3]]


def test_the_first_unsupported_call_is_kept_and_each_fails_in_its_librarys_way():
    code = """
say(gpu.trainmark_emulator_unsupported().decode())
say(gpu.cudaGraphLaunch(), gpu.cudnnRNNForward(), gpu.trainmark_emulator_unsupported().decode())
"""
    assert on_gpu(code) == [[""], [NOT_SUPPORTED, CUDNN_NOT_SUPPORTED, "cudaGraphLaunch"]]


def test_as_on_a_real_gpu_a_fork_may_follow_nvml_but_not_the_drivers_start():
    code = """
def in_child():
    if (pid := os.fork()) == 0:
        os._exit(gpu.cuInit(0))
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
count, name, handle = c_int(), create_string_buffer(96), c_void_p()
nvml = ctypes.CDLL("libnvidia-ml.so.1")
nvml.nvmlDeviceGetCount_v2(byref(count))
nvml.nvmlDeviceGetHandleByIndex_v2(2, byref(handle))
nvml.nvmlDeviceGetName(handle, name, 96)
say(count.value, name.value.decode(), in_child(), gpu.cuInit(0), in_child())
"""
    assert on_gpu(code, "l4", 3) == [[3, "NVIDIA L4", SUCCESS, SUCCESS, NOT_INITIALIZED]]


@pytest.mark.parametrize(("visible", "count"), [("2,0", 2), ("1,7,0", 1), ("", 0)])
def test_it_sees_the_visible_devices_only(visible, count):
    code = "count = c_int(); gpu.cudaGetDeviceCount(byref(count)); say(count.value)"
    assert on_gpu(code, devices=3, CUDA_VISIBLE_DEVICES=visible) == [[count]]


def test_a_real_driver_on_the_path_is_never_loaded(tmp_path):
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        (tmp_path / name).write_text("Loading this would fail.")
    variables = emulated_gpu("h100", LD_LIBRARY_PATH=str(tmp_path))
    assert variables["LD_LIBRARY_PATH"].endswith(f":{tmp_path}")
    code = 'say(gpu.cuInit(0), ctypes.CDLL("libnvidia-ml.so.1").nvmlInit_v2())'
    assert on_gpu(code, **variables) == [[SUCCESS, SUCCESS]]


def test_a_cache_whose_path_cannot_be_preloaded_is_passed_over(tmp_path):
    variables = emulated_gpu("h100", XDG_CACHE_HOME=str(tmp_path / "my cache"))
    assert " " not in variables["LD_PRELOAD"]
