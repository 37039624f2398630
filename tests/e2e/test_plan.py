"""Predicted times: `plan`, the speed that `fit` gives, and device files."""

import json
import os
import textwrap

import pytest
from driver import ROOT, overlay, value

CPU_FILE = (ROOT / "tests/fuzz/corpus/devices/cpu").read_text()
NO_EMULATOR = {"TRAINMARK_EMULATOR": "off"}
TINY = ("tiny-llama", "--seq", "32", "--tokens", "1M", "--global-batch", "8")


def flags_of(trial):
    axes = (
        "gpu",
        "seq",
        "precision",
        "devices",
        "parallel",
        "checkpointing",
        "batch",
        "accumulate",
    )
    return [f"--{name}={trial['parameters'][name]}" for name in axes]


def device_file(trainmark, **changes):
    device = json.loads(CPU_FILE)
    curves = device["curves"] | changes.pop("curves", {})
    (trainmark.folder / "cpu.json").write_text(json.dumps(device | changes | {"curves": curves}))
    return "cpu.json"


@pytest.mark.torch
@pytest.mark.fresh_python
@pytest.mark.usefixtures("cuda_build")
def test_plans_are_ranked_by_cost_and_are_what_fit_says_of_them(trainmark):
    model = ("llama-3-8b", "--set", "num_hidden_layers=6")
    run = ("--seq", "4k", "--tokens", "2B", "--max-devices", "16")
    prices = {"h100": 2.5, "mi300x": 3}
    gpus = ("--gpu", "H100,mi300x", "--price", "h100-sxm=2.5, mi300x=3")
    trials = trainmark.json("plan", *model, *run, *gpus)["trials"]

    assert [trial["best"] for trial in trials] == [True] + [False] * (len(trials) - 1)
    assert [value(t, "cost") for t in trials] == sorted(value(t, "cost") for t in trials)
    widths = {}
    for trial in trials:
        axes, step = trial["parameters"], trial["metrics"]["step_seconds"]
        devices = int(axes["devices"])
        assert trial["outcome"] == "ok" and axes["precision"] == "bf16-mixed"
        assert devices * int(axes["batch"]) * int(axes["accumulate"]) == 128
        seconds = value(trial, "train_seconds")
        assert seconds == pytest.approx(2e9 / value(trial, "tokens_per_second"), rel=1e-3)
        assert value(trial, "cost") == pytest.approx(seconds / 3600 * devices * prices[axes["gpu"]])
        assert step["over"] == "prediction" and step["low"] < step["value"] < step["high"]
        assert ("only-data-sheet" in trial["warning_codes"]) == (axes["gpu"] == "mi300x")
        widths[axes["gpu"]] = step["high"] / step["low"]
        # Six layers and the head have 1.83e9 weights that multiply, at six FLOPs a token each.
        assert 200e12 < 6 * 1.83e9 * value(trial, "tokens_per_second_per_device") < 800e12
    assert widths["mi300x"] > widths["h100"]

    on_h100 = [trial for trial in trials if trial["parameters"]["gpu"] == "h100"]
    widest = max(on_h100, key=lambda trial: int(trial["parameters"]["devices"]))
    (alone,) = trainmark.json("fit", *model, *flags_of(widest))["trials"]
    assert value(alone, "peak_reserved_bytes") == value(widest, "peak_reserved_bytes")
    assert value(alone, "step_seconds") == pytest.approx(value(widest, "step_seconds"), rel=0.01)

    table = trainmark("report", "1").stdout
    assert "The cheapest plan is" in table and "cannot be told apart" in " ".join(table.split())
    assert "Predicted cost against time" in trainmark("report", "1", "--format", "html").stdout
    trainmark("report", "1", "--output", "plan.json")
    assert trainmark("report", "plan.json").stdout == table


