"""Models that exist only in the calling Python, and the example notebook in a real kernel."""

import json
import shutil
import textwrap

import pytest
from driver import ROOT, overlay

pytestmark = [pytest.mark.torch, pytest.mark.fresh_python]

NETWORK = """\
import copy, json, threading, torch, trainmark

net = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Linear(32, 32)).eval()
net[1].weight = net[0].weight
make_batch = lambda size: torch.randn(size, 32)
loss = lambda model, batch: model(batch).square().mean()
"""
EXECUTE = """\
import json, sys, nbclient, nbformat

class Client(nbclient.NotebookClient):
    def process_message(self, message, *more):
        if message["msg_type"] == "update_display_data":
            live.append(message["content"]["data"]["text/plain"])
        return super().process_message(message, *more)

live = []
notebook = Client(nbformat.read("notebook.ipynb", 4), timeout=600).execute()
print(json.dumps([live, [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]]))
"""


def run_python(trainmark, code):
    trainmark.variables |= {
        "PYTHONPATH": str(ROOT / "python"),
        "XDG_CACHE_HOME": str(trainmark.folder / "cache"),
    }
    return json.loads(trainmark.python("-c", NETWORK + textwrap.dedent(code)))


def test_a_live_module_and_a_function_are_measured_as_copies(trainmark):
    code = """
        before = copy.deepcopy(net.state_dict())
        def build():
            return torch.nn.Linear(32, 2), make_batch, loss
        words = dict(make_batch=make_batch, loss=loss, batch=4, precision="bf16")
        measured = trainmark.model(net, build, steps=3, warmup=2, **words)
        predicted = trainmark.fit(net, **words)
        assert all(torch.equal(before[name], each) for name, each in net.state_dict().items())
        assert not net.training and net[0].weight.grad is None
        steps = measured.steps_to_frame().query("model == 'build'")
        assert list(steps.warmup) == [True, True, False, False, False]
        print(json.dumps([
            [trial.parameters["model"], trial["parameter_count"], trial["peak_memory_bytes"]]
            for trial in measured.trials + predicted.trials
        ]))
    """
    module, function, predicted = run_python(trainmark, code)
    assert module[:2] == predicted[:2] == ["Sequential", 32 * 32 + 2 * 32]
    assert function[:2] == ["build", 32 * 2 + 2]
    assert predicted[2] == pytest.approx(module[2], rel=0.1)
    assert not list(trainmark.folder.glob("cache/trainmark/sent/*"))


def test_what_cannot_be_sent_or_built_gets_a_clear_error(trainmark):
    code = """
        lock = threading.Lock()
        def locked():
            with lock:
                return net, make_batch, loss
        def faulty():
            return net, make_batch
        errors = []
        for model in (locked, net, torch.nn.Linear, faulty):
            try:
                trainmark.model(model)
            except trainmark.UsageError as error:
                errors.append(str(error))
        print(json.dumps(errors))
    """
    locked, alone, kind, faulty = run_python(trainmark, code)
    assert "locked cannot be sent" in locked and "_thread.lock" in locked
    assert "needs the functions make_batch" in alone and "is no model" in kind
    assert faulty.startswith("faulty returned (Sequential, function)")


def test_the_example_notebook_goes_from_a_plan_to_a_plot_and_shows_progress(trainmark):
    for name in ("notebook.ipynb", "trainer.py"):
        shutil.copy(ROOT / "examples" / name, trainmark.folder)
    path = f"{ROOT / 'python'}:{overlay('notebook')['PYTHONPATH']}"
    trainmark.variables |= {"PYTHONPATH": path, "IPYTHONDIR": str(trainmark.folder / "ipython")}
    live, outputs = json.loads(trainmark.python("-c", EXECUTE))
    plans, parts, report, plot = (cell[-1]["data"] for cell in outputs)
    assert "train_seconds" in plans["text/html"] and "Sequential" in report["text/html"]
    assert "image/png" in parts and "image/png" in plot
    assert any("llama-3-8b" in line for line in live) and live[-1] == ""
