"""`compare --refs` and `bisect`, on real repositories."""

import json
import os
import signal

import pytest
from driver import SPEED, wait_until
from git_repository import Repository

SCRIPT = ("--cmd", "sh train.sh", *SPEED)
TRAINING = """\
import time, torch
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(100_000):
    model(torch.ones({batch}, 4)).square().mean().backward()
    time.sleep({seconds})
    optimizer.step()
    optimizer.zero_grad()
"""


@pytest.fixture
def repository(trainmark):
    return Repository(trainmark.folder)


def first(document):
    return document["comparisons"][0]


@pytest.mark.sanitized
def test_two_refs_take_turns_and_the_users_checkout_is_not_touched(
    trainmark, repository, tmp_path_factory
):
    order = tmp_path_factory.mktemp("order") / "order"
    for speed in (100, 95):
        repository.commit(f"echo {speed} >> $ORDER; echo speed {speed}")
    (trainmark.folder / "train.sh").write_text("echo speed 1")
    before = repository.files()
    # As in a hook of git.
    variables = {"ORDER": str(order), "GIT_INDEX_FILE": str(trainmark.folder / ".git/index")}
    words = ("compare", "--refs", "HEAD~1,main", *SCRIPT, "--format", "json")
    done = trainmark(*words, env=variables, status=1)
    found = first(json.loads(done.stdout))
    assert (found["verdict"], found["base"], found["new"]) == ("regressed", 100, 95)
    assert found["change_percent"] == pytest.approx(-5)
    assert order.read_text().split() == ["100", "95", "95", "100", "100", "95"]
    assert "not committed" in done.stderr
    assert repository.files() == before
    assert not list(trainmark.folder.glob(".trainmark/runs/1/jobs/0/worktrees"))
    assert (trainmark.folder / ".trainmark/trainmark-format").read_text() == "2\n"
    assert "regressed" in trainmark("report", "last").stdout
    assert first(trainmark.json("rerun", "last", env=variables, status=1)) == found


def test_a_time_that_falls_has_improved_and_a_small_change_is_none(trainmark, repository):
    base, faster, same = (repository.commit(f"echo step {ms}") for ms in (100, 80, 101))
    words = ("--cmd", "sh train.sh", "--metric", r"step_ms=step (\S+)")
    found = first(trainmark.json("compare", "--refs", f"{base},{faster}", *words))
    assert (found["verdict"], found["change_percent"]) == ("improved", pytest.approx(-20))
    found = first(trainmark.json("compare", "--refs", f"{base},{same}", *words, "--repeat", 5))
    assert (found["verdict"], found["rounds"]) == ("unchanged", 5)


def test_each_commit_is_built_once_and_installed_for_each_of_its_turns(
    trainmark, repository, tmp_path_factory
):
    shared = tmp_path_factory.mktemp("shared")
    for speed in (100, 50):
        repository.commit(f"echo speed {speed}", "sub dir/source")
    steps = (
        *("--build", f"sh -c 'cp source built; echo >> {shared}/builds'"),
        *("--install", f"cp built {shared}/train.sh"),
    )
    words = ("compare", "--refs", "HEAD~1,HEAD", "--cmd", f"sh {shared}/train.sh", *SPEED)
    found = first(trainmark.json(*words, *steps, cwd=trainmark.folder / "sub dir", status=1))
    assert (found["change_percent"], found["low_percent"]) == pytest.approx((-50, -50))
    assert (shared / "builds").read_text() == "\n\n"


def test_each_commit_imports_its_own_package(trainmark, repository):
    repository.commit("", "pyproject.toml")
    for speed in (100, 50):
        repository.commit(f"print('speed', {speed})", "src/ours.py")
    words = ("compare", "--refs", "HEAD~1,HEAD", "--cmd", "python -S -m ours", *SPEED)
    installed = {"PYTHONPATH": str(trainmark.folder / "src")}
    assert first(trainmark.json(*words, env=installed, status=1))["base"] == 100


def test_a_commit_that_does_not_build_has_broken(trainmark, repository):
    repository.of_speeds(100, None)
    words = ("compare", "--refs", "HEAD~1,HEAD", *SCRIPT, "--build", "sh train.sh")
    found = first(trainmark.json(*words, status=1))
    assert found["verdict"] == "broke"
    assert "--build failed" in found["note"]


@pytest.mark.sanitized
def test_bisect_finds_two_culprits_and_skips_what_does_not_run(trainmark, repository):
    commits = repository.of_speeds(100, 100, 100, 90, 90, 90, None, 72, 72, 72)
    document = trainmark.json("bisect", "--good", commits[0], "--bad", "main", *SCRIPT)
    assert [(each["commit"], each["change_percent"]) for each in document["culprits"]] == [
        (commits[3], pytest.approx(-10)),
        (commits[7], pytest.approx(-20)),
    ]
    assert document["culprits"][1]["untested"] == [commits[6]]
    stored = trainmark.json("report", "last")["trials"]
    assert document["attempts"] == sum(len(trial["attempts"]) for trial in stored)
    assert "may be to blame instead" in trainmark("resume", "last").stdout


