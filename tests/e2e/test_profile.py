"""`profile`: what it counts, what it advises, and that it does no harm."""

import json
import signal
import sys
import textwrap
from pathlib import Path

import pytest
from browser import evaluate
from driver import is_running, value, wait_until

pytestmark = [pytest.mark.torch, pytest.mark.fresh_python]

HEAD = """\
import itertools, os, sys, time
import torch
from torch import nn
from torch.utils.data import DataLoader

model = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
x = torch.randn(6, 8)

def step(x=x, pause=0.01):
    loss = model(x).square().mean()
    time.sleep(pause)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss

"""
FOREVER = "while True: step()"


def write(trainmark, body, name="train.py"):
    (trainmark.folder / name).write_text(HEAD + textwrap.dedent(body))


def profile(trainmark, body, *flags, steps=6, **options):
    write(trainmark, body)
    counted = [f"--steps={steps}", "--warmup=1"] if steps else []
    return trainmark.json("profile", "--cmd=train.py", *counted, *flags, **options)["trials"][0]


def per_step(trial, rate="samples_per_second"):
    return value(trial, rate) * value(trial, "step_seconds")


def advised(trial):
    return [each["code"] for each in trial["advice"]]


def output(trial, stream="stdout"):
    return Path(trial["attempts"][0]["folder"], f"{stream}.log").read_text()


@pytest.mark.sanitized
def test_a_script_that_never_ends_gets_an_answer_in_every_format(trainmark):
    write(trainmark, FOREVER)
    words = (
        "profile",
        "--verbose",
        "--trace=steps.json",
        "--",
        "python",
        "train.py",
        "--output",
        "x",
    )
    text = " ".join(trainmark(*words).stdout.split())
    assert "A step of train.py takes" in text and "Its largest part is forward" in text
    assert "▓▓▓" in text and "waiting for data not seen" in text and "no setting to change" in text
    assert text.replace(" \\", "").endswith("-- python train.py --output x")
    (trial,) = trainmark.json("report", "last")["trials"]
    step = trial["metrics"]["step_seconds"]
    assert step["value"] >= 0.01 and step["low"] < step["value"] < step["high"]
    assert (per_step(trial), trial["advice"]) == (pytest.approx(6), [])
    assert [value(trial, name) for name in ("tokens_per_second", "mfu")] == [None, None]
    assert (value(trial, "memory_growth_bytes"), value(trial, "parameter_count")) == (0, 81)
    events = json.loads((trainmark.folder / "steps.json").read_text())["traceEvents"]
    assert sum(event["name"].startswith("Optimizer.step") for event in events) == 3
    assert (trainmark.folder / ".trainmark/trainmark-format").read_text() == "2\n"
    trainmark("report", "last", "--output", "page.html")
    parts = "[...document.querySelectorAll('svg[aria-label^=Where] g')]"
    script = f"{parts}.map(g => [g.textContent, g.getBBox().width])"
    widths = dict(evaluate(trainmark.folder / "page.html", script))
    assert len(widths) == 6 and max(widths, key=widths.get).startswith("forward")


def test_ending_a_script_runs_none_of_its_code_and_leaves_no_process(trainmark):
    write(
        trainmark,
        """
        import atexit, signal, subprocess
        def save(*_): open("checkpoint", "w").write("garbage")
        atexit.register(save)
        signal.signal(signal.SIGTERM, save)
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        batches = iter(DataLoader(torch.randn(60000, 8), 6, num_workers=1))
        open("new", "w").write(f"{os.getpid()} {daemon.pid} {batches._workers[0].pid}")
        os.rename("new", "pids")
        try:
            for batch in batches: step(batch)
        finally:
            save()
        """,
    )
    (trainmark.folder / "checkpoint").write_text("precious")
    wrapper = "trap 'echo > checkpoint' EXIT TERM; python train.py; touch uploaded"
    for flags, status in ((["--steps=3"], 0), (["--steps=100000"], 130)):
        (trainmark.folder / "pids").unlink(missing_ok=True)
        process = trainmark.start("profile", *flags, "--", "bash", "-c", wrapper)
        if status:
            wait_until((trainmark.folder / "pids").exists)
            wait_until(lambda: list(trainmark.folder.glob(".trainmark/runs/2/**/*.jsonl")))
            process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
        assert process.returncode == status
        assert (trainmark.folder / "checkpoint").read_text() == "precious"
        assert not (trainmark.folder / "uploaded").exists()
        assert not any(map(is_running, (trainmark.folder / "pids").read_text().split()))