@pytest.mark.torch
def test_a_deadline_chooses_more_devices_or_says_what_comes_closest(trainmark):
    words = ("plan", "llama-3-8b", "--set=num_hidden_layers=2", "--tokens=1B", "--gpu=a100-80gb")
    words += ("--devices=1,8", "--parallel=ddp")
    cheapest, fastest = trainmark.json(*words, env=NO_EMULATOR)["trials"]
    assert (cheapest["parameters"]["devices"], value(cheapest, "cost")) == ("1", None)
    deadline = f"--deadline={2 * value(fastest, 'train_seconds')}s"
    best = trainmark.json(*words, deadline, env=NO_EMULATOR)["trials"][0]
    assert (best["parameters"]["devices"], best["best"]) == ("8", True)
    late = " ".join(trainmark(*words, "--deadline=1m", env=NO_EMULATOR).stdout.split())
    assert "No plan is done within 60.0 s. The closest is 8 x a100-80gb" in late


@pytest.mark.torch
def test_where_nothing_fits_or_works_it_says_why(trainmark):
    words = ("llama-2-7b", "--tokens=1B", "--gpu=rtx-4090,t4", "--max-devices=1")
    done = trainmark("plan", *words, env=NO_EMULATOR)
    said = " ".join(done.stdout.split())
    assert "No plan fits" in said and "1 x rtx-4090 does not fit" in said and "needs 1" in said
    assert "t4: unsupported: this GPU has no bf16" in said


@pytest.mark.torch
@pytest.mark.parametrize("layout", ["ddp", "fsdp"])
def test_the_real_tools_load_what_is_exported(trainmark, layout):
    deepspeed_folder = overlay("deepspeed")["PYTHONPATH"]
    run = ("--gpu=h100", "--devices=2", f"--parallel={layout}", "--batch=2", "--checkpointing=on")
    for tool in ("trainer", "accelerate", "deepspeed"):
        words = ("--clip=0.5", "--export", tool, "--output", f"{tool}.json")
        done = trainmark("plan", *TINY, *run, *words, env=NO_EMULATOR)
        assert not done.stdout and "weights in fp32" in done.stderr
    code = f"""
        import json, os, sys
        from accelerate.commands.config.config_args import load_config_from_file
        from transformers import HfArgumentParser, TrainingArguments
        is_sharded = {layout == "fsdp"}

        given = json.load(open("trainer.json")) | {{"use_cpu": True}}
        (args,) = HfArgumentParser(TrainingArguments).parse_dict(given)
        assert (args.per_device_train_batch_size, args.gradient_accumulation_steps) == (2, 2)
        assert (args.max_steps, args.max_grad_norm, args.bf16) == (3907, 0.5, True)
        assert args.gradient_checkpointing or args.activation_checkpointing
        assert args.optim == "adamw_torch_fused" and bool(args.fsdp) == is_sharded
        accumulation = args.accelerator_config.gradient_accumulation_kwargs
        assert accumulation == ({{"sync_each_batch": True}} if is_sharded else None)

        config = load_config_from_file("accelerate.json")
        assert (config.num_processes, config.mixed_precision) == (2, "bf16")
        assert config.distributed_type == ("FSDP" if is_sharded else "MULTI_GPU")

        sys.path.insert(0, "{deepspeed_folder}")
        os.environ.update(DS_ACCELERATOR="cpu", WORLD_SIZE="2")
        from deepspeed.runtime.config import DeepSpeedConfig
        import deepspeed.comm
        deepspeed.comm.get_rank, deepspeed.comm.get_world_size = lambda: 0, lambda: 2
        config = DeepSpeedConfig("deepspeed.json")
        assert (config.train_batch_size, config.gradient_clipping) == (8, 0.5)
        assert config.bfloat16_config.enabled
        print("stage", int(config.zero_optimization_stage))
    """
    (trainmark.folder / "load.py").write_text(textwrap.dedent(code))
    assert trainmark.python("load.py").endswith(f"stage {3 if layout == 'fsdp' else 1}\n")


