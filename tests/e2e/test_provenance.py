"""What a run depended on is recorded, and respected later."""

import shutil

from driver import SPEED, value
from git_repository import Repository

SWEEP = ("sweep", "--base-cmd", "sh train.sh $DATA", *SPEED)


def script(folder, text="echo speed $1"):
    (folder / "train.sh").write_text(text + "\n")


def lose_last_attempt(store):
    shutil.rmtree(max(store.glob("runs/1/jobs/0/0*")))


def test_each_change_that_is_not_committed_gives_another_environment(trainmark):
    Repository(trainmark.folder).commit("echo speed $1")
    changes = []
    for text in ("echo speed $1", "echo speed 2", "echo speed 3"):
        script(trainmark.folder, text)
        environment = trainmark.json(*SWEEP, env={"DATA": "1"})["run"]["environment"]
        changes.append(environment.get("git_changes"))
    assert changes[0] == "none" and changes[1].startswith("1 file") and changes[1] != changes[2]


def test_changes_that_git_cannot_list_are_unknown(trainmark):
    Repository(trainmark.folder).commit("echo speed $1")
    (trainmark.folder / ".git/index").write_text("damaged")
    environment = trainmark.json(*SWEEP, env={"DATA": "1"})["run"]["environment"]
    assert environment["git_changes"] == "unknown"


def test_a_changed_variable_is_warned_of_and_never_stored(trainmark):
    script(trainmark.folder, "echo speed 1")
    trainmark(*SWEEP, "--variations", "a|b", env={"DATA": "confidential"})
    assert "confidential" not in (trainmark.folder / ".trainmark/runs/1/run.json").read_text()
    lose_last_attempt(trainmark.folder / ".trainmark")
    first, second = trainmark.json("resume", 1, env={"DATA": "other"})["trials"]
    assert not first["warnings"] and "$DATA, which a command names, has" in second["warnings"][0]
    assert "$DATA, which a command names, is no longer set" in trainmark("rerun", 1).stderr
    assert "$DATA" not in trainmark("rerun", 1, env={"DATA": "confidential"}).stderr


def test_history_goes_by_date_and_finds_a_command_by_its_script(trainmark):
    script(trainmark.folder)
    trainmark(*SWEEP, "--store", "other", "--output", "old.json", env={"DATA": "8"})
    trainmark(*SWEEP, env={"DATA": "10"})
    trainmark("sweep", "--base-cmd", "true")
    trainmark("import", "old.json")
    rows = trainmark("history", "train.sh", "--format", "csv").stdout.splitlines()
    column = rows[0].split(",").index("value")
    assert [float(row.split(",")[column]) for row in rows[1:]] == [8, 10]


def test_a_project_that_was_moved_resumes_and_reruns(trainmark):
    old, new = trainmark.folder / "old", trainmark.folder / "new"
    (old / "sub").mkdir(parents=True)
    script(old, "echo speed 99")
    script(old / "sub", "echo speed $2")
    words = ("--variations", "1|2", "--store", "../.trainmark")
    trainmark(*SWEEP, *words, cwd=old / "sub", env={"DATA": "a"})
    lose_last_attempt(old / ".trainmark")
    old.rename(new)
    for command in ("rerun", "resume"):
        document = trainmark.json(command, 1, "--store", new / ".trainmark", env={"DATA": "a"})
        assert [value(trial, "speed") for trial in document["trials"]] == [1, 2]