def test_a_checkpoint_is_never_left_half_written(trainmark):
    body = """
        while True:
            step()
            with open("checkpoint", "w", buffering=1) as file:
                print("begin", file=file); time.sleep(0.2); print("end", file=file)
    """
    profile(trainmark, body, steps=3)
    assert (trainmark.folder / "checkpoint").read_text() == "begin\nend\n"


def test_a_thread_that_is_saving_may_finish(trainmark):
    body = """
        import threading
        def save():
            with open("checkpoint", "w") as file: time.sleep(1.5); file.write("whole")
        for number in itertools.count():
            step()
            if number == 2: threading.Thread(target=save).start()
    """
    profile(trainmark, body, steps=3)
    assert (trainmark.folder / "checkpoint").read_text() == "whole"


def test_trackers_are_off_unless_allowed_and_another_sitecustomize_still_runs(trainmark):
    (trainmark.folder / "wandb.py").write_text("def init(mode): print('mode', mode)")
    (trainmark.folder / "site").mkdir()
    (trainmark.folder / "site/sitecustomize.py").write_text("theirs = True")
    body = f"""
        import sitecustomize, wandb
        wandb.init(mode="online")
        print(os.environ["WANDB_MODE"], sitecustomize.theirs)
        {FOREVER}
    """
    env = {"WANDB_MODE": "online", "PYTHONPATH": str(trainmark.folder / "site")}
    assert output(profile(trainmark, body, env=env)) == "mode disabled\ndisabled True\n"
    assert (
        output(profile(trainmark, body, "--allow-wandb", env=env)) == "mode online\nonline True\n"
    )


def test_evaluation_and_saving_are_in_no_step_and_a_teacher_is(trainmark):
    body = """
        teacher = nn.Linear(8, 8).eval()
        teacher.register_forward_hook(lambda *_: time.sleep(0.03))
        for number, batch in enumerate(DataLoader(torch.randn(60000, 8), 6)):
            with torch.no_grad(): teacher(batch)
            step(batch)
            if number % 4 == 3:
                for held_out in DataLoader(torch.randn(100, 8), 50):
                    with torch.no_grad(): model(held_out)
                    time.sleep(0.4)
                torch.save(model, "whole.pt")
    """
    trial = profile(trainmark, body)
    assert per_step(trial) == pytest.approx(6) and max(trial["attempts"][0]["steps"]) < 0.8
    assert value(trial, "forward_seconds") >= 0.04
    assert value(trial, "evaluation_seconds") >= 0.4 and value(trial, "saving_seconds") > 0


def test_two_networks_that_take_turns_make_one_step(trainmark):
    body = """
        forger = nn.Linear(3, 8)
        second = torch.optim.SGD(forger.parameters(), 0.01)
        for real in DataLoader(torch.randn(60000, 8), 6):
            fake = forger(torch.randn(6, 3)).detach()
            time.sleep(0.04)
            model(fake).sigmoid().mean().backward()
            fake = forger(torch.randn(6, 3))
            step(real, pause=0.03)
            loss = -model(fake).sigmoid().mean()
            time.sleep(0.02)
            loss.backward()
            second.step()
    """
    trial = profile(trainmark, body)
    assert per_step(trial) == pytest.approx(6) and min(trial["attempts"][0]["steps"]) >= 0.09
    assert value(trial, "evaluation_seconds") == 0


def test_a_pass_without_gradients_is_training_and_an_averaged_copy_is_not(trainmark):
    body = """
        average = nn.Linear(8, 8).eval()
        for hooked, pause in ((model, 0.02), (average, 0.5)):
            hooked.register_forward_hook(lambda *_, pause=pause: time.sleep(pause))
        for number in itertools.count():
            with torch.no_grad():
                if number % 2: model(x)
                if number % 6 == 4: average(x)
            step(pause=0)
    """
    trial = profile(trainmark, body, steps=8)
    assert value(trial, "step_seconds") >= 0.03 and value(trial, "evaluation_seconds") >= 0.5


def test_a_model_that_is_called_in_parts_and_twice_is_counted_by_its_tokens(trainmark):
    body = """
        places, words = nn.Embedding(16, 8), nn.Embedding(10, 8)
        for ids in DataLoader(torch.randint(10, (9999, 3, 16))):  # Each sample is a batch.
            optimizer = torch.optim.SGD(words.parameters(), 0.01)
            both = [places(torch.arange(16)) + words(ids[0]) for _ in range(2)]
            sum(both).mean().backward(); optimizer.step()
    """
    trial = profile(trainmark, body)
    assert [per_step(trial), per_step(trial, "tokens_per_second")] == pytest.approx([3, 48])


