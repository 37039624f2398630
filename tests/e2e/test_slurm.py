"""--slurm, on a real cluster that these tests start and stop."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import slurm_cluster
from driver import (
    ROOT,
    SPEED,
    Trainmark,
    is_running,
    plain_variables,
    release_binary,
    value,
    wait_until,
)
from git_repository import Repository

# Notes that it began, prints its speed, and waits at the gate if one has been closed.
TRAIN = """\
#!/bin/bash
echo "$1 $SLURM_JOB_ID" >> began
echo speed $(($1 + ${SLURM_RESTART_COUNT:-0} * 1000))
trap 'exit 0' TERM  # As trainers that save a checkpoint do.
while [ -e gate ] || [ -e "gate$1" ]; do sleep 0.1; done
"""


@pytest.fixture(scope="module")
def cluster():
    if reason := slurm_cluster.obstacle():
        pytest.skip(reason)
    with slurm_cluster.Cluster(largest_array=4) as running:
        yield running


@pytest.fixture
def login(trainmark, cluster):
    """The program on the cluster's login node, in a folder whose name must stay text."""
    folder = trainmark.folder / 'it\'s $(a) "b" 100%j'
    folder.mkdir()
    (folder / "train").write_text(TRAIN)
    (folder / "train").chmod(0o755)
    yield replace(trainmark, folder=folder, variables=trainmark.variables | cluster.variables)
    for gate in folder.glob("gate*"):
        gate.unlink()


def sweep(variations, *more, command="./train"):
    return ("sweep", "--base-cmd", command, "--variations", variations, *SPEED, "--slurm", *more)


def start(login, variations, *more):
    return login.start(*sweep(variations, "--yes", "--format", "json", *more))


def finish(process, status=0):
    out, err = process.communicate(timeout=180)
    assert process.returncode == status, err
    return json.loads(out)["trials"], err


def began(login, count=0):
    """The variation and the Slurm job of each start, once there are so many."""
    file = login.folder / "began"
    wait_until(lambda: count == 0 or (file.exists() and file.read_text().count("\n") >= count))
    return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


def queued(cluster, login, states="PENDING,RUNNING"):
    lines = cluster.run("squeue", "-hr", f"--states={states}", "-o%i %Z").splitlines()
    return [line.split()[0] for line in lines if str(login.folder) in line]


def speeds(trials):
    return [value(trial, "speed") for trial in trials]


@pytest.fixture(scope="module")
def overtime(cluster, tmp_path_factory):
    """A job that will reach its limit of one minute while the other tests run."""
    variables = plain_variables() | cluster.variables
    program = Trainmark(release_binary(), tmp_path_factory.mktemp("overtime"), variables)
    program(*sweep("600", "--yes", "--detach", "--time", "1", command="sleep"))
    return program


@pytest.mark.usefixtures("overtime")  # The first test starts that job, so its minute costs nothing.
def test_a_sweep_runs_on_each_partition_in_arrays_within_the_sites_limit(login):
    process = start(login, "1|2|3|4|5", "--partitions", "main, other", "--repeat", "2")
    trials, err = finish(process)
    assert speeds(trials) == [1, 2, 3, 4, 5] * 2
    assert [trial["parameters"]["partitions"] for trial in trials] == ["main"] * 5 + ["other"] * 5
    assert [trial["best"] for trial in trials] == [False, False, False, False, True] * 2
    assert {len(trial["attempts"]) for trial in trials} == {2}
    assert "an array of 4" in err
    assert "at most 11.67 GPU-hours" in err  # 10 jobs of 60 minutes, and 10 of the other's 10.


def test_repeats_interleave_and_commits_take_turns_in_one_job(login):
    finish(start(login, "1|2", "--repeat", "2", "--max-jobs", "1"))
    assert [variation for variation, _ in began(login)] == ["1", "2", "1", "2"]
    Repository(login.folder).of_speeds(100, 90)
    words = ("compare", "--refs", "HEAD~1,HEAD", "--cmd", "sh train.sh", *SPEED, "--slurm", "--yes")
    assert login.json(*words, status=1)["comparisons"][0]["verdict"] == "regressed"