@pytest.mark.torch
@pytest.mark.fresh_python
@pytest.mark.usefixtures("cuda_build")
def test_a_script_on_the_emulator_takes_the_time_of_the_same_step_on_fake_tensors(trainmark):
    shape = json.loads((ROOT / "data/models.json").read_text())["llama-3-8b"]
    (trainmark.folder / "config.json").write_text(json.dumps(shape | {"num_hidden_layers": 5}))
    script = """
        import torch, transformers
        config = transformers.AutoConfig.from_pretrained(".")
        with torch.device("cuda"):
            model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        while True:
            for _ in range(2):
                tokens = torch.ones(4, 2048, dtype=torch.long).cuda()
                model(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    """
    (trainmark.folder / "train.py").write_text(textwrap.dedent(script))
    (own,) = trainmark.json("fit", "--cmd", "train.py", "--gpu=a100-80gb")["trials"]
    axes = ("--seq=2048", "--batch=4", "--accumulate=2", "--gpu=a100-80gb,h100")
    ours, faster = trainmark.json("fit", "config.json", *axes, env=NO_EMULATOR)["trials"]
    assert value(own, "tokens_per_second") * value(own, "step_seconds") == pytest.approx(
        2 * 4 * 2048
    )
    assert value(own, "step_seconds") == pytest.approx(value(ours, "step_seconds"), rel=0.03)
    assert 1.5 < value(ours, "step_seconds") / value(faster, "step_seconds") < 989 / 312


@pytest.mark.torch
def test_fit_gives_no_time_where_its_record_is_not_the_real_step(trainmark):
    words = ("fit", "tiny-llama", "--seq=32", "--batch=2", "--compile=off,on", "--gpu=h100,48GiB")
    trials = trainmark.json(*words, env=NO_EMULATOR)["trials"]
    assert ["step_seconds" in trial["metrics"] for trial in trials] == [True, False, False, False]
    assert "no-predicted-time" in trials[1]["warning_codes"]
    assert (trainmark.folder / ".trainmark/trainmark-format").read_text() == "2\n"


@pytest.mark.torch
def test_calibrate_plan_and_verify_work_together_on_a_cpu(trainmark):
    done = trainmark("calibrate", "--device=cpu", "--output=mine.json")
    assert not done.stdout and "matrix products" in done.stderr
    text = (trainmark.folder / "mine.json").read_text()
    assert os.uname().nodename not in json.loads(text).values()
    assert text == (trainmark.folder / ".trainmark/devices/1.json").read_text()

    (plan,) = trainmark.json("plan", *TINY, "--gpu=mine.json", "--price=mine=2", "--verify=1")[
        "trials"
    ]
    (measured,) = trainmark.json("report", "last")["trials"]
    assert measured["parameters"] | {"gpu": "mine.json"} == plan["parameters"]
    assert value(plan, "measured_step_seconds") == value(measured, "step_seconds")
    assert plan["metrics"]["measured_step_seconds"]["over"] == "steps"


@pytest.mark.torch
def test_a_measurement_outside_the_range_overrules_the_prediction(trainmark):
    file = device_file(trainmark, launch_seconds=1)
    done = trainmark("plan", *TINY, f"--gpu={file}", "--verify=1", "--trial-budget=1s")
    assert "outside the predicted range, so go by the measurement" in " ".join(done.stdout.split())
    assert "predicted to take" in done.stderr and "GPU-hours" not in done.stdout


@pytest.mark.torch
def test_calibrate_writes_its_report_to_a_page(trainmark):
    trainmark("calibrate", "--device=cpu", "--output=mine.html")
    assert "<h1" in (trainmark.folder / "mine.html").read_text()
    assert json.loads((trainmark.folder / ".trainmark/devices/1.json").read_text())["curves"]


@pytest.mark.torch
def test_a_history_of_predictions_calls_its_whiskers_ranges(trainmark):
    for _ in range(2):
        trainmark("fit", "tiny-llama", "--seq=32", "--batch=2", "--gpu=h100", env=NO_EMULATOR)
    page = trainmark("history", "--metric=step_seconds", "--format=html").stdout
    assert "Whiskers are predicted ranges." in page


@pytest.mark.torch
def test_an_export_says_when_it_turns_the_trainers_clipping_off(trainmark):
    words = ("plan", *TINY, f"--gpu={device_file(trainmark)}", "--devices=1", "--export=trainer")
    assert "gradient clipping" in trainmark(*words).stderr
    assert "gradient clipping" not in trainmark(*words, "--clip=1").stderr