def test_waiting_for_a_thread_that_reads_the_loader_is_waiting_for_data(trainmark):
    body = """
        import queue, threading
        ready = queue.Queue(1)
        def feed():
            for batch in DataLoader(torch.randn(60000, 8), 6): time.sleep(0.2); ready.put(batch)
        threading.Thread(target=feed, daemon=True).start()
        while True: step(ready.get())
    """
    assert advised(profile(trainmark, body)) == ["starved-loader"]


@pytest.mark.parametrize("fused", [False, True])
def test_steps_that_a_loss_scaler_skips_do_not_count(trainmark, fused):
    body = f"""
        optimizer = torch.optim.AdamW(model.parameters(), fused={fused})
        scaler = torch.amp.GradScaler("cpu")
        for number in itertools.count():
            loss = model(x).mean() * (float("inf") if number in (2, 4) else 0) + 1.5
            time.sleep(0.001 if number in (2, 4) else 0.02)
            scaler.scale(loss).backward()
            scaler.step(optimizer); scaler.update(); optimizer.zero_grad()
    """
    trial = profile(trainmark, body)
    (attempt,) = trial["attempts"]
    assert attempt["settings"]["steps_without_update"] == "2" and min(attempt["steps"]) >= 0.02
    assert (per_step(trial), value(trial, "loss")) == (pytest.approx(6), 1.5)


def test_workers_that_cannot_keep_up_show_though_most_steps_do_not_wait(trainmark):
    body = """
        def slow(rows): time.sleep(0.2); return torch.stack(rows)
        for batch in DataLoader(torch.randn(60000, 8), 6, num_workers=4, collate_fn=slow):
            step(batch, pause=0.001)
    """
    trial = profile(trainmark, body, steps=0)
    assert value(trial, "step_seconds") > 0.04  # Four workers give a batch in 0.05 s.
    assert advised(trial) == ["starved-loader"] and "(now 4)" in trial["advice"][0]["fix"]


def test_padding_and_a_leak_are_found(trainmark):
    body = """
        class Text(nn.Module):
            def __init__(self): super().__init__(); self.embed = nn.Embedding(10, 8)
            def forward(self, words, attention_mask): return self.embed(words)
        model = Text()
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        mask = (torch.arange(20) < 5).expand(3, 20)
        kept = []
        while True:
            loss = model(torch.randint(10, (3, 20)), mask).mean()
            time.sleep(0.05)
            loss.backward(); optimizer.step()
            kept.append(torch.ones(2**18))
    """
    trial = profile(trainmark, body, steps=40)
    assert advised(trial) == ["padding", "memory-leak"]
    assert trial["advice"][0]["finding"] == "75% of the tokens are padding"
    assert per_step(trial, "real_tokens_per_second") == pytest.approx(15)
    assert value(trial, "memory_growth_bytes") == pytest.approx(2**20, rel=0.05)


def test_recompiling_is_in_no_step_and_is_found(trainmark):
    body = """
        model = torch.compile(model, backend="aot_eager", dynamic=False)
        update = torch.compile(optimizer.step, backend="aot_eager")
        for number in itertools.count():
            model(torch.randn(min(number + 2, 6), 8)).mean().backward()
            update()
    """
    trial = profile(trainmark, body)
    assert "recompilation" in advised(trial) and per_step(trial) == pytest.approx(6)


def test_a_batch_whose_shape_says_nothing_is_not_guessed(trainmark):
    body = """
        model = nn.LSTM(8, 8)  # Its first dimension is time.
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        while True: model(torch.randn(20, 3, 8))[0].mean().backward(); optimizer.step()
    """
    trial = profile(trainmark, body)
    assert (trial["first_metric"], value(trial, "samples_per_second")) == ("step_seconds", None)


def test_a_script_that_ends_soon_gives_what_there_is(trainmark):
    trial = profile(trainmark, "for _ in range(7): step()", steps=0)
    assert "script-ended" in trial["warning_codes"] and len(trial["attempts"][0]["steps"]) == 6


def test_if_the_observer_fails_the_script_goes_on(trainmark):
    body = """
        import resource
        resource.getrusage = None
        for _ in range(10): step()
        print("done")
    """
    trial = profile(trainmark, body, status=1)
    assert (trial["outcome"], trial["cause_code"]) == ("no-metric", "observer-failed")
    assert "TypeError" in trial["cause"] and output(trial) == "done\n"