def test_benchmarks_that_need_each_other_share_a_job_on_each_partition(login):
    entry = "  cmd: ./train {}\n  data:\n    throughput:\n      regexp: 'speed (\\d+)'\n"
    spec = f"first:\n{entry.format(1)}second:\n{entry.format('2$NODE_RANK')}  needs: [first]\n"
    (login.folder / "benchmarks.yml").write_text(spec)
    words = ("run", "benchmarks.yml", "--slurm", "--yes", "--partitions", "main,other")
    trials = login.json(*words)["trials"]
    assert [value(trial, "throughput") for trial in trials] == [1, 20, 1, 20]
    assert len({job for _, job in began(login)}) == 2


def test_parameters_stay_text_and_the_prologue_and_site_defaults_apply(login):
    (login.folder / "env 'x'.sh").write_text("export LOADED=7\n")
    config = login.folder / "site.conf"
    config.write_bytes(b"\xef\xbb\xbf# ours\r\nPartitions = other\r\nprologue = env 'x'.sh\r\n")
    script = (
        "import os, sys; print('speed', os.environ['LOADED']); open('got', 'w').write(sys.argv[1])"
    )
    (login.folder / "echo.py").write_text(script)
    words = sweep("'a \"b\" `c` ; %j'", "--yes", command="echo.py")
    (trial,) = login.json(*words, env={"TRAINMARK_SLURM_CONFIG": str(config)})["trials"]
    assert (value(trial, "speed"), trial["parameters"]["partitions"]) == (7, "other")
    assert (login.folder / "got").read_text() == 'a "b" `c` ; %j'


def test_a_job_gets_the_gpus_and_the_time_that_its_command_needs(login):
    words = sweep("1", "--dry-run", "--timeout", "3h", command="torchrun --nproc_per_node=4 t.py")
    script = login(*words, env={"PATH": "/nowhere"}).stderr
    assert "gpu:4" in script and "03:05:00" in script


