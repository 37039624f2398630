"""What only a GPU would reach, against a stand-in for PyTorch."""

import importlib
import sys
from unittest.mock import MagicMock

import pytest
from trainmark.worker.protocol.errors import WorkerError


@pytest.fixture
def device(monkeypatch):
    """The worker's `device` module, with one NVIDIA GPU that has everything."""
    torch = MagicMock(__version__="2.9")
    torch.version.hip = None
    torch.cuda.device_count.return_value = 2  # NVML's count, of two cards under MIG.
    torch._C._cuda_getDeviceCount.return_value = 1
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    yield importlib.import_module("trainmark.worker.machine.device")
    for name in ("device", "precision"):
        del sys.modules[f"trainmark.worker.machine.{name}"]


def refusal_of_tf32(device):
    with pytest.raises(WorkerError) as caught:
        device.open_device("cuda", "tf32")
    assert caught.value.kind == "unsupported"
    return f"{caught.value.message}; {caught.value.hint}"


@pytest.mark.parametrize("hip", [None, "7.0"])
def test_tf32_is_on_only_where_it_is_asked_for(device, hip):
    device.torch.version.hip = hip
    for precision in ("tf32", "fp32"):
        device.open_device("cuda", precision)
        assert device.torch.backends.cuda.matmul.allow_tf32 is (precision == "tf32")


def test_bf16_on_an_amd_gpu_does_not_imply_tf32(device):
    device.torch.version.hip = "7.0"
    device.torch.cuda.is_tf32_supported.return_value = False
    assert "no tf32" in refusal_of_tf32(device)
    del device.torch.cuda.is_tf32_supported
    assert "no tf32" in refusal_of_tf32(device)


def test_tf32_is_refused_where_the_switch_does_not_hold(device):
    class Stuck:
        allow_tf32 = property(lambda _: False, lambda *_: None)

    device.torch.version.hip = "6.4"
    device.torch.backends.cuda.matmul = Stuck()
    assert "HIPBLASLT_ALLOW_TF32=1" in refusal_of_tf32(device)


def test_tf32_is_refused_where_nvidias_variable_forbids_it(device, monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    assert "NVIDIA_TF32_OVERRIDE" in refusal_of_tf32(device)


def test_gpus_are_counted_as_cuda_counts_them(device):
    with pytest.raises(WorkerError, match="sees 1 GPUs"):
        device.open_device("cuda", "fp32", 1)
