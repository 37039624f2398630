"""Which exceptions mean a lack of memory."""

import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from trainmark.worker.protocol.errors import explain

WORKER = Path(__file__).parents[2] / "python/trainmark/worker"


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "in the words of another C library"),
        RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be reported later"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("ncclUnhandledCudaError: Last error:\nFailed to CUDA calloc async 608 bytes"),
        RuntimeError("ncclUnhandledCudaError: Last error:\nFailed to CUDA malloc 2097152 bytes"),
        RuntimeError("CUDA_ERROR_OUT_OF_MEMORY"),
        RuntimeError("can't allocate memory for the workspace"),
        RuntimeError("mmap: cannot allocate memory"),
        RuntimeError("MKL FFT error: Not enough memory to allocate"),
        RuntimeError("thrust::system::detail::bad_alloc"),
        RuntimeError("hipFFT error: HIPFFT_ALLOC_FAILED"),
        RuntimeError("status_allocation_failed"),
        RuntimeError("failed to cuda calloc 608 bytes"),
        ValueError("the arena is out of memory"),
    ],
    ids=repr,
)
def test_an_allocation_that_failed_is_out_of_memory(error):
    assert explain(error).kind == "out-of-memory"


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("set this flag to avoid running out of memory"),
        RuntimeError("CUDA out of memory in a trial run; this is not a failure"),
        RuntimeError('it stopped at:\n    raise MemoryError("CUDA out of memory")\nKeyError: 3'),
        RuntimeError("DataLoader worker (pid 7) is killed by signal: Killed"),
        RuntimeError("libgomp.so.1: cannot allocate memory in static TLS block"),
        RuntimeError("bad shape; lower the batch if there is not enough memory"),
        KeyError("alloc_failed"),
    ],
    ids=[
        "a row's unless",
        "an earlier ok row",
        "a line of source",
        "only likely",
        "TLS",
        "advice",
        "a name",
    ],
)
def test_an_error_that_only_mentions_memory_is_an_ordinary_failure(error):
    assert explain(error).kind == "failed"


def test_a_row_added_to_the_file_is_known_and_the_file_is_read_on_import(tmp_path):
    shutil.copytree(WORKER, tmp_path / "worker")
    row = {"pattern": "^KeyError: 'arena'", "outcome": "out-of-memory"}
    (tmp_path / "worker/failures.json").write_text(json.dumps([row]))
    script = (
        "import os; from worker.protocol.errors import explain; os.remove('worker/failures.json');"
        "print(explain(KeyError('arena')).kind, explain(RuntimeError('out of memory')).kind)"
    )
    kinds = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert kinds.split() == ["out-of-memory", "failed"]
