"""Older versions of PyTorch, imitated with the one that is installed."""

import pytest

pytestmark = pytest.mark.torch


def test_a_pytorch_without_grouped_products_traces_a_step(start_worker):
    """Those came after 2.6, which is the oldest that the package allows."""
    prelude = (
        "import torch._dynamo, torch._ops\n"
        "kind, find = torch._ops._OpNamespace, torch._ops._OpNamespace.__getattr__\n"
        "kind.__getattr__ = lambda ops, name: find(ops, name.replace('_grouped_mm', 'absent'))\n"
        "del torch.ops.aten._grouped_mm"
    )
    with start_worker(prelude=prelude) as old:
        assert old.trace().traced_peak > 0


def refusals_of(version, *requests):
    """What a prediction of each request says under that version of PyTorch."""
    import torch
    from torch.torch_version import TorchVersion
    from trainmark_worker.models.blueprint import Notes
    from trainmark_worker.protocol.errors import WorkerError
    from trainmark_worker.protocol.request import TrialRequest
    from trainmark_worker.trace.fake_strategy import _sharded

    said = []
    for request in requests:
        trial = TrialRequest.parse(request).trial
        strategy = _sharded(trial.layout, 0, on_gpu=True)
        torch.__version__ = TorchVersion(version)
        with pytest.raises(WorkerError) as refusal:
            strategy.distribute(torch.nn.Identity(), trial, Notes())
        said.append([refusal.value.kind, refusal.value.message])
    return said


def test_a_layout_that_an_old_pytorch_lacks_names_the_version_that_it_needs(worker):
    needs = {"fsdp": "2.7", "tp2": "2.7", "cp2": "2.8", "pp2": "2.11"}
    requests = [worker.request(devices=2, parallel=name) for name in needs]
    said = worker.call(refusals_of, "2.6.0+cu124", *requests)
    for (name, oldest), (kind, message) in zip(needs.items(), said, strict=True):
        assert kind == "unsupported"
        assert message.startswith(f"--parallel {name}")
        assert message.endswith(f"needs PyTorch {oldest} or later, and this is 2.6.0+cu124")


def is_new_enough(versions, oldest):
    import torch
    from torch.torch_version import TorchVersion
    from trainmark_worker.protocol.errors import WorkerError, require_torch

    def passes(version):
        torch.__version__ = TorchVersion(version)
        try:
            require_torch(oldest, "it")
        except WorkerError:
            return False
        return True

    return {version: passes(version) for version in versions}


def test_a_build_from_before_a_release_counts_as_that_release(worker):
    wanted = {"2.7.1+cu126": False, "2.8.0a0+5228986c39.nv25.06": True, "2.10.0": True}
    assert worker.call(is_new_enough, list(wanted), "2.8") == wanted