def test_nothing_is_submitted_without_consent(login, cluster):
    assert "--yes" in login(*sweep("1"), status=2).stderr
    dry = login(*sweep("1|2", "--dry-run", "--qos", "low", "--gpu-type", "a40", "--time", "2h"))
    for line in ("#SBATCH --qos=low", "#SBATCH --gres=gpu:a40:1", "#SBATCH --time=02:00:00"):
        assert line in dry.stderr
    for answer, status in ((b"n\n", 2), (b"y\n", 0)):
        assert not began(login) and not queued(cluster, login)
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        with login.start(*sweep("1"), stdin=terminal) as process:
            assert "Submit them?" in process.communicate(timeout=120)[1]
        assert process.returncode == status
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--partitions", "main,othr"], 'did you mean "other"'),
        (["--constraint", "warp"], "Invalid feature specification"),
        (["--sbatch", "--no-such-option"], "unrecognized option"),
        (["--sbatch", "--array=1-9"], "may not set --array"),
        (["--gpus-per-node", "5"], "those of partition main have 4"),
        (["--time", "1:2:3:4"], "is not a time"),
        (["--prologue", "absent.sh"], "cannot read absent.sh"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_stored(login, words, message):
    assert message in login(*sweep("1", "--yes", *words), status=2).stderr
    assert not (login.folder / ".trainmark/runs/1").exists()


def test_a_refusal_and_a_hopeless_wait_are_told_in_slurms_words(login, cluster):
    options = ("--partitions", "main,other,closed", "--time", "30")
    trials, _ = finish(start(login, "1", *options), status=1)
    assert [trial["outcome"] for trial in trials] == ["ok", "failed", "failed"]
    assert "PartitionTimeLimit" in trials[1]["cause"]
    assert "Required partition not available" in trials[2]["cause"]
    assert not queued(cluster, login)


def test_a_batch_search_stays_in_one_allocation(login):
    (login.folder / "fits").write_text(
        '[ "$1" -le 12 ] || { echo "torch.OutOfMemoryError: CUDA out of memory."; exit 1; }\n'
        'exec ./train "$1"\n'
    )
    words = ("sweep", "--base-cmd", "bash fits {batch}", "--batch", "auto", *SPEED)
    trials = login.json(*words, "--slurm", "--yes")["trials"]
    assert [trial["parameters"]["batch"] for trial in trials if trial["best"]] == ["12"]
    assert len(began(login)) > 2 and len({job for _, job in began(login)}) == 1


def test_max_jobs_bounds_the_queue_and_max_num_jobs_the_total(login, cluster):
    (login.folder / "gate").touch()
    process = start(login, "1|2|3|4", "--max-jobs", "2", "--max_num_jobs", "3")
    began(login, 2)
    assert len(queued(cluster, login)) == 2
    (login.folder / "gate").unlink()
    trials, _ = finish(process)
    assert [trial["outcome"] for trial in trials] == ["ok", "ok", "ok", "skipped"]


def test_a_typo_stops_the_jobs_that_have_not_begun(login):
    words = sweep("1|2|3|4|5|6|7|8", "--yes", "--max-jobs", "3", command="./tarin")
    outcomes = [trial["outcome"] for trial in login.json(*words, status=1)["trials"]]
    assert outcomes[:3] == ["failed"] * 3 and outcomes[-2:] == ["skipped"] * 2


def test_cancel_ends_only_this_runs_jobs_and_resume_goes_on(login, cluster):
    other = cluster.run("sbatch", "--parsable", "--hold", "--wrap=true")
    (login.folder / "gate").touch()
    login(*sweep("1|2|3", "--yes", "--detach", "--partitions", "meek"))
    began(login, 1)
    shown = login("show", "last").stdout
    assert shown.count("RUNNING") == 1 and shown.count("PENDING") == 2

    assert "still has Slurm jobs" in login("remove", "last", status=2).stderr
    assert "cancelled 3 Slurm jobs" in login("cancel", "last").stderr
    wait_until(lambda: not queued(cluster, login, "PENDING,RUNNING,COMPLETING"))
    assert cluster.run("squeue", "-hj", other, "-o%T") == "PENDING"
    stored = login.json("report", "last", status=None)["trials"]
    assert [trial["outcome"] for trial in stored] == ["cancelled"] * 3

    (login.folder / "gate").unlink()
    assert speeds(login.json("resume", "last")["trials"]) == [1, 2, 3]


def test_cancel_also_stops_an_engine_that_has_more_to_submit(login, cluster):
    (login.folder / "gate").touch()
    process = start(login, "1|2", "--max-jobs", "1")
    began(login, 1)
    login("cancel", "last")
    trials, _ = finish(process, status=1)
    assert [trial["outcome"] for trial in trials] == ["cancelled"] * 2
    assert len(began(login)) == 1 and not queued(cluster, login)


def test_a_harness_that_is_stopped_or_killed_leaves_its_jobs_and_none_is_submitted_twice(login):
    (login.folder / "gate").touch()
    process = start(login, "1|2|3", "--max-jobs", "2")
    began(login, 2)
    process.send_signal(signal.SIGINT)
    _, err = finish(process, status=130)
    assert "2 Slurm jobs still queued" in err and "`trainmark cancel 1`" in err

    # As if the kill had come before sbatch answered, and in the middle of a later line.
    ledger = login.folder / ".trainmark/runs/1/slurm/ledger.jsonl"
    intended = [line for line in ledger.read_text().splitlines() if "intended" in line]
    ledger.write_text(intended[0] + '\n{"intended":[{"na')
    with login.start("resume", "1") as second:
        wait_until(lambda: "accepted" in ledger.read_text())
        second.kill()
    (login.folder / "gate").unlink()
    assert speeds(login.json("resume", "1")["trials"]) == [1, 2, 3]
    assert sorted(variation for variation, _ in began(login)) == ["1", "2", "3"]


def test_a_requeued_job_keeps_finished_attempts_and_never_mixes_samples(login, cluster):
    (login.folder / "gate2").touch()
    words = ("sweep", "--base-cmd", "./train {batch}", "--batch", "auto", "--max-batch", "2")
    process = login.start(*words, *SPEED, "--slurm", "--yes", "--format", "json")
    job = began(login, 2)[0][1]
    cluster.run("scontrol", "requeue", job)
    wait_until(lambda: queued(cluster, login, "PENDING"))
    (login.folder / "gate2").unlink()
    trials, _ = finish(process)
    first = [trial["attempts"][0] for trial in trials]
    assert [attempt["metrics"]["speed"] for attempt in first] == [1, 1002]
    assert {job} == {job for _, job in began(login)}


def test_a_preempted_job_is_tried_again_but_only_so_often(login, cluster):
    (login.folder / "gate").touch()
    process = start(login, "1", "--partitions", "meek", "--retries", "1")
    for count in (1, 2):
        began(login, count)
        cluster.run("sbatch", "--partition=bossy", "--wrap=true")
    (trial,), err = finish(process, status=1)
    assert trial["outcome"] == "failed" and "PREEMPTED" in trial["cause"]
    assert "retry 1 of 1" in err and len(began(login)) == 2


def test_a_job_whose_node_fails_runs_elsewhere(login, cluster):
    (login.folder / "gate").touch()
    process = start(login, "1", "--partitions", "meek", "--sbatch=--no-requeue")
    began(login, 1)
    cluster.run("scontrol", "update", "NodeName=n3", "State=DOWN", "Reason=test")
    # This fails if the node has already come back by itself.
    cluster.run("scontrol", "update", "NodeName=n3", "State=RESUME", check=False)
    began(login, 2)
    (login.folder / "gate").unlink()
    (trial,), err = finish(process)
    assert "NODE_FAIL" in err and [attempt["outcome"] for attempt in trial["attempts"]] == ["ok"]


def test_a_job_that_slurm_kills_for_its_memory_is_out_of_memory(login):
    (login.folder / "hog.py").write_text("import time; held = b'x' * 300_000_000; time.sleep(30)")
    words = sweep("1", "--yes", "--sbatch=--mem=150M", command="hog.py")
    (trial,) = login.json(*words, status=1)["trials"]
    assert trial["outcome"] == "out-of-memory"


def test_a_failing_prologue_is_the_cause_and_retry_failed_goes_on(login):
    prologue = login.folder / "env.sh"
    prologue.write_text("echo 'no module cuda/13' >&2; false\n")
    (trial,), _ = finish(start(login, "1", "--prologue", prologue), status=1)
    assert trial["outcome"] == "failed" and "no module cuda/13" in trial["cause"]
    prologue.write_text("true\n")
    assert speeds(login.json("resume", "last", "--retry-failed", "--yes")["trials"]) == [1]


def test_files_that_show_late_are_waited_for(login, cluster):
    login(*sweep("1", "--yes", "--detach"))
    wait_until(lambda: queued(cluster, login, "COMPLETED"))
    result = login.folder / ".trainmark/runs/1/jobs/0/0000001/attempt.json"
    (result.parent.parent / "findings.json").rename(login.folder / "findings.json")
    result.rename(login.folder / "attempt.json")
    process = login.start("resume", "1", "--format", "json")
    for name, folder in (("findings.json", result.parent.parent), ("attempt.json", result.parent)):
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2.5)
        (login.folder / name).rename(folder / name)
    assert speeds(finish(process)[0]) == [1] and len(began(login)) == 1


