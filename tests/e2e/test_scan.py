"""`scan`, and the reading of output that it shares with `sweep` and `run`."""

import csv
import gzip
import json
import shlex

import pytest
from driver import value
from log_formats import FORMATS

LOG = "".join(f"iter {i}: loss {9 - i / 4}, time {900 if i == 0 else 250}ms\n" for i in range(9))


def scan(trainmark, *words, **options):
    return trainmark.json("scan", *words, **options)["trials"][0]


def replay(trainmark, out, err, exit_code, *words):
    """Runs a command that prints these files and exits so."""
    script = f"cat {shlex.quote(str(out))}; cat {shlex.quote(str(err))} >&2; exit {exit_code}"
    command = shlex.join(["sh", "-c", script])
    return trainmark.json("sweep", "--base-cmd", command, *words, status=None)["trials"][0]


def is_among(trial, speeds, tolerance):
    """Whether its speed is one of these. A scope that is called unknown is not a wrong one."""
    speed = next(iter(trial["metrics"].values()))
    return any(
        speed["value"] == pytest.approx(figure, rel=tolerance)
        and speed["unit"] == unit
        and (scope is None or speed["scope"] in (scope, "unknown"))
        for figure, unit, scope in speeds
    )


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.mark.sanitized
def test_a_log_needs_no_flags_and_nothing_is_stored(trainmark, tmp_path):
    (tmp_path / "my run.log").write_text(LOG)
    trial = scan(trainmark, "my run.log")
    assert (value(trial, "step_seconds"), value(trial, "loss")) == (0.25, 7)
    assert "my run.log" in trainmark("scan", "my run.log").stdout
    assert not (tmp_path / ".trainmark").exists()


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(LOG[:70].encode()) + gzip.compress(LOG[70:].encode()),
        LOG.replace("\n", "\r\n").encode("utf-16"),
        LOG.encode("utf-8-sig").replace(b"iter 3", b"\x00\xff\xc3 iter 3"),
    ],
    ids=["gzip", "utf-16", "stray bytes"],
)
def test_a_log_reads_the_same_however_it_was_saved(trainmark, tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    metric = scan(trainmark, "log", "--values")["metrics"]["step_seconds"]
    assert metric["values"] == [0.9] + [0.25] * 8


@pytest.mark.sanitized
def test_the_first_metric_is_compared_in_the_direction_asked_for(trainmark, tmp_path):
    (tmp_path / "a").write_text("ppl 7\nppl 1\nppl 8\n")
    words = ["scan", "a", "-", "--metric", r"ppl=ppl (\d+)", "--better", "ppl=Lower"]
    trials = trainmark.json(*words, stdin="ppl 5")["trials"]
    assert [(value(t, "ppl"), t["best"]) for t in trials] == [(7, False), (5, True)]


def test_a_failed_log_keeps_its_row_and_shows_in_the_exit_status(trainmark, tmp_path):
    (tmp_path / "good").write_text(LOG)
    (tmp_path / "bad").write_text(LOG + "\x1b[2JRuntimeError: CUDA out of memory\n")
    trials = trainmark.json("scan", "good", "bad", status=1)["trials"]
    assert [t["outcome"] for t in trials] == ["ok", "out-of-memory"]
    assert trials[1]["cause"] == "RuntimeError: CUDA out of memory"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "cannot read absent"),
        (["."], "is a folder"),
        (["cut.gz"], "cut short"),
        (["log.zst"], "zstdcat"),
        (["log", "--preset", "megatorn"], 'did you mean "megatron"'),
        (["log", "--metric", r"loss=(\d+"], "missing closing parenthesis"),
        (["log", "--metric", r"(\d+) tok=s"], "lacks a name"),
        (["log", "--better", "los=lower"], 'did you mean "loss"'),
        (["log", "--benchmark", "x"], "--spec"),
    ],
)
def test_bad_input_is_refused_with_its_cause(trainmark, tmp_path, words, message):
    (tmp_path / "log").write_text(LOG)
    (tmp_path / "cut.gz").write_bytes(gzip.compress(LOG.encode())[:-12])
    (tmp_path / "log.zst").write_bytes(b"\x28\xb5\x2f\xfd\x00")
    assert message in trainmark("scan", *words, status=2).stderr


