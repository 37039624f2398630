import pytest


def bytes_of_a_tensor_its_view_and_a_fake():
    import torch
    from torch._subclasses import FakeTensorMode
    from trainmark_worker.training.memory import storage_bytes

    real = torch.zeros(100)
    with FakeTensorMode():
        fake = torch.zeros(10**6)
    return storage_bytes([real, real[:10], fake])


@pytest.mark.torch
def test_views_count_once_and_a_compilers_fake_tensors_not_at_all(worker):
    assert worker.call(bytes_of_a_tensor_its_view_and_a_fake) == 400