def test_a_controller_that_is_down_means_unknown_and_never_gone(login, cluster):
    (login.folder / "gate").touch()
    process = start(login, "1|2", "--max-jobs", "1")
    began(login, 1)
    cluster.stop("controller")
    try:
        assert "unknown" in login("show", "last").stdout
        assert any("does not answer" in line for line in process.stderr)
        (login.folder / "gate").unlink()
    finally:
        cluster.start_controller()
        cluster.wait_for_nodes()
    assert speeds(finish(process)[0]) == [1, 2]
    assert [variation for variation, _ in began(login)] == ["1", "2"]


@pytest.mark.sanitized
def test_a_command_runs_once_on_each_node_with_the_rendezvous_variables(login):
    (login.folder / "rank").write_text(
        'echo "$1 $NODE_RANK $NNODES $SLURMD_NODENAME $MASTER_PORT" >> ranks; echo speed 1; sleep 3'
    )
    words = sweep("$NODE_RANK", "--yes", "--nodes", "2", command="bash rank")
    done = login(*words, "--format", "json")
    assert "not set" not in done.stderr
    (trial,) = json.loads(done.stdout)["trials"]
    first, second = sorted(map(str.split, (login.folder / "ranks").read_text().splitlines()))
    assert (first[:4], second[:4]) == (["0", "0", "2", "n1"], ["1", "1", "2", "n2"])
    assert first[4] == second[4]
    assert value(trial, "peak_device_memory_bytes") > 0 and value(trial, "utilization") < 0.5