def test_samples_that_the_disk_cannot_take_are_a_failure(trainmark):
    words = ["-", "--metric", r"v=v=(\d)"]
    trial = scan(trainmark, *words, stdin="v=1\n" * 20000, env={"TMPDIR": "absent"}, status=1)
    assert "temporary folder" in trial["cause"]


@pytest.mark.sanitized
def test_users_add_presets_and_signatures(trainmark, tmp_path):
    speed = {"pattern": "did (?P<rate>{number}) fps", "unit": "frames/s"}
    (tmp_path / "presets.json").write_text(json.dumps([{"name": "ours", "speed": [speed]}]))
    signature = {"pattern": "arena is full", "outcome": "out-of-memory"}
    (tmp_path / "failures.json").write_text(json.dumps([signature]))
    env = {"TRAINMARK_CONFIG": str(tmp_path)}
    metric = scan(trainmark, "-", stdin="did 1,250 fps\n" * 5, env=env)["metrics"]["throughput"]
    assert (metric["value"], metric["unit"]) == (1250, "frames/s")
    trial = scan(trainmark, "-", stdin="the arena is full", env=env, status=1)
    assert trial["outcome"] == "out-of-memory"

    (tmp_path / "failures.json").write_text('[\n  {"patern": "x"}\n]')
    error = trainmark("scan", "-", stdin=LOG, env=env, status=2).stderr
    assert "failures.json:2:4" in error
    assert 'did you mean "pattern"' in error


@pytest.mark.sanitized
def test_a_spec_gives_its_data_and_derived_blocks(trainmark, tmp_path):
    (tmp_path / "b.yml").write_text(
        "bert:\n  cmd: train {batch}\n  parameters: {batch: 8}\n"
        "  data: {latency: {regexp: 'time (\\d+)', skip: 1}}\n"
        "  derived: {rate: {expr: '1000 * {batch} / {latency}'}}\n"
    )
    trial = scan(trainmark, "-", "--spec", "b.yml", "--benchmark", "bert", stdin=LOG)
    assert (value(trial, "latency"), value(trial, "rate")) == (250, 32)


def test_every_reference_log_gives_its_steady_speed_and_loss(trainmark, shared):
    folder = shared / "logs/frameworks"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        trial = scan(trainmark, folder / name, "--values")
        scale = {"ms/step": 0.001, "s/step": 1}.get(expected["unit"])
        metric = trial["metrics"]["step_seconds" if scale else "throughput"]
        values = [v * (scale or 1) for v in expected["values"]]
        assert metric["values"] == pytest.approx(values, rel=1e-5), name
        assert metric["unit"] == ("s" if scale else expected["unit"]), name
        assert metric["scope"] == expected["scope"], name
        assert value(trial, "loss") == expected["final_loss"], name
        if "steady" in expected:
            steady = pytest.approx(expected["steady"][0], rel=expected["steady_tolerance"])
            assert metric["value"] == steady, name
        else:
            assert min(values[1:]) <= metric["value"] <= max(values[1:]), name


@pytest.mark.sanitized
def test_programs_without_a_preset_are_read_by_the_general_form(trainmark, tmp_path):
    for each in FORMATS:
        (tmp_path / each.program).write_text(each.log())
    trials = trainmark.json("scan", *(each.program for each in FORMATS), status=None)["trials"]
    for each, trial in zip(FORMATS, trials, strict=True):
        if not (each.may_be_refused and trial["outcome"] == "no-metric"):
            assert is_among(trial, each.speeds, 0.03), each.program
            assert value(trial, "loss") == each.loss, each.program


@pytest.mark.parametrize(
    ("line", "figures"),
    [
        ("step {0} loss 2.0 src 500 tok/s tgt 700 tok/s", [500, 700]),
        ("step {0} | loss 2.0 | 500 tok/s | 700 tok/s", [500, 700]),
        ("[a] step {0} loss 2.0 500 img/s\n[b] step {0} loss 2.0 700 img/s", [500, 700]),
        ("step {0} loss 2.0 fps: 500\niter {0} loss 2.0 frames/s: 700", [500, 700]),
        ("step {0}0 loss 2.0 time 5.0s", [5, 5]),
    ],
)
def test_two_readings_are_refused_with_a_flag_for_each(trainmark, line, figures):
    log = "".join(line.format(step) + "\n" for step in range(1, 9))
    trial = scan(trainmark, "-", stdin=log, status=1)
    assert (trial["outcome"], trial["cause_code"]) == ("no-metric", "ambiguous-log")
    metrics = [word for word in shlex.split(trial["hint"]) if "=" in word]
    read = [scan(trainmark, "-", "--metric", metric, stdin=log)["metrics"] for metric in metrics]
    assert [metric["value"] for each in read for metric in each.values()] == figures


