"""What could be read in two ways is read rightly, warned of, or refused before anything runs."""

import os
import re
import shlex
import subprocess

import pytest
from driver import value


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "pattern", [r"rate.(\d+)", r"\W\s(\d+) .s$", r"\bt\w (\d+)", r"(?i)^E\D{2}(\d+)"]
)
def test_a_pattern_matches_characters_as_pythons_does(trainmark, pattern):
    lines = ["rate→41", "│\u00a042 \u00b5s", "té 43", "e≈≈44"]
    (trainmark.folder / "a.log").write_text("\n".join(lines) + "\n")
    (expected,) = [found for line in lines for found in re.findall(pattern, line)]
    (trial,) = trainmark.json("scan", "a.log", "--metric", f"x={pattern}")["trials"]
    assert value(trial, "x") == int(expected)


def test_a_path_and_a_variable_reach_a_shell_as_one_word(trainmark):
    folder = trainmark.folder / "it's $HOME; a b"
    folder.mkdir()
    command = """sh -c 'echo "$CONFIG" > {output_dir}/r.json'"""
    words = ("--base-cmd", command, "--results-file", "r.json", "--target-metric-key", "a $b")
    (trial,) = trainmark.json("sweep", *words, cwd=folder, env={"CONFIG": '{"a $b": 7}'})["trials"]
    assert value(trial, "a $b") == 7


def test_a_fraction_that_could_be_a_percentage_is_warned_of(trainmark):
    trainmark("sweep", "--base-cmd", "true")
    assert "read as 50%" in trainmark("compare", 1, 1, "--threshold", "0.5").stderr
    assert "read as" not in trainmark("compare", 1, 1, "--threshold", "0.5%").stderr


def test_the_repeat_command_and_json_keep_what_cannot_be_printed(trainmark):
    name = "a\tb\x9b\u202e'c"
    done = trainmark("sweep", "--base-cmd", "true", "--name", name, "--verbose")
    again = done.stdout.split("Repeat with: trainmark")[1]
    line = shlex.quote(str(trainmark.binary)) + again
    subprocess.run(["bash", "-c", line], cwd=trainmark.folder, env=trainmark.variables, check=True)
    assert [run["name"] for run in trainmark.json("list")["runs"]] == [name, name]
    assert trainmark("report", "last", "--format", "json").stdout.isascii()


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--base-cmd", "touch ran {btach}", "--batch", "2"], "did you mean {batch}?"),
        (["--base-cmd", "touch ran", "--variations", "a|{output-dir}"], "mean {output_dir}?"),
        (["--base-cmd", "touch ran", "--store", os.fsdecode(b"caf\xe9")], "is not UTF-8"),
    ],
)
def test_a_sweep_that_cannot_be_right_runs_nothing(trainmark, words, said):
    assert said in trainmark("sweep", *words, status=2).stderr
    assert not (trainmark.folder / "ran").exists()


def test_a_pivot_table_beyond_its_limit_runs_nothing(trainmark):
    rows = "".join(f"  - [{n}, {n}]\n" for n in range(1001))
    spec = f"a:\n  cmd: touch ran\n  parameters:\n  - [p, q]\n{rows}"
    (trainmark.folder / "benchmarks.yml").write_text(spec)
    assert "1001 rows" in trainmark("run", "--rows", "p", "--columns", "q", status=2).stderr
    assert not (trainmark.folder / "ran").exists()


def test_a_template_may_have_any_name_and_only_chosen_entries_must_be_whole(trainmark):
    spec = "shared: &shared\n  repeat: 2\na:\n  <<: *shared\n  cmd: 'true'\n"
    (trainmark.folder / "benchmarks.yml").write_text(spec)
    assert [len(trial["attempts"]) for trial in trainmark.json("run")["trials"]] == [2]
    (trainmark.folder / "benchmarks.yml").write_text(spec + "b: &b {cmnd: unfinished}\n")
    trainmark("run", "--benchmark", "a")
    assert 'did you mean "cmd"' in trainmark("run", status=2).stderr


def test_a_trainer_script_that_saves_no_metrics_is_told_how_to(trainmark):
    words = ("--base-cmd", "true", "--target-metric-key", "train_samples_per_second")
    assert "save_metrics" in trainmark.json("sweep", *words, status=1)["trials"][0]["hint"]


def test_a_measured_metric_is_not_called_predicted_for_its_name(trainmark):
    words = ("sweep", "--base-cmd", "echo took 5", "--metric", r"train_seconds=took (\d+)")
    progress = trainmark(*words).stderr
    assert "train_seconds" in progress and "predicted" not in progress
