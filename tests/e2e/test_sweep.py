"""`sweep` through the real binary, on small shell programs and on a real Trainer."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from driver import ROOT, SPEED, value, wait_until

# Like a Trainer script: writes all_results.json into its --output_dir.
TRAINER = """
import argparse, json, pathlib, sys
parser = argparse.ArgumentParser()
parser.add_argument("--output_dir")
parser.add_argument("--rate", type=float, default=1)
parser.add_argument("--lazy", action="store_true")
arguments = parser.parse_args()
if not arguments.lazy:
    results = {"train_samples_per_second": arguments.rate, "train_loss": 2.5, "epoch": 1}
    pathlib.Path(arguments.output_dir, "all_results.json").write_text(json.dumps(results))
print("trained at", arguments.rate)
"""
TARGET = ("--target-metric-key", "train_samples_per_second")


@pytest.fixture
def script(tmp_path):
    def write(text, name="job.sh"):
        (tmp_path / name).write_text(text)
        return f"sh {name}" if name.endswith(".sh") else name

    return write


def sweep(trainmark, command, *words, **options):
    return trainmark.json("sweep", "--base-cmd", command, *words, **options)["trials"]


def rates(*values):
    return ("--variations", "|".join(f"--rate {rate}" for rate in values))


def test_dimensions_multiply_with_the_last_fastest(trainmark):
    dimensions = ("--variations", "|--fp16| --bf16 ", "--variations", "--tf32 0|--tf32  1")
    trials = sweep(trainmark, "train.py", *dimensions, "--dry-run")
    assert [trial["name"] for trial in trials] == [
        "--tf32 0",
        "--tf32 1",
        "--fp16 --tf32 0",
        "--fp16 --tf32 1",
        "--bf16 --tf32 0",
        "--bf16 --tf32 1",
    ]
    assert trials[5]["command"] == "train.py --bf16 --tf32 1"
    assert trials[5]["parameters"] == {"variation": "--bf16 --tf32 1"}


def test_a_pasted_command_keeps_its_quotes_and_loses_its_line_breaks(trainmark, script, tmp_path):
    job = script('printf "%s\\n" "$@" > words')
    command = f' \\\n {job} --prefix "to  French: " \\ \r\n --glob * \n'
    sweep(trainmark, command, "--variations", "--mark 'a|b'")
    assert (tmp_path / "words").read_text().split("\n")[:-1] == [
        *("--prefix", "to  French: ", "--glob", "*", "--mark", "a|b")
    ]


@pytest.mark.sanitized
def test_differences_are_against_the_lowest_or_the_base_variation(trainmark, script):
    job = script(TRAINER, "train.py")
    published = rates(272.59, 581.61, 643.07, 635.24, 616.23, 612.59)
    trials = sweep(trainmark, job, *published, *TARGET)
    assert [round(trial["diff_percent"]) for trial in trials] == [0, 113, 136, 133, 126, 125]
    assert [trial["best"] for trial in trials] == [False, False, True, False, False, False]
    trials = sweep(trainmark, job, *rates(50, 200), *TARGET, "--base-variation", " --rate  200")
    assert [trial["diff_percent"] for trial in trials] == [-75, 0]


@pytest.mark.parametrize("own", ["--output_dir mine", "--output_dir=mine", "--output-dir 'mine'"])
def test_each_attempt_gets_a_fresh_output_dir_in_place_of_the_users(
    trainmark, script, tmp_path, own
):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/all_results.json").write_text("precious")
    job = f"{script(TRAINER, 'train.py')} {own} --rate 7"
    first, second = sweep(trainmark, job, "--variations", "|--lazy", *TARGET, status=1)
    assert first["command"] == "train.py --rate 7 --output_dir {output_dir}"
    assert value(first, "train_samples_per_second") == 7
    assert second["outcome"] == "no-metric"
    assert (tmp_path / "mine/all_results.json").read_text() == "precious"


def test_a_missing_key_lists_those_that_exist(trainmark, script):
    job = script(TRAINER, "train.py")
    done = trainmark("sweep", "--base-cmd", job, "--target-metric-key", "speed", status=1)
    assert "train_samples_per_second" in done.stdout
    assert "train_loss" in done.stdout


@pytest.mark.sanitized
def test_the_flags_of_trainer_benchmark_give_a_table_for_github(trainmark, script, tmp_path):
    done = trainmark(
        *("sweep", "--base-cmd", script(TRAINER, "train.py"), *TARGET),
        *("--variations", "--rate 10|--rate 25|--rate x", "--output_dir", "out put"),
        *("--report-metric-keys", "train_loss epoch", "--table-format", "GitHub"),
        *("--repeat-times", 3, "--repeat-times", 2),
        status=1,
    )
    heading, _, _, fast, broken = [x for x in done.stdout.split("\n") if x.startswith("|")][:5]
    assert re.search(r"Variation.*second.*Diff %.*loss.*epoch", heading, re.IGNORECASE)
    assert "150" in fast
    assert "failed" in broken
    assert "--repeat-times 2" in done.stdout
    assert (tmp_path / "out put/log.--rate-25.stdout.txt").read_text() == "trained at 25.0\n"
    [report] = (tmp_path / "out put").glob("benchmark-report-*.txt")
    assert fast in report.read_text()
    assert len(trainmark.json("report", "last")["trials"][0]["attempts"]) == 2


@pytest.mark.parametrize(
    ("name", "content", "key"),
    [
        ("r.json", '{"train": {"speed": 4}}', "train.speed"),
        ("{output_dir}/r.jsonl", '{"speed": 4}\n{"speed": 4}\n', "speed"),
        ("r.csv", "step,speed\n1,4\n2,4\n", "speed"),
    ],
)
def test_another_program_writes_its_own_results_file(
    trainmark, script, tmp_path, name, content, key
):
    (tmp_path / "content").write_text(content)
    command = "cp content {output_dir}/" + name.split("/")[-1]
    [trial] = sweep(trainmark, command, "--results-file", name, "--target-metric-key", key)
    assert trial["command"] == command
    assert value(trial, key) == 4


def test_reported_keys_alone_add_no_flag(trainmark):
    [trial] = sweep(trainmark, "echo speed 1", *SPEED, "--report-metric-keys", "wall_seconds")
    assert (trial["command"], trial["outcome"]) == ("echo speed 1", "ok")


def test_batch_fills_the_command(trainmark):
    trials = sweep(trainmark, "echo speed {batch}", "--batch", "2, 8", *SPEED)
    assert [(t["name"], value(t, "speed")) for t in trials] == [("batch=2", 2), ("batch=8", 8)]


@pytest.mark.sanitized
def test_a_batch_search_stops_at_memory(trainmark, script):
    job = script('[ $1 -le 8 ] || { echo "CUDA out of memory." >&2; exit 1; }; echo speed $1')
    trials = sweep(trainmark, job + " {batch}", "--batch", "auto", *SPEED)
    assert [t["parameters"]["batch"] for t in trials if t["best"]] == ["8"]


def test_a_module_runs_under_the_python_of_the_trials(trainmark, tmp_path):
    (tmp_path / "own.py").write_text("import sys; open('prefix', 'w').write(sys.prefix)")
    sweep(trainmark, "-m own")
    assert os.path.samefile((tmp_path / "prefix").read_text(), sys.prefix)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "needs --base-cmd"),
        (["--base-cmd", " "], "empty"),
        (["--base-cmd", "touch 'ran"], "never closed"),
        (["--base-cmd", "A=1 touch ran"], "no shell"),
        (["--base-cmd", "touch ran {batch}"], "--batch auto"),
        (["--base-cmd", "touch ran", "--batch", "4"], "{batch}"),
        (["--base-cmd", "touch ran", "--results-file", "r.json"], "--target-metric-key"),
        (["--base-cmd", "touch ran", "--table-format", "githib"], '"github"'),
        (["--base-cmd", "touch ran", "--metric", "a=("], "error"),
        (["--base-cmd", "touch ran", "--output_dir", "/dev/null/x"], "--output_dir"),
        (["--base-cmd", "touch", "--variations", "ran|other", "--base-variation", "rin"], '"ran"'),
        (["--base-cmd", "touch ran", "--variations", *["a|b|c|d"] * 40], "100,000"),
    ],
)
def test_wrong_usage_is_refused_before_anything_runs(trainmark, tmp_path, words, message):
    assert message in trainmark("sweep", *words, status=2).stderr
    assert not (tmp_path / "ran").exists()


def test_shell_operators_are_text_and_earn_a_warning(trainmark, tmp_path):
    assert "no shell" in trainmark("sweep", "--base-cmd", "echo a > made").stderr
    assert not (tmp_path / "made").exists()


def test_one_oversized_batch_does_not_end_the_sweep(trainmark, script):
    job = script('[ $1 = small ] || { echo "CUDA out of memory." >&2; exit 1; }; echo speed 1')
    trials = sweep(trainmark, job, "--variations", "a|b|c|d|small", *SPEED, status=1)
    assert [trial["outcome"] for trial in trials] == ["out-of-memory"] * 4 + ["ok"]


def test_one_typo_does_not_run_through_the_sweep(trainmark, script):
    words = (script("echo 'error: unknown flag --lr' >&2; exit 2"), "--variations", "a|b|c|d|e")
    outcomes = [trial["outcome"] for trial in sweep(trainmark, *words, status=1)]
    assert outcomes == ["failed"] * 3 + ["skipped"] * 2
    outcomes = [trial["outcome"] for trial in sweep(trainmark, *words, "--keep-going", status=1)]
    assert outcomes == ["failed"] * 5


def test_repeats_interleave_and_failed_ones_stay_out_of_the_value(trainmark, script, tmp_path):
    job = script(
        'printf $1 >> order; [ "$(cat order)" != aba ] || { echo speed 1000; exit 1; }\n'
        "echo speed 10"
    )
    first, _ = sweep(trainmark, job, "--variations", "a|b", "--repeat", 3, *SPEED, status=1)
    assert (tmp_path / "order").read_text() == "ababab"
    assert value(first, "speed") == 10
    assert first["metrics"]["speed"]["n"] == 2


def test_repeats_interleave_under_jobs(trainmark):
    words = ("--base-cmd", "true", "--variations", "a|b|c", "--repeat", 3, "--jobs", 2)
    trials = trainmark.json("sweep", *words)["trials"]
    starts = [sorted(attempt["started"] for attempt in each["attempts"]) for each in trials]
    assert [len(each) for each in starts] == [3, 3, 3]
    # One slot may be late, but the other then goes on in order.
    assert any(each[0] < starts[0][2] for each in starts[1:])
    jobs = [attempt["folder"].split("/")[-2] for attempt in trials[0]["attempts"]]
    assert jobs in (["0", "3", "6"], ["0"] * 3)  # The second where there is only one core.


@pytest.mark.sanitized
def test_an_interrupted_sweep_goes_on_where_it_was(trainmark, script, tmp_path):
    job = script("printf $1 >> order; [ $1 != b -o -e go ] || sleep 600; echo speed 1")
    order = tmp_path / "order"
    words = ("sweep", "--base-cmd", job, "--variations", "a|b|c", *SPEED)
    with trainmark.start(*words, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: order.exists() and order.read_text() == "ab")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    (tmp_path / "go").touch()
    assert [t["outcome"] for t in trainmark.json("resume", "last")["trials"]] == ["ok"] * 3
    assert order.read_text() == "abbc"


@pytest.mark.torch
def test_a_real_trainer_is_swept(trainmark, tmp_path):
    command = f"'{ROOT}/examples/trainer.py' --max_steps 6 --save_strategy no --output_dir mine"
    trials = sweep(
        trainmark,
        command,
        *("--variations", "--per_device_train_batch_size 2|--per_device_train_batch_size 8"),
        *(*TARGET, "--report-metric-keys", "train_loss train_steps_per_second"),
    )
    for trial, batch in zip(trials, (2, 8), strict=True):
        steps = value(trial, "train_steps_per_second")
        assert value(trial, "train_samples_per_second") == pytest.approx(batch * steps, rel=0.02)
        assert value(trial, "train_loss") == pytest.approx(5.545, abs=0.2)  # ln 256: a guess.
    written = [json.loads(path.read_text()) for path in tmp_path.rglob("all_results.json")]
    assert {results["train_loss"] for results in written} == {
        value(trial, "train_loss") for trial in trials
    }
    assert not (tmp_path / "mine").exists()
