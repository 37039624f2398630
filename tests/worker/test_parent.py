import json
import os
import select
import signal
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.torch

# Makes a forked child print each module that it has to import.
REPORT_IMPORTS = """
import sys
def report(event, arguments):
    if event == "import" and os.getpid() != PARENT:
        print("imported", arguments[0])
PARENT = os.getpid()
sys.addaudithook(report)
"""


def start_child(worker, log):
    request = worker.request()
    answer, channel = worker.fork(request, log)
    channel.sendall(json.dumps(request).encode() + b"\n")
    assert b"built" in channel.recv(1 << 16)
    return answer["pid"], channel


def test_a_killed_attempt_is_reported_and_the_parent_goes_on(worker):
    with tempfile.TemporaryFile() as log:
        pid, channel = start_child(worker, log)
    with channel:
        assert os.getsid(pid) == pid
        os.kill(pid, signal.SIGKILL)
        assert worker.read() == {"event": "exited", "status": signal.SIGKILL}
    assert worker.measure()["done"]


def test_a_fresh_process_computes_what_a_forked_one_does(worker, start_worker):
    with start_worker(role="attempt") as fresh:
        reply = fresh.converse(fresh.socket, fresh.request())
        assert fresh.close() == 0
    forked = worker.measure()
    assert reply.losses == forked.losses
    assert reply.peak == forked.peak


def test_the_parent_imports_what_is_needed_and_no_more_and_takes_its_child_along(start_worker):
    with start_worker(prelude=REPORT_IMPORTS, env={"HF_HUB_OFFLINE": "1"}) as parent:
        for method in ("full", "lora"):
            log = parent.measure(method=method).log
            assert "imported" not in log, log
        assert "bitsandbytes" not in Path(f"/proc/{parent.process.pid}/maps").read_text()
        assert "cannot reach" in parent.describe("org/open")["error"]["message"]

        with tempfile.TemporaryFile() as log:
            _, channel = start_child(parent, log)
        with channel:
            parent.process.kill()
            assert select.select([channel], [], [], 60)[0]
            assert channel.recv(1) == b""


def test_a_parent_that_has_used_its_threads_refuses_to_fork(start_worker, threaded):
    with start_worker(prelude=threaded) as parent, tempfile.TemporaryFile() as log:
        if "libgomp" not in Path(f"/proc/{parent.process.pid}/maps").read_text():
            pytest.skip("only GNU OpenMP hangs after a fork")
        answer, channel = parent.fork(parent.request(), log)
        channel.close()
    assert answer["event"] == "unsafe"
    assert "thread" in answer["reason"]


def test_a_python_without_torch_says_what_to_install(start_worker):
    with start_worker(prelude="import sys; sys.modules['torch'] = None") as parent:
        assert parent.greeting["kind"] == "missing-package"
        assert "pip install torch" in parent.greeting["hint"]
