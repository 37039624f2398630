"""Rivals that take turns on a CPU, each in a process of its own."""

import signal

import pytest

pytestmark = pytest.mark.torch

# The step does TROUBLE at a batch of 3.
TROUBLED = """
import os, signal, torch
def loss(model, batch):
    if len(batch) == 3:
        TROUBLE
    return model(batch).sum()
def build():
    return torch.nn.Linear(4, 4), lambda size: torch.randn(size, 4), loss
"""


def match(worker, folder, trouble, second):
    (folder / "net.py").write_text(TROUBLED.replace("TROUBLE", trouble))
    rivals = [{"batch": 2}, second]
    return worker.measure(f"{folder}/net.py:build", steps=4, extra={"rivals": rivals})


def test_each_rival_steps_in_its_turn(worker, tmp_path):
    reply = match(worker, tmp_path, "return model(batch).sum() * 0", {"batch": 3})
    assert reply["done"]
    assert [step["loss"] == 0 for step in reply.all("step")] == [False, True, False, True]


@pytest.mark.parametrize(
    ("trouble", "kind", "words"),
    [
        ("raise ValueError('boom')", "failed", "ValueError: boom"),
        ("torch.empty(1 << 50)", "out-of-memory", "allocate"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "failed", "rival was killed by SIGKILL"),
        ("os._exit(7)", "failed", "rival exited with status 7"),
    ],
)
def test_a_rival_that_fails_gives_its_own_cause(worker, tmp_path, trouble, kind, words):
    reply = match(worker, tmp_path, trouble, {"batch": 3})
    assert (reply["error"]["kind"], len(reply.all("step"))) == (kind, 1)
    assert words in reply["error"]["message"]
    assert reply["error"].get("signal") == (signal.SIGKILL if "SIGKILL" in words else None)


def test_a_rival_that_cannot_be_built_gives_its_own_cure(worker, tmp_path):
    error = match(worker, tmp_path, "pass", {"attention": "eager"})["error"]
    assert (error["kind"], error["hint"]) == ("unsupported", "leave out --attention")