def test_a_stored_run_shows_the_line_that_was_read_and_an_unknown_scope(trainmark, tmp_path):
    (tmp_path / "log").write_text("step 19 loss 0.1000 1617.6 samples/s\n")
    trainmark("sweep", "--base-cmd", "cat log", "--preset", "auto")
    assert '"samples/s" in: step 19 loss 0.1000' in trainmark("report", "last").stdout
    speed = trainmark.json("report", "last")["trials"][0]["metrics"]["throughput"]
    assert (speed["value"], speed["scope"]) == (1617.6, "unknown")


def test_a_command_that_is_stopped_at_its_time_limit_keeps_its_speed(trainmark, tmp_path):
    (tmp_path / "log").write_text(LOG)
    words = ["--base-cmd", "sh -c 'cat log; exec sleep 60'", "--preset", "auto", "--timeout", "2s"]
    trial = trainmark.json("sweep", *words, status=1)["trials"][0]
    assert (trial["outcome"], value(trial, "step_seconds")) == ("timeout", 0.25)


def test_every_reference_log_from_the_field_is_read_rightly(trainmark, shared):
    folder = shared / "logs/field"
    cases = [json.loads(line) for line in (folder / "expected.jsonl").read_text().splitlines()]
    trials = trainmark.json("scan", *(folder / case["file"] for case in cases), status=1)["trials"]
    for case, trial in zip(cases, trials, strict=True):
        assert trial["outcome"] == case["outcome"], case["file"]
        assert case.get("cause_contains", "") in (trial["cause"] or ""), case["file"]
        speeds = [(s["value"], s["unit"], s.get("scope")) for s in case.get("speed_any_of", [])]
        assert not speeds or is_among(trial, speeds, case["tolerance"]), case["file"]
        assert "loss" not in case or value(trial, "loss") == case["loss"], case["file"]


def test_every_reference_failure_is_named(trainmark, shared):
    # With no /proc/stat to read, it cannot warn that this machine is busy.
    trainmark.variables["TRAINMARK_SYSTEM_ROOT"] = str(trainmark.folder)
    folder = shared / "logs/failures"
    for row in table(folder / "expected.tsv"):
        trial = replay(trainmark, "/dev/null", folder / row["file"], row["exit_code"])
        assert (trial["outcome"], trial["cause"] or "-") == (row["outcome"], row["cause"])
        if row["outcome"] == "ok":
            assert not trial["warnings"], row["file"]
        else:
            trial = scan(trainmark, folder / row["file"], status=1)
            assert (trial["outcome"], trial["cause"]) == (row["outcome"], row["cause"])


def test_every_reference_trainer_run_is_understood(trainmark, shared):
    folder = shared / "logs/trainer"
    for row in table(folder / "expected.tsv"):
        out, err = (folder / f"{row['name']}.{stream}" for stream in ("stdout", "stderr"))
        trial = replay(trainmark, out, err, row["exit_code"], "--preset", "auto")
        assert trial["outcome"] == row["outcome"], row["name"]
        if row["outcome"] == "ok":
            assert value(trial, "throughput") == float(row["samples_per_s"])
            assert value(trial, "loss") == float(row["last_logged_loss"])


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"^(\d+),\d+,\d+", 10),
        (r"^\d+,(\d+)", 250),
        (r"^(\d+)", 10_250_300),
        (r"^(\d+).*0$", 10_250_300),
    ],
)
def test_a_comma_that_the_pattern_matches_marks_no_thousands(trainmark, pattern, expected):
    trial = scan(trainmark, "-", "--metric", f"x={pattern}", stdin="10,250,300\n")
    assert value(trial, "x") == expected
