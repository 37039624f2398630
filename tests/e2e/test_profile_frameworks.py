"""`profile` on unchanged scripts of real frameworks.

A planted delay is a sleep, so its part can take longer on a busy machine, but never less.
bench/profile_parts.py measures how close the parts are.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from driver import LOOPBACK, ROOT, overlay, value

pytestmark = [pytest.mark.torch, pytest.mark.fresh_python]

SCRIPTS = ROOT / "tests/e2e/scripts"
FRAMEWORKS = json.loads((SCRIPTS / "frameworks.json").read_text())
PARTS = ("data", "forward", "backward", "communication", "optimizer", "other")


def command(name, *flags):
    framework = FRAMEWORKS[name]
    torchrun = ["-m", "torch.distributed.run", *LOOPBACK, "--nproc-per-node=2"]
    launcher = torchrun if "ranks" in framework else []
    script = [str(SCRIPTS / framework["script"]), f"--mode={framework.get('mode', '')}"]
    return [sys.executable, *launcher, *script, *flags]


def variables(name):
    ours = {"GLOO_SOCKET_IFNAME": "lo"}
    if libraries := FRAMEWORKS[name].get("overlay"):
        ours |= overlay(libraries, with_programs=True)
    return ours


def profile(trainmark, name, *flags, steps=4):
    words = ("profile", "--format=json", f"--steps={steps}", "--warmup=1", "--")
    return json.loads(trainmark(*words, *command(name, *flags), env=variables(name)).stdout)[
        "trials"
    ][0]


def losses(text):
    return re.findall(r"0x1\.[0-9a-f]{13}p[+-]\d", text)  # The lines of ranks can run together.


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_each_delay_is_in_its_part_and_counts_and_losses_are_exact(trainmark, name):
    delays = ("--data=15", "--forward=20", "--backward=25", "--optimizer=22", "--other=18")
    trial = profile(trainmark, name, "--accumulate=2", *delays)
    least = {"data": 30, "forward": 40, "backward": 50, "optimizer": 22, "other": 18}
    if name == "no DataLoader":
        assert value(trial, "data_seconds") is None
        least["other"] += least.pop("data")
    ranks = FRAMEWORKS[name].get("ranks", 1)
    slack = 0.99 if ranks == 1 else 0.8  # One rank's parts are scaled to the mean step of both.
    found = {part: 1000 * value(trial, f"{part}_seconds") for part in least}
    assert all(found[part] >= slack * least[part] for part in least), found
    step = value(trial, "step_seconds")
    assert sum(value(trial, f"{part}_seconds") or 0 for part in PARTS) == pytest.approx(step)
    assert (value(trial, "communication_seconds") > 0) == (ranks > 1)
    rates = ("samples_per_second", "tokens_per_second", "real_tokens_per_second")
    counts = [value(trial, rate) * step / (2 * ranks) for rate in rates]
    assert counts == pytest.approx([4, 4 * 16, 4 * 14])
    assert 3 < value(trial, "loss") < 5  # About the logarithm of 64 words.
    assert (value(trial, "compile_seconds") > 0) == name.startswith("compiled")

    watched = losses(Path(trial["attempts"][0]["folder"], "stdout.log").read_text())
    # The Trainer's learning rate follows from its number of steps, so there it must be the same.
    words = command(name, "--accumulate=2", "--steps=100000" if "Trainer" in name else "--steps=5")
    environment = trainmark.variables | variables(name)
    with subprocess.Popen(
        [words[0], "-u", *words[1:]],
        env=environment,
        cwd=trainmark.folder,
        stdout=subprocess.PIPE,
        text=True,
    ) as script:
        alone = []
        for line in script.stdout:
            alone += losses(line)
            if "Trainer" in name and len(alone) == 5:
                script.kill()
                break
    assert len(alone) == 5 * ranks and set(alone) <= set(watched)


def test_the_rank_that_the_others_wait_for_is_named(trainmark):
    trial = profile(trainmark, "DDP", "--slow-rank=1", "--forward=300", steps=5)
    (advice,) = trial["advice"]
    assert advice["code"] == "straggler"
    assert "rank 1" in advice["finding"] and "the forward pass" in advice["finding"]
    assert value(trial, "forward_seconds") > 0.25


def test_flops_and_parameters_are_those_that_model_counts(trainmark):
    def flops_per_token(trial):
        return value(trial, "tflops_per_device") / value(trial, "tokens_per_second")

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = {"model_type": "llama", "vocab_size": 64, "num_hidden_layers": 1} | sizes
    (trainmark.folder / "config.json").write_text(json.dumps(config))
    words = ("--task=causal-lm", "--seq=16", "--batch=4", "--steps=3", "--device=cpu")
    (built,) = trainmark.json("model", "config.json", *words)["trials"]
    watched = profile(trainmark, "Trainer")
    assert flops_per_token(watched) == pytest.approx(flops_per_token(built))
    assert value(watched, "parameter_count") == value(built, "parameter_count")
