"""Help, wrong usage, and where output goes."""

import json
import os
import pty
import re
import shutil
import subprocess

import pytest
from driver import ROOT


def commands(trainmark):
    listing = trainmark("--help").stdout.split("Examples:")[0]
    return re.findall(r"^  (\w+)  ", listing, re.M)


def test_every_command_has_help_with_examples(trainmark):
    assert "model" in commands(trainmark)
    for command in commands(trainmark):
        assert f"trainmark {command}" in trainmark(command, "--help").stdout.split("Examples:")[1]


def test_the_help_groups_every_command_by_question_and_fits_80_columns(trainmark):
    assert set(commands(trainmark)) == set(
        re.findall(r"^\| `([a-z]+)", trainmark("reference").stdout.split("## Axes")[0], re.M)
    )
    assert "Did it get slower?\n  compare" in trainmark("--help").stdout
    for words in [[], *([command] for command in commands(trainmark))]:
        assert max(map(len, trainmark(*words, "--help").stdout.splitlines())) <= 80, words
    text = trainmark("model", "--help").stdout
    assert text.index("\n  --batch") < text.index("\n  --image-size") < text.index("\n  --slurm")


SWEEP = ("sweep", "--base-cmd", "echo speed", "--variations", "1|2", "--metric", r"speed=d (\S+)")


def test_a_report_for_a_file_leaves_its_answer_and_warnings_in_the_terminal(trainmark):
    done = trainmark(*SWEEP, "--jobs", 2, "--output", "result.json")
    assert not done.stdout
    assert "Best: 2, at speed 2." in done.stderr and "warning: up to 2 trials" in done.stderr
    assert "Variation" not in done.stderr
    assert "No regression" in trainmark("compare", 1, 1, "--output", "a.html").stderr


@pytest.mark.parametrize(
    ("words", "idle"),
    [
        ((), None),
        (("--max-batch", 4), "--max-batch"),
        (("--budget", "1m"), "--budget"),
        (("--price", 2), "--price"),
        (("--price", 2, "--dry-run"), None),
        (("--rows", "variation"), None),
        (("--rows", "variation", "--format", "json"), "--rows"),
        (("--profile", "--steps", 3, "--tolerance", "1%", "--dry-run"), "--tolerance"),
    ],
)
def test_a_flag_that_has_no_effect_says_so(trainmark, words, idle):
    command = SWEEP[:5] if "--profile" in words else SWEEP
    said = re.findall(r"warning: (\S+) has no effect", trainmark(*command, *words).stderr)
    assert said == ([idle] if idle else [])


def test_a_price_is_used_where_a_command_counts_its_tokens(trainmark):
    log = "".join(f"step {n} | loss 2.5 | global tokens/s 1000\n" for n in range(1, 9))
    (trainmark.folder / "a.log").write_text(log)
    command = ("--base-cmd", "cat a.log", "--preset", "auto")
    done = trainmark("sweep", *command, "--price", 3.6, "--format", "json")
    (trial,) = json.loads(done.stdout)["trials"]
    assert trial["metrics"]["cost_per_billion_tokens"]["value"] == pytest.approx(1000)
    assert "no effect" not in done.stderr


def test_a_narrow_table_of_plans_keeps_the_range(trainmark):
    report = trainmark(
        "report", ROOT / "tests/e2e/released/format-2/plan.json", env={"COLUMNS": "72"}
    )
    assert re.search(r"^\* 1 x h100 .* 0\.0296 +0\.025 to 0\.040$", report.stdout, re.M)


def test_show_lists_every_step_with_verbose(trainmark):
    document = json.loads((ROOT / "tests/e2e/released/format-1/model.json").read_text())
    document["trials"][0]["attempts"][0]["steps"] = [0.777] * 100
    (trainmark.folder / "long.json").write_text(json.dumps(document))
    assert trainmark("show", "long.json", 1).stdout.count("777") < 100
    assert trainmark("show", "long.json", 1, "--verbose").stdout.count("777") == 100


def test_the_help_of_compare_describes_both_of_its_forms(trainmark):
    usage = trainmark("compare", "--help").stdout.split("Examples:")[0]
    assert "trainmark compare [BASE NEW] [OPTIONS]" in usage and "--refs" in usage


def test_a_scan_has_a_title(trainmark):
    (trainmark.folder / "a.log").write_text("speed 3\n")
    assert "\nScan of 1 log\n" in trainmark("scan", "a.log", "--metric", r"x=speed (\d)").stdout


def test_history_names_the_command_where_two_have_the_same_variation(trainmark):
    for command, variations in (("echo speed", "1|2"), ("echo other speed", "1")):
        trainmark("sweep", "--base-cmd", command, "--variations", variations, *SWEEP[5:])
    titles = re.findall(r"^(\d.*?) on ", trainmark("history").stdout, re.M)
    assert titles == ["1 (echo other speed 1)", "1 (echo speed 1)", "2"]


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["modle"], 'did you mean "model"?'),
        (["model", "gpt2", "--bacth", "1"], "did you mean --batch?"),
        (["model", "gpt2", "--method", "lroa"], 'did you mean "lora"?'),
        (["model", "gpt2", "--batch"], "--batch needs a value"),
        (["model", "gpt2", "--batch", "0"], "at least 1"),
        (["model", "gpt2", "--timeout", "soon"], "write 90s, 10m or 2h"),
        (["model", "gpt2", "--format", "yaml"], "choose from table, md"),
        (["model", "gpt2", "--output", "no/such/file"], "cannot write --output"),
        (["model", "gpt2", "--python", "no-such-python"], "not a program"),
        (["model", "./missing"], "no file or folder"),
        (["model"], "needs MODEL"),
        (["report", "last"], "holds no runs"),
    ],
)
def test_wrong_usage_exits_2_with_the_cure(trainmark, words, message):
    done = trainmark(*words, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def on_terminal(trainmark, **variables):
    ours, theirs = pty.openpty()
    words = (
        "sweep",
        "--base-cmd",
        "sh -c 'sleep 0.3; echo x=1'",
        "--metric",
        r"x=x=(\d)",
        "--repeat",
        3,
    )
    process = trainmark.start(
        *words, stdout=theirs, stderr=theirs, env={"TERM": "xterm"} | variables
    )
    os.close(theirs)
    shown = subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout.decode()
    os.close(ours)
    assert process.wait() == 0
    return shown


@pytest.mark.sanitized
def test_a_terminal_shows_the_time_left_and_no_color_is_respected(trainmark):
    coloured = on_terminal(trainmark, NO_COLOR="")
    assert " left]" in coloured and "\x1b[0m" in coloured
    assert "\x1b[0m" not in on_terminal(trainmark, NO_COLOR="1")


@pytest.mark.sanitized
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_loads_in_the_shell(trainmark, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    ask = {
        "bash": 'COMP_WORDS=(trainmark model --prec); COMP_CWORD=2; _trainmark; echo "$COMPREPLY"',
        "zsh": 'COMP_LINE="trainmark model --prec"; words=(trainmark model --prec); CURRENT=3\n'
        "compadd() { print -l -- $matches }; compset() {}; eval $_comps[trainmark]",
    }[shell]
    script = trainmark("completion", shell).stdout + ask
    home = trainmark.variables | {"HOME": str(trainmark.folder)}
    done = subprocess.run(
        [shell, "-c", script], capture_output=True, text=True, env=home, check=False
    )
    assert "--precision" in done.stdout.split(), done.stderr