@pytest.mark.torch
def test_an_export_has_as_many_machines_as_the_device_files_nodes_need(trainmark):
    links = {name: [[1, 1e9]] for name in ("link", "network")}
    words = (f"--gpu={device_file(trainmark, node_devices=2, curves=links)}", "--devices=4")
    done = trainmark("plan", *TINY, *words, "--parallel=ddp", "--export=accelerate")
    assert json.loads(done.stdout)["num_machines"] == 2


@pytest.mark.torch
@pytest.mark.parametrize("command", ["model", "profile"])
def test_a_step_far_slower_than_its_device_file_allows_is_called_so(trainmark, command):
    script = """
        import torch
        model = torch.nn.Linear(256, 256)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        while True:
            model(torch.ones(256, 256)).mean().backward()
            optimizer.step()
    """
    (trainmark.folder / "train.py").write_text(textwrap.dedent(script))
    work = ("tiny-llama", "--seq=32", "--batch=2") if command == "model" else ("--cmd", "train.py")

    def codes_at(rate, launch):
        curves = {
            name: [[1, rate]] for name in ("product fp32", "attention fp32 32", "streamed fp32")
        }
        file = device_file(trainmark, curves=curves, launch_seconds=launch)
        document = trainmark.json(command, *work, "--steps=3", "--calibration", file)
        return document["trials"][0]["warning_codes"]

    assert "far-below-prediction" in codes_at(1e16, 1e-8)
    assert "far-below-prediction" not in codes_at(1e16, 1)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--gpu=h10", 'did you mean "h100"'),
        ("--gpu=48GiB", "the speed of this device is not known"),
        ("--gpu=absent.json", "absent.json"),
        ("--gpu=h100 --price=2,5", "write 2.5 and not 2,5"),
        ("--gpu=h100 --price=h100=$2", '"h100=$2", which is no price'),
        ("--gpu=h100 --price=h200=2", '"h200", which is not among --gpu'),
        ("--gpu=h100,l4 --price=h100=2", "no price for l4"),
        ("--gpu=h100 --tokens=2X", '--tokens has the value "2X"'),
        ("--gpu=h100 --samples=5", "one of --tokens and --samples"),
        ("--gpu=h100 --method=full,lora", "a plan is for one training"),
        ("--gpu=h100 --parallel=zero3", "cannot price DeepSpeed"),
        ("--gpu=h100 --export=trainr", 'did you mean "trainer"'),
        ("--gpu=h100 --slurm", "--slurm needs --verify"),
        ("--gpu=h100 --max-devices=1000000", "at most 4,096 devices"),
        ("--gpu=h100 --devices=100000", "at most 4,096 devices"),
        ("--gpu=h100 --deadline=24", "write 24h or 3d"),
        ("--gpu=h100 --price=1e308", "which is no price"),
    ],
)
def test_a_wrong_question_is_refused_before_python_starts(trainmark, words, said):
    words = ("plan", "tiny-llama", "--tokens=1B", *words.split(), "--python=/bin/false")
    assert said in trainmark(*words, status=2).stderr


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[[32, 1e+10]", "[[32, -1]", 'cpu.json:11: point 1 of the curve "attention fp32 32"'),
        ("[1024, 4e+10]", "[8, 4e+10]", "cpu.json:11: point 2"),
        ('"launch_seconds": 1e-05', '"launch_seconds": "fast"', 'cpu.json:9: "launch_seconds"'),
        ('"product fp32"', '"products"', 'the curve "product fp32" is missing'),
        ('"trainmark_device": 1', '"trainmark_device": 2', "upgrade trainmark"),
        ('"trainmark_device"', '"other"', "this is no device file"),
        ('"type": "cpu",', '"type": "cpu"', "cpu.json:5:"),
    ],
)
def test_a_damaged_device_file_is_refused_with_its_place(trainmark, old, new, said):
    (trainmark.folder / "cpu.json").write_text(CPU_FILE.replace(old, new), encoding="utf-16")
    assert said in trainmark("fit", "tiny-llama", "--gpu=cpu.json", status=2).stderr
