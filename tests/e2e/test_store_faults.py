"""A store that is full, read-only, locked, damaged or newer loses no finished result."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from driver import SPEED, value, wait_until

SWEEP = ("sweep", "--base-cmd", "echo speed 5", *SPEED)


@pytest.fixture
def small_disk(tmp_path):
    """Gives a function that mounts the store's file system anew, with other options."""
    store = tmp_path / ".trainmark"
    store.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", store]).returncode != 0:
        pytest.skip("mounting a file system needs root")
    yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", store], check=True)
    subprocess.run(["umount", store], check=True)


def speeds(document):
    return [value(trial, "speed") for trial in document["trials"] if trial["outcome"] == "ok"]


def test_a_full_disk_stops_the_run_and_resume_goes_on(trainmark, small_disk):
    script = "[ $1 = b -a ! -e filled ] && { touch filled; yes > .trainmark/filler; }; echo speed 5"
    (trainmark.folder / "job.sh").write_text(script)
    words = ("sweep", "--base-cmd", "sh job.sh", *SPEED, "--variations", "a|b|c")
    assert "No space left" in trainmark(*words, status=1).stderr
    assert speeds(trainmark.json("report", "last")) == [5]
    assert trainmark.json("list")["runs"][0]["ok_attempts"] == 1
    assert "No space left" in trainmark(*SWEEP, status=None).stderr
    small_disk("size=8m")
    assert speeds(trainmark.json("resume", 1)) == [5, 5, 5]


def test_a_read_only_store_is_read_and_takes_no_run(trainmark, small_disk):
    trainmark(*SWEEP)
    (trainmark.folder / ".trainmark/index.sqlite").unlink(missing_ok=True)
    small_disk("ro")
    assert trainmark.json("list")["runs"][0]["ok_attempts"] == 1
    assert speeds(trainmark.json("report", "last")) == [5]
    assert "Read-only" in trainmark(*SWEEP, status=2).stderr
    assert "Read-only" in trainmark("remove", 1, status=None).stderr


def test_a_store_that_cannot_be_made_stops_the_run_before_it_starts(trainmark):
    words = ("sweep", "--base-cmd", "touch ran", *SPEED, "--store", "/proc/store")
    assert "--store" in trainmark(*words, status=2).stderr
    assert not (trainmark.folder / "ran").exists()


def test_a_locked_index_stops_nothing(trainmark):
    trainmark(*SWEEP)
    with closing(sqlite3.connect(trainmark.folder / ".trainmark/index.sqlite")) as index:
        index.execute("BEGIN EXCLUSIVE")
        assert speeds(trainmark.json(*SWEEP)) == [5]
    assert [run["ok_attempts"] for run in trainmark.json("list")["runs"]] == [1, 1]


def test_damage_costs_only_what_it_hit(trainmark):
    trainmark(*SWEEP)
    trainmark(*SWEEP, "--variations", "a|b")
    store = trainmark.folder / ".trainmark"
    (store / "index.sqlite").write_text("garbage" * 1000)
    (store / "runs/1/run.json").write_text('{"inf')
    min(store.glob("runs/2/**/attempt.json")).write_bytes(bytes(100))
    assert "2" in [run["id"] for run in trainmark.json("list")["runs"]]
    assert "run.json" in trainmark("report", 1, status=None).stderr
    assert "attempt.json" in trainmark("report", 2).stderr
    assert speeds(trainmark.json("report", 2)) == [5]
    assert trainmark.json(*SWEEP)["run"]["id"] == "3"


def test_a_store_from_a_newer_version_is_refused_untouched(trainmark):
    trainmark(*SWEEP)
    store = trainmark.folder / ".trainmark"
    (store / "trainmark-format").write_text("99\n")
    before = {f: f.stat().st_mtime_ns for f in store.rglob("*")}
    for attempt in (SWEEP, ["list"], ["remove", 1]):
        assert "upgrade trainmark" in trainmark(*attempt, status=2).stderr
    assert {f: f.stat().st_mtime_ns for f in store.rglob("*")} == before


@pytest.mark.sanitized
def test_remove_deletes_only_what_is_ours(trainmark):
    (trainmark.folder / "data").mkdir()
    (trainmark.folder / "data/precious").touch()
    trainmark(*SWEEP)
    (trainmark.folder / ".trainmark/runs/1/jobs/link").symlink_to(trainmark.folder / "data")
    trainmark("remove", "../../data", status=2)
    trainmark("remove", 1)
    assert (trainmark.folder / "data/precious").exists()
    assert trainmark.json("list")["runs"] == []


@pytest.mark.sanitized
def test_a_store_can_be_moved(trainmark):
    trainmark(*SWEEP)
    shutil.move(trainmark.folder / ".trainmark", trainmark.folder / "moved")
    assert "moved/runs/1" in trainmark("show", 1, 1, "--store", "moved").stdout


def run_six_at_once(trainmark, *words):
    for process in [trainmark.start(*words) for _ in range(6)]:
        _, errors = process.communicate()
        assert process.returncode == 0, errors


