"""`import`, on files of our own making and on the reference files."""

import csv
import json
import shutil

import pytest
from driver import value

GPU = "NVIDIA A40"


def vectorlm_log(path, *, batch, steps, gpu=GPU, world=2, ending="saved"):
    """Steps are seconds. A log ends "saved", "cut" in mid-line, or "dead" within its last step."""
    entries = [
        ("training_batch_size", batch),
        ("model_name", "/weights/small/"),
        ("device_info", {"device_name": gpu, "world_size": world}),
        ("peft_method", "full_rank"),
        ("max_length", 100),
    ]
    for seconds in steps:
        step = {"time_elapsed": seconds, "num_tokens": batch * 100 * world}
        entries += [("train_step", step), ("torch.cuda.utilization", 90)]
    entries = entries[:-1] if ending == "dead" else [*entries, ("save_final", {})]
    text = "".join(
        json.dumps({"name": name, "time_since_launch": at, "value": fact}) + "\n"
        for at, (name, fact) in enumerate(entries)
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text(text[:-20] if ending == "cut" else text)


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "my logs"
    warmup = [9] * 80
    vectorlm_log(folder / "1.jsonl", batch=2, steps=[*warmup, 1, 1, 1])
    vectorlm_log(folder / "2.jsonl", batch=4, steps=[*warmup, 1.6, 50, 1.6], ending="cut")
    vectorlm_log(folder / "3.jsonl", batch=8, steps=[*warmup, 2, 2, 0.1], ending="dead")
    vectorlm_log(folder / "4.jsonl", batch=16, steps=[2, 1, 1])
    return folder


def test_vectorlm_logs_give_the_true_median_and_a_dead_run_spoils_nothing(trainmark, logs):
    trials = trainmark.json("import", logs)["trials"]
    assert [t["outcome"] for t in trials] == ["ok", "ok", "likely-out-of-memory", "no-metric"]
    assert [t["best"] for t in trials] == [False, True, False, False]
    assert value(trials[1], "tokens_per_second") == pytest.approx(500)
    assert value(trials[1], "tokens_per_second_per_device") == pytest.approx(250)
    assert value(trials[2], "tokens_per_second") is None
    assert f"(full) {GPU} x2  500.00 (batch: 4)" in trainmark("report", "last").stdout


def test_the_skip_flag_sets_the_warm_up(trainmark, logs):
    trials = trainmark.json("import", logs, "--skip", 1)["trials"]
    assert value(trials[3], "tokens_per_second") == pytest.approx(3200)


def test_importing_twice_adds_nothing_wherever_the_files_lie(trainmark, logs, tmp_path):
    first = trainmark.json("import", logs)
    again = trainmark.json("import", shutil.copytree(logs, tmp_path / "copy"), logs / "1.jsonl")
    assert again == first
    assert trainmark.json("import", logs, "--skip", 0)["run"]["id"] == "2"


def test_a_damaged_line_or_a_stray_file_is_named_and_survived(trainmark, logs):
    lines = (logs / "1.jsonl").read_text().splitlines()
    lines[7] = "{oops"
    (logs / "1.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    (logs / "data.jsonl").write_text('{"text": "hello"}\n')
    (logs / "other.json").write_text("{broken")
    done = trainmark("import", logs)
    assert "1 damaged line of 1.jsonl" in " ".join(done.stdout.split())
    assert "data.jsonl" in done.stderr


@pytest.mark.sanitized
def test_one_pivot_table_spans_imports_and_documents(trainmark, logs, tmp_path):
    vectorlm_log(tmp_path / "h/1.jsonl", batch=4, steps=[0.5] * 90, gpu="H100")
    trainmark("import", tmp_path / "h", "--store", "elsewhere", "--output", "h100.json")
    trainmark("import", logs, "--name", "ours")
    stored = trainmark.json("import", "h100.json")["trials"][0]
    assert stored["metrics"] == trainmark.json("report", "h100.json")["trials"][0]["metrics"]
    for words in (["report", "ours", "2"], ["import", logs, "h100.json"]):
        table = " ".join(trainmark(*words).stdout.split())
        assert f"(full) {GPU} x2 500.00 (batch: 4) (full) H100 x2 1600.00 (batch: 4)" in table


def test_a_document_with_sorted_keys_compares_the_same_metric(trainmark, logs, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(trainmark.json("import", logs), sort_keys=True))
    assert "500.00 (batch: 4)" in trainmark("import", "a.json").stdout


@pytest.mark.sanitized
def test_graphcore_results_keep_their_variants_and_lose_their_secrets(trainmark, tmp_path):
    def variant(size, rate, status):
        results = {"latency": {"mean": 3.5}, "result": {"result": "True"}}
        return {
            "variant_name": f"net_size_{size}",
            "params": {"size": size},
            "command": "python3 train.py --api-key hunter2",
            "results": results | {"throughput": {"mean": rate}},
            "test_duration": "12.5",
            "exitcode": status,
        }

    results = {"net": [variant("1", 120.5, 0), variant("2", None, 1)]}
    (tmp_path / "benchmark_results.json").write_text(json.dumps(results))
    document = trainmark.json("import", ".")
    good, bad = document["trials"]
    assert (good["name"], good["parameters"]) == ("net_size_1", {"size": "1"})
    assert list(good["metrics"]) == ["throughput", "latency"]
    assert (value(good, "throughput"), good["metrics"]["latency"]["better"]) == (120.5, "lower")
    assert (bad["outcome"], value(bad, "latency")) == ("failed", None)
    assert "hunter2" not in json.dumps(document)


def optimum_job(folder, *, launcher, backend, both_in_one=False, arguments=None):
    arguments = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2} | (
        arguments or {}
    )
    config = {
        "name": folder.name,
        "backend": {"model": "org/small", "device": "cuda", "torch_dtype": "bfloat16"} | backend,
        "scenario": {"dataset_shapes": {"sequence_length": 10}, "training_arguments": arguments},
        "launcher": launcher,
        "environment": {"gpu": [GPU]},
    }
    train = {
        "latency": {"mean": 0.5, "values": [0.5] * 4},
        "throughput": {"value": 64},
        "memory": {"max_allocated": 2000},
    }
    report = {"train": train, "warmup": {"latency": {"values": [3]}}}
    folder.mkdir(parents=True)
    (folder / "benchmark_config.json").write_text(json.dumps(config))
    (folder / "benchmark_report.json").write_text(json.dumps(report))
    if both_in_one:
        (folder / "benchmark.json").write_text(json.dumps({"config": config, "report": report}))


@pytest.mark.sanitized
def test_optimum_throughput_comes_from_latency_and_counts_every_rank(trainmark, tmp_path):
    optimum_job(tmp_path / "jobs/a", launcher={"name": "process"}, backend={}, both_in_one=True)
    torchrun = {"name": "torchrun", "nproc_per_node": 2}
    optimum_job(tmp_path / "jobs/b", launcher=torchrun, backend={"peft_type": "LORA"})
    one, two = trainmark.json("import", "jobs")["trials"]
    assert (value(one, "samples_per_second"), value(one, "tokens_per_second")) == (16, 160)
    assert (value(one, "peak_memory_bytes"), one["parameters"]["precision"]) == (2e9, "bf16")
    assert [(a["steps"][0], a["warmup_steps"]) for a in one["attempts"]] == [(3, 1)]
    assert (value(two, "samples_per_second"), value(two, "peak_memory_bytes")) == (32, None)
    assert (two["parameters"]["method"], two["parameters"]["parallel"]) == ("lora", "ddp")


def test_optimum_jobs_that_differ_outside_our_axes_are_not_repeats(trainmark, tmp_path):
    for name in ("adamw", "sgd"):
        optimum_job(tmp_path / "jobs" / name, launcher={}, backend={}, arguments={"optim": name})
    trials = trainmark.json("import", "jobs")["trials"]
    assert [t["parameters"]["experiment"] for t in trials] == ["adamw", "sgd"]


def test_a_job_of_the_first_optimum_version_is_read(trainmark, tmp_path):
    (tmp_path / "hydra_config.yaml").write_text(
        "model: small\nlauncher: {name: torchrun, nproc_per_node: 2}\n"
        "benchmark: {training_arguments: {per_device_train_batch_size: 8, fsdp: full_shard}}\n"
    )
    (tmp_path / "training_results.csv").write_text(
        "warmup.throughput(samples/s),training.throughput(samples/s)\n1.0,12.5\n"
    )
    (trial,) = trainmark.json("import", ".")["trials"]
    assert (value(trial, "samples_per_second"), trial["parameters"]["parallel"]) == (12.5, "fsdp")


SUMMARY = (
    "Model,GPUs,Experiment Name,Per Process Batch Size,Sequence Length,Num CUDAs,"
    "Training Throughput (samples/s)\n"
    "small,['L4'],bf16+peft+bnb-4bit+dp=2,4,100,2,12.5\n"
    "small,['L4'],my idea,4,100,1,\n"
)


@pytest.mark.parametrize("text", [SUMMARY, SUMMARY.replace(",", ";").replace(".", ",")])
def test_a_short_report_is_read_as_spreadsheets_save_it(trainmark, tmp_path, text):
    (tmp_path / "any name.csv").write_text(text, encoding="utf-16")
    known, unknown = trainmark.json("import", "any name.csv")["trials"]
    assert known["name"] == "small qlora seq=100 batch=4 devices=2 parallel=ddp on L4"
    assert value(known, "tokens_per_second") == 1250
    assert (unknown["outcome"], unknown["parameters"]["experiment"]) == ("no-metric", "my idea")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "holds no results"),
        ('{"loss": 2}', "holds no results"),
        ('{"net": [{"variant_name": ', "not valid JSON"),
        ('{"net": [{"variant_name": 3}]}', '"net" is damaged'),
        ('{"train": {}}', "benchmark_config.json"),
        (SUMMARY.replace("12.5", "fast"), 'input:2: "fast"'),
    ],
)
def test_bad_input_is_refused_and_nothing_is_stored(trainmark, tmp_path, logs, text, fault):
    (tmp_path / "input").write_text(text)
    assert fault in trainmark("import", logs, "input", status=2).stderr
    assert not (tmp_path / ".trainmark").exists()


def test_the_reference_vectorlm_logs_give_their_expected_cells(trainmark, shared):
    expected = json.loads((shared / "vectorlm/expected.json").read_text())
    trials = trainmark.json("import", shared / "vectorlm/runs")["trials"]
    by_file = {t["attempts"][0]["settings"]["file"]: t for t in trials}
    for run in expected["runs"]:
        rate = value(by_file[run["file"]], "tokens_per_second_per_device")
        assert rate == pytest.approx(run["median_tokens_per_s_per_device"])
    winners = {file for file, trial in by_file.items() if trial["best"]}
    assert winners == {cell["file"] for cell in expected["cells"]}
    table = trainmark("report", "last").stdout
    for cell in expected["cells"]:
        assert f"{cell['median_tokens_per_s_total']:.2f} (batch: {cell['best_batch']})" in table


def test_the_published_short_reports_keep_every_rate(trainmark, shared):
    folder = shared / "optimum/artifacts"
    rates = [
        float(row["Training Throughput (samples/s)"])
        for file in folder.glob("*/short_report.csv")
        for row in csv.DictReader(file.read_text().splitlines())
    ]
    trials = trainmark.json("import", folder)["trials"]
    assert sorted(value(t, "samples_per_second") for t in trials) == sorted(rates)