@pytest.mark.parametrize(
    ("words", "body", "outcome", "cause"),
    [
        ("-I -c pass", "", "no-metric", "no Python that loaded the observer"),
        ("-c pass", "", "no-metric", "no Python of the command imported PyTorch"),
        ("train.py", "model(x)", "no-metric", "made no backward pass"),
        ("train.py", "model(x).sum().backward()", "no-metric", "no optimizer of torch.optim"),
        ("train.py", "step(); step()", "no-metric", "ended after 2 steps"),
        ("train.py", "step(); step(); 1 / 0", "failed", "ZeroDivisionError"),
        ("train.py", "while True: step(x * float('nan'))", "diverged", "NaN"),
    ],
)
def test_a_command_without_steps_is_told_why(trainmark, words, body, outcome, cause):
    write(trainmark, body)
    (trial,) = trainmark.json("profile", "--cmd", f"{sys.executable} {words}", status=1)["trials"]
    assert trial["outcome"] == outcome and cause in trial["cause"]
    assert value(trial, "step_seconds") is None


def test_a_search_of_a_silent_script_ranks_by_its_samples(trainmark):
    write(
        trainmark,
        """
        batch = int(sys.argv[1])
        if batch > 4: raise MemoryError
        while True: step(torch.randn(2 * batch, 8), pause=0.05)
        """,
    )
    words = ("profile", "--cmd", "train.py {batch}", "--batch=auto", "--max-batch=5", "--steps=3")
    trials = trainmark.json(*words)["trials"]
    (best,) = (trial for trial in trials if trial["best"])
    assert best["name"] == "train.py batch=4" and best["attempts"]
    for own in (attempt["metrics"] for attempt in best["attempts"]):
        assert own["samples_per_second"] * own["step_seconds"] == pytest.approx(8)


def test_sweep_run_resume_and_compare_work_on_a_profiled_script(trainmark):
    write(
        trainmark,
        "while os.path.exists('gate'): time.sleep(0.1)\n"
        "while True: step(pause=float(sys.argv[-1]))",
    )
    sweep = ("sweep", "--profile", "--steps=3", "--warmup=0", "--base-cmd=train.py")
    slow, quick = trainmark.json(*sweep, "--variations=0.3|0.01")["trials"]
    assert quick["best"] and value(slow, "forward_seconds") >= 0.3

    entry = "a: {cmd: train.py $PAUSE, profile: true, steps: 3, warmup: 0, repeat: 2}"
    (trainmark.folder / "benchmarks.yml").write_text(entry)
    (before,) = trainmark.json("run", env={"PAUSE": "0.1"})["trials"]
    assert before["metrics"]["forward_seconds"]["over"] == "attempts"
    (trainmark.folder / "gate").touch()
    process = trainmark.start("run", env={"PAUSE": "0.4"})
    wait_until(lambda: list(trainmark.folder.glob(".trainmark/runs/3/**/stage-torch")))
    process.terminate()
    process.communicate(timeout=60)
    (trainmark.folder / "gate").unlink()
    (after,) = trainmark.json("resume", 3, env={"PAUSE": "0.4"})["trials"]
    assert per_step(after) == pytest.approx(6, rel=0.2)
    found = trainmark.json("compare", 2, 3, status=None)["comparisons"]
    assert found[0]["metric"] == "samples_per_second" and found[0]["change_percent"] < 0
    assert "loss" not in [each["metric"] for each in found]  # The runs end at different steps.


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["profile"], "needs a command"),
        (["profile", "--cmd=a", "--", "b"], "both in --cmd and after it"),
        (["profile", "--trace=no/where.json", "--", "a"], "cannot write --trace"),
        (["sweep", "--base-cmd=a", "--steps=3"], "--steps is for a sweep with --profile"),
        (["sweep", "--base-cmd=a", "--profile", "--preset=auto"], "leave out --metric, --preset"),
        (["sweep", "--base-cmd=a", "--profile", "--target-metric-key=mfuu"], 'did you mean "mfu"'),
        (["run"], "benchmarks.yml:1:36: `preset` is for a command that runs to its end"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_runs(trainmark, words, message):
    (trainmark.folder / "benchmarks.yml").write_text("a: {cmd: b, profile: true, preset: auto}")
    assert message in trainmark(*words, status=2).stderr
    assert not (trainmark.folder / ".trainmark").exists()
