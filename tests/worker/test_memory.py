import pytest


@pytest.mark.torch
def test_views_count_once_and_a_compilers_fake_tensors_not_at_all():
    import torch
    from torch._subclasses import FakeTensorMode
    from trainmark.worker.training.memory import storage_bytes

    real = torch.zeros(100)
    with FakeTensorMode():
        fake = torch.zeros(10**6)
    assert storage_bytes([real, real[:10], fake]) == 400