def test_several_runs_share_a_store(trainmark):
    run_six_at_once(trainmark, *SWEEP, "--repeat", 5)
    assert [run["ok_attempts"] for run in trainmark.json("list")["runs"]] == [5] * 6


def with_calls_replaced(folder, source):
    """Variables under which the C library behaves as it does on a network file system."""
    (folder / "calls.c").write_text("#include <errno.h>\n" + source)
    subprocess.run(["cc", "-shared", "-fPIC", "calls.c", "-o", "calls.so"], cwd=folder, check=True)
    return {"LD_PRELOAD": str(folder / "calls.so")}


def test_without_locks_a_run_still_has_one_owner_and_can_be_cancelled(trainmark):
    variables = with_calls_replaced(trainmark.folder, "int flock() { errno = ENOLCK; return -1; }")
    engine = trainmark.start("sweep", "--base-cmd", "sh -c 'touch began; sleep 600'", env=variables)
    wait_until((trainmark.folder / "began").exists)
    assert "another trainmark" in trainmark("remove", 1, env=variables, status=2).stderr
    trainmark("cancel", 1, env=variables)
    engine.communicate(timeout=60)
    assert engine.returncode == 143
    trainmark("remove", 1, env=variables)


def test_a_write_that_fails_only_at_its_close_leaves_the_old_file(trainmark):
    source = """
        #include <fcntl.h>
        #include <sys/syscall.h>
        long syscall(long, ...);
        int close(int fd) {
          int wrote = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
          syscall(SYS_close, fd);
          if (wrote) errno = EDQUOT;
          return -wrote;
        }"""
    trainmark(*SWEEP)
    (trainmark.folder / "base.json").write_text("old")
    variables = with_calls_replaced(trainmark.folder, source)
    assert (
        "quota" in trainmark("report", 1, "--output", "base.json", env=variables, status=1).stderr
    )
    assert [file.read_text() for file in trainmark.folder.glob("base.json*")] == ["old"]


def test_a_run_that_cannot_be_read_is_never_taken_for_absent(trainmark):
    for _ in range(2):
        trainmark(*SWEEP, "--name", "night")
    run = trainmark.folder / ".trainmark/runs/2"
    shutil.rmtree(run)
    run.symlink_to("2")  # A loop, which not even root can read.
    assert "runs/2" in trainmark("compare", 1, "last", status=1).stderr
    assert "run 2 cannot be read" in trainmark("report", "night", status=2).stderr
    trainmark("remove", "last", status=1)
    assert speeds(trainmark.json("report", 1)) == [5]


def test_remove_frees_a_disk_that_takes_no_byte_and_keeps_the_id_taken(trainmark):
    trainmark(*SWEEP)
    trainmark("remove", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    assert not list(trainmark.folder.glob(".trainmark/**/*.log"))
    assert trainmark.json(*SWEEP)["run"]["id"] == "2"
    assert [run["id"] for run in trainmark.json("list")["runs"]] == ["2"]
    trainmark("remove", 2)
    assert not list(trainmark.folder.glob(".trainmark/runs/*"))


def test_imports_beside_each_other_add_one_run(trainmark):
    trainmark(*SWEEP, "--repeat", 30, "--store", "other", "--output", "a.json")
    run_six_at_once(trainmark, "import", "a.json")
    assert [run["ok_attempts"] for run in trainmark.json("list")["runs"]] == [30]


@pytest.mark.parametrize("loss", ["content", "file", "folder"])
def test_resume_makes_again_what_a_power_cut_has_lost(trainmark, loss):
    trainmark(*SWEEP, "--variations", "a|b|c")
    result = trainmark.folder / ".trainmark/runs/1/jobs/0/0000002/attempt.json"
    result.write_text("")
    if loss == "file":
        result.unlink()
    if loss == "folder":
        shutil.rmtree(result.parent)
    assert [len(t["attempts"]) for t in trainmark.json("resume", 1)["trials"]] == [1, 1, 1]
    assert "damaged" not in trainmark("report", 1).stderr


@pytest.mark.parametrize("damage", ["page", "table"])
def test_list_repairs_any_part_of_the_index_and_a_group_can_write_it(trainmark, damage):
    trainmark(*SWEEP)
    file = trainmark.folder / ".trainmark/index.sqlite"
    with closing(sqlite3.connect(file)) as index:
        if damage == "table":
            index.execute("DROP TABLE metrics")
    if damage == "page":
        file.write_bytes(file.read_bytes()[:-4096] + bytes(4096))
    trainmark("list", preexec_fn=lambda: os.umask(0o002))
    with closing(sqlite3.connect(file)) as index:
        assert index.execute("SELECT value FROM metrics WHERE name = 'speed'").fetchall() == [(5,)]
    assert file.stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize("lost", ["runs/2/run.json", "trainmark-format"])
def test_a_lost_file_is_named_and_last_means_no_other_run(trainmark, lost):
    for _ in range(2):
        trainmark(*SWEEP)
    (trainmark.folder / ".trainmark" / lost).unlink()
    done = trainmark("report", "last", status=None)
    assert lost in done.stderr and not done.stdout