def test_an_mpirun_line_spreads_over_the_allocation(login):
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    loopback = "--mca oob_tcp_if_include lo --mca btl self"
    command = f"mpirun --allow-run-as-root --bind-to none {loopback} -np 4 ./train"
    (trial,) = login.json(*sweep("1", "--yes", "--nodes", "2", command=command))["trials"]
    assert trial["outcome"] == "ok" and len(began(login)) == 4


@pytest.mark.fresh_python
@pytest.mark.torch
def test_a_model_trains_across_two_nodes_from_a_login_node_without_torch(login):
    # Only the prologue brings a Python that has torch.
    prologue = login.folder / "env.sh"
    prologue.write_text(f"export PATH={os.path.dirname(sys.executable)}:$PATH OMP_NUM_THREADS=1\n")
    axes = ("--seq", "32", "--batch", "2", "--devices", "2", "--parallel", "ddp", "--device", "cpu")
    slurm = ("--slurm", "--yes", "--nodes", "2", "--prologue", prologue)
    bare = {"TRAINMARK_PYTHON": "", "PATH": "/usr/bin:/bin"}
    document = login.json("model", "tiny-llama", *axes, "--steps", "5", *slurm, env=bare)
    (trial,) = document["trials"]
    assert (trial["outcome"], trial["parameters"]["nodes"]) == ("ok", "2")
    tokens = value(trial, "tokens_per_second") * value(trial, "step_seconds")
    assert tokens == pytest.approx(2 * 2 * 32)
    assert "torch" in document["run"]["environment"]
    assert len(list(login.folder.glob(".trainmark/runs/1/jobs/0/*/node-[01].json"))) == 2


@pytest.mark.fresh_python
@pytest.mark.torch
def test_two_nodes_are_calibrated_with_the_network_between_them(login):
    words = ("--device=cpu", "--slurm", "--yes", "--nodes=2", "--sbatch=--mem=4G")
    device = login.json("calibrate", *words)
    assert device["node_devices"] == 1 and "link" not in device["curves"]
    assert [size for size, _ in device["curves"]["network"]][-1] == pytest.approx(2**24, rel=1e-3)


@pytest.mark.fresh_python
@pytest.mark.torch
@pytest.mark.parametrize("launcher", ["", "srun --ntasks=2 bash -c"], ids=["ours", "its-own-srun"])
def test_a_script_is_profiled_across_two_nodes_and_killed_on_both(login, launcher):
    script = ROOT / "tests/e2e/scripts/plain_loop.py"
    (login.folder / "rank").write_text(
        "export RANK=$SLURM_PROCID WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 GLOO_SOCKET_IFNAME=lo\n"
        f"echo $$ >> pids; python {script} --mode=ddp --forward=20; touch went-on\n"
    )
    command = f"{launcher} 'bash rank'" if launcher else "bash rank"
    words = ("profile", "--cmd", command, "--steps=4", "--slurm", "--yes", "--nodes=2")
    (trial,) = login.json(*words)["trials"]
    samples = value(trial, "samples_per_second") * value(trial, "step_seconds")
    assert samples == pytest.approx(2 * 4) and "node-silent" not in trial["warning_codes"]
    wait_until(lambda: not any(map(is_running, (login.folder / "pids").read_text().split())))
    assert not (login.folder / "went-on").exists()


def test_a_job_that_reaches_its_time_limit_is_a_timeout_and_is_not_tried_again(overtime):
    done = overtime("resume", "last", "--format", "json", status=1)
    (trial,) = json.loads(done.stdout)["trials"]
    assert trial["outcome"] == "timeout" and "time limit" in trial["cause"]
    assert "submitted" not in done.stderr


@pytest.mark.sanitized
def test_slurms_options_need_slurm_and_a_dry_run_needs_no_cluster(trainmark):
    plain = ("sweep", "--base-cmd", "/bin/true", *SPEED)
    assert "add --slurm" in trainmark(*plain, "--qos", "low", status=2).stderr
    nothing = {"PATH": "/nonexistent", "TRAINMARK_SLURM_CONFIG": ""}
    assert "no sbatch" in trainmark(*plain, "--slurm", "--yes", env=nothing, status=2).stderr
    assert "#!/bin/bash" in trainmark(*plain, "--slurm", "--dry-run", env=nothing).stderr