def test_bisect_says_when_nothing_changed_and_fails_without_an_answer(trainmark, repository):
    commits = repository.of_speeds(None, 100, 100, 101)
    assert trainmark.json("bisect", "--good", commits[1], *SCRIPT)["culprits"] == []
    assert "The bad commit is no slower" in trainmark("resume", "last").stdout
    assert "no answer" in trainmark("bisect", "--good", commits[0], *SCRIPT, status=1).stdout


def test_bisect_follows_a_merge_and_a_subject_stays_text(trainmark, repository):
    (good,) = repository.of_speeds(100)
    repository.git("checkout", "--quiet", "-b", "side")
    repository.commit("echo speed 80")
    repository.git("checkout", "--quiet", "main")
    repository.commit("", "notes")
    repository.git("merge", "--quiet", "--no-ff", "side", "-m", "<script>alert(1)</script>")
    page = trainmark("bisect", "--good", good, *SCRIPT, "--format", "html").stdout
    assert repository.git("rev-parse", "--short=10", "HEAD") + " (&lt;script&gt;" in page
    assert "<script>alert" not in page
    assert "The measured commits, in order" in page and page.count(">80.00 culprit</text>") == 1


def test_an_interrupted_bisect_goes_on(trainmark, repository, tmp_path_factory):
    gate = tmp_path_factory.mktemp("gate")
    commits = [repository.commit(f"echo speed {speed}") for speed in (100, 100, 100, 90, 90)]
    wait = f"echo >> {gate}/count; [ $(wc -l < {gate}/count) = 8 ] && touch {gate}/now && sleep 600"
    command = ("--cmd", f"sh -c '{wait}; sh train.sh'", *SPEED)
    process = trainmark.start("bisect", "--good", commits[0], *command)
    wait_until((gate / "now").exists)
    os.kill(process.pid, signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    document = trainmark.json("resume", "last")
    assert [each["commit"] for each in document["culprits"]] == [commits[3]]
    assert len((gate / "count").read_text()) == document["attempts"] + 1


def test_bad_input_is_refused_before_anything_runs(trainmark, repository, tmp_path_factory):
    repository.of_speeds(100, 100)
    shallow, bare = tmp_path_factory.mktemp("shallow"), tmp_path_factory.mktemp("none")
    repository.git("clone", "--quiet", "--depth", "1", f"file://{trainmark.folder}", shallow)
    for words, folder, expected in (
        (("compare", "--refs", "mian,HEAD"), trainmark.folder, 'did you mean "main"'),
        (("compare", "--refs=--all,HEAD"), trainmark.folder, "names no commit"),
        (("compare", "--refs", "main"), trainmark.folder, "two git refs"),
        (("compare", "1", "2"), trainmark.folder, "with --refs"),
        (("bisect", "--good", "HEAD", "--bad", "HEAD~1"), trainmark.folder, "swap"),
        (("bisect", "--good", "HEAD~1", "--format", "csv"), trainmark.folder, "--format"),
        (("bisect", "--good", "HEAD~1"), shallow, "--unshallow"),
        (("compare", "--refs", "a,b"), bare, "not in a git repository"),
    ):
        assert expected in trainmark(*words, *SCRIPT, cwd=folder, status=2).stderr
        assert not (folder / ".trainmark").exists()


@pytest.mark.torch
@pytest.mark.fresh_python
def test_two_profiled_commits_take_turns_of_a_few_steps(trainmark, repository):
    for seconds in (0.02, 0.06):
        repository.commit(TRAINING.format(batch=2, seconds=seconds), "train.py")
    words = ("compare", "--refs", "HEAD~1,HEAD", "--cmd", "train.py", "--profile")
    process = trainmark.start(*words, "--steps", 3, "--trial-budget", "6s")
    job = trainmark.folder / ".trainmark/runs/1/jobs/0"
    wait_until((job / "0000003/attempt.json").exists, seconds=600)
    process.terminate()
    process.communicate()
    match = json.loads((job / "0000003/attempt.json").read_text())
    speeds = [dict(each) for each in match["rounds"]]
    assert len(speeds) >= 3
    assert sum(each[1] for each in speeds) < 0.8 * sum(each[0] for each in speeds)
    # Turns stay four of the longer steps long, although a pause makes a sleeping step look short.
    assert len(speeds) <= 6 / (2 * 4 * 0.06) + 1


@pytest.mark.torch
@pytest.mark.fresh_python
def test_a_commit_with_another_batch_size_is_warned_of(trainmark, repository):
    for batch in (2, 8):
        repository.commit(TRAINING.format(batch=batch, seconds=0.01), "train.py")
    words = ("compare", "--refs", "HEAD~1,HEAD", "--cmd", "train.py", "--profile", "--steps", 3)
    done = trainmark(*words, "--budget", "1s", status=None)  # Noise decides the verdict.
    assert "the work in a step differs (8 samples against 2)" in done.stderr


def test_two_refs_that_both_fail_are_not_called_unchanged(trainmark, repository):
    refs = ",".join(repository.of_speeds(0, 0))
    found = first(trainmark.json("compare", "--refs", refs, *SCRIPT, status=1))
    assert found["verdict"] == "inconclusive"


def test_two_refs_without_a_speed_say_how_to_read_one(trainmark, repository):
    refs = ",".join(repository.commit("echo hello") for _ in range(2))
    words = ("--refs", refs, "--cmd", "sh train.sh", "--preset", "auto")
    report = trainmark("compare", *words, status=1).stdout
    assert "--metric" in report.split("hint: ")[1]
