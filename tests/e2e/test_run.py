"""`run` on benchmarks.yml files, through the real binary."""

import csv
import json
import shutil
import textwrap
from xml.etree import ElementTree

import pytest
from driver import ROOT, value

THROUGHPUT = r"data: {throughput: {regexp: 'rate (\S+)'}}"


@pytest.fixture
def spec(tmp_path):
    def write(text, name="benchmarks.yml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n").replace("THROUGHPUT", THROUGHPUT))
        return path

    return write


def run(trainmark, *words, **options):
    return trainmark.json("run", *words, **options)["trials"]


def outcomes(trials):
    return {trial["name"]: trial["outcome"] for trial in trials}


def test_the_public_files_expand_to_their_variants(trainmark, shared):
    count = 0
    for path in sorted((shared / "graphcore/specs").glob("*.yml")):
        expected = json.loads((shared / f"graphcore/expected/{path.stem}.json").read_text())
        trials = run(trainmark, path, "--dry-run", "--include-convergence", "--allow-wandb")
        keys = ("name", "parameters", "command")
        assert [[t[k] for k in keys] for t in trials] == [[e[k] for k in keys] for e in expected]
        if usual := [variant["name"] for variant in expected if not variant["convergence"]]:
            trials = run(trainmark, path, "--dry-run")
            assert [trial["name"] for trial in trials] == usual
            assert not any("wandb" in trial["command"] for trial in trials)
        count += len(expected)
    assert count == 177


@pytest.mark.parametrize("way", ["alone", "mpirun"])
def test_every_extraction_case_gives_its_value_or_is_refused(trainmark, shared, tmp_path, way):
    # This stand-in drops its --np, which trainmark reads. The real mpirun has a test below.
    (tmp_path / "mpirun").write_text('#!/bin/sh\nshift 2; exec "$@"\n')
    (tmp_path / "mpirun").chmod(0o755)
    cases = (shared / "graphcore/extraction.jsonl").read_text().split("\n")
    wrong = {}
    for case in map(json.loads, filter(None, cases)):
        (tmp_path / "out").write_bytes(case["log"].encode())
        (tmp_path / "err").write_bytes(case.get("stderr", "").encode())
        command = f"sh -c 'cat out; cat err >&2; exit {case.get('exit_code', 0)}'"
        entry = {key: case[key] for key in ("data", "derived", "parameters") if key in case}
        entry["cmd"] = f"./mpirun --np {case.get('replicas', 1)} {command}"
        words = ("run", "case.yml")
        if way == "alone" and "replicas" in case:  # Without a launcher, its log can only be read.
            words = ("scan", "out", "--spec", "case.yml")
        elif way == "alone":
            entry["cmd"] = command
        (tmp_path / "case.yml").write_text(json.dumps({"case": entry}, ensure_ascii=False))
        if case.get("refused"):
            trainmark(*words, status=2)
            continue
        complete = None not in case["expected"].values()
        [trial] = trainmark.json(*words, status=0 if complete else 1)["trials"]
        found = {name: value(trial, name) for name in case["expected"]}
        if found != {k: v and pytest.approx(v, rel=1e-9) for k, v in case["expected"].items()}:
            wrong[case["id"]] = (found, case["expected"])
    assert wrong == {}


def test_an_entry_runs_in_its_folder_with_its_variables_and_no_shell(trainmark, spec, tmp_path):
    path = spec(
        """
        shared_options: &shared
          location: code
          env: {GREETING: "a  b", RAW: $HOME}
        words:
          <<: *shared
          parameters: {extra: ["--x 1; touch made"]}
          cmd: sh words.sh * "$GREETING" ${{RAW}} {{}} {extra}
        """,
        "my study/benchmarks.yml",
    )
    (path.parent / "code").mkdir()
    (path.parent / "code/words.sh").write_text('printf "%s|" "$@" > words')
    run(trainmark, "--spec", path)
    assert (path.parent / "code/words").read_text() == "*|a  b|$HOME|{}|--x|1;|touch|made|"
    assert not list(tmp_path.rglob("made"))


def test_an_unset_variable_stops_the_run_and_only_warns_a_dry_one(trainmark, spec, tmp_path):
    spec("first: {cmd: touch ran}\nsecond:\n  cmd: ls $NO_SUCH_DATA $NOR_THIS\n")
    error = trainmark("run", status=2).stderr
    assert "benchmarks.yml:3:11: $NO_SUCH_DATA is not set; $NOR_THIS is not set" in error
    assert not (tmp_path / "ran").exists()
    assert "$NO_SUCH_DATA" in trainmark("run", "--dry-run").stderr
    trainmark("run", "--benchmark", "first")


@pytest.mark.sanitized
def test_names_choose_and_order_entries_and_a_later_file_wins(trainmark, spec):
    first = spec("a: {cmd: one}\nb_conv: {cmd: two}\nc: {cmd: three}\nd_options: {cmd: four}")
    second = spec("a: {cmd: five}", "more.yml")

    def commands(*words):
        return [trial["command"] for trial in run(trainmark, "--dry-run", *words)]

    assert commands() == ["one", "three"]
    assert commands("--include-convergence") == ["one", "two", "three"]
    assert commands("--benchmark", "c", "b_conv") == ["three", "two"]
    assert commands("--spec", first, second) == ["five", "three"]
    assert "template" in trainmark("run", "--benchmark", "d_options", status=2).stderr


def test_compile_only_is_passed_on_and_needs_no_metric(trainmark, spec):
    spec("a:\n  THROUGHPUT\n  cmd: echo --vipu-partition p --vipu-server-host=h -v --wandb on")
    [trial] = run(trainmark, "--compile-only", "--allow-wandb")
    assert (trial["command"], trial["outcome"]) == ("echo -v --compile-only", "ok")


@pytest.mark.skipif(not shutil.which("mpirun"), reason="mpirun is not installed")
def test_mpirun_multiplies_the_throughput_by_its_processes(trainmark, spec):
    spec(
        r"""
        ranks:
          env: {OMPI_ALLOW_RUN_AS_ROOT: 1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: 1, RANKS: 2}
          cmd: >-
            mpirun --mca oob_tcp_if_include lo --mca btl self --oversubscribe --bind-to none
              --tag-output -np $RANKS echo rate 50 latency 3 -n 7
          data:
            throughput: {regexp: 'rate (\d+)'}
            latency: {regexp: 'latency (\d+)'}
        """
    )
    # Open MPI removes its folder in /tmp, even while another mpirun is starting in it.
    [trial] = run(trainmark, env={"TMPDIR": str(trainmark.folder)})
    assert (value(trial, "throughput"), value(trial, "latency")) == (100, 3)
    assert trial["metrics"]["throughput"]["n"] == 2


def test_the_smaller_timeout_applies(trainmark, spec):
    spec("slow: {cmd: sleep 600, timeout: 0.2}")
    assert outcomes(run(trainmark, "--timeout", "1h", status=1)) == {"slow": "timeout"}


def test_stop_on_error_skips_the_rest(trainmark, spec):
    spec("a: {cmd: 'false'}\nb: {cmd: 'true'}")
    assert outcomes(run(trainmark, status=1)) == {"a": "failed", "b": "ok"}
    assert outcomes(run(trainmark, "--stop-on-error", status=1)) == {"a": "failed", "b": "skipped"}


@pytest.mark.sanitized
def test_an_entry_sets_its_reductions_units_repeats_and_exclusions(trainmark, spec):
    spec(
        r"""
        steps:
          cmd: printf 'x %s\n' 900 1 2 3 4 {last}
          parameters: {last: [5, 6], other: "a, b"}
          exclude: [{last: 6}, {other: b}]
          repeat: 2
          warmup: 1
          data:
            middle: {regexp: 'x (\d+)', reduction_type: Median, unit: ms, better: lower}
            top: {regexp: 'x (\d+)', reduction_type: max, warmup: 0}
            high: {regexp: 'x (\d+)', reduction_type: p75}
          output: [[Middle step, middle], [Last, last]]
        """
    )
    [trial] = run(trainmark)
    assert trial["name"] == "steps_last_5_other_a"
    assert [value(trial, name) for name in ("middle", "top", "high")] == [3, 900, 4]
    middle = trial["metrics"]["middle"]
    assert (middle["unit"], middle["better"], len(trial["attempts"])) == ("ms", "lower", 2)
    assert "Middle step" in trainmark("report", "last").stdout


@pytest.mark.sanitized
def test_a_missed_bound_fails_its_run_and_skips_what_needs_it(trainmark, spec):
    spec(
        r"""
        phase2: {cmd: 'true', needs: phase1}
        phase1:
          cmd: echo loss 2.5
          data: {loss: {regexp: 'loss (\S+)', reduction_type: final}}
          expect: {loss: "< 2.5"}
        other: {cmd: 'true', needs: [base]}
        base:
          cmd: echo loss 2.5
          data: {loss: {regexp: 'loss (\S+)', expect: {min: 1, max: 2.5}}}
        """
    )
    assert list(outcomes(run(trainmark, status=1)).items()) == [
        ("phase1", "failed"),
        ("phase2", "skipped"),
        ("base", "ok"),
        ("other", "ok"),
    ]


def test_a_preset_needs_no_pattern_and_takes_bounds(trainmark, spec, tmp_path):
    lines = (f"iter {n}: loss {3 - n / 10:.4f}, time 250.00ms, mfu 1.00%\n" for n in range(11))
    (tmp_path / "log").write_text("".join(lines))
    spec(
        """
        good: {cmd: cat log, preset: auto, expect: {loss: {max: 2.1}}}
        bad: {cmd: cat log, preset: auto, expect: {loss: {max: 1.9}}}
        """
    )
    good, bad = run(trainmark, status=1)
    assert (value(good, "step_seconds"), value(good, "loss")) == (0.25, 2)
    assert next(iter(good["metrics"])) == "step_seconds"
    assert bad["outcome"] == "failed"


def test_a_column_that_names_nothing_earns_a_warning(trainmark, spec):
    spec("a:\n  THROUGHPUT\n  cmd: x\n  output: [[Speed, througput]]")
    assert "througput" in trainmark("run", "--dry-run").stderr


def test_a_notebook_is_unsupported_and_the_rest_runs(trainmark, spec):
    spec("a: {notebook: {file: a.ipynb}}\nb: {cmd: 'true'}")
    assert outcomes(run(trainmark)) == {"a": "unsupported", "b": "ok"}


@pytest.mark.sanitized
def test_nothing_is_set_up_unless_asked(trainmark, spec, tmp_path):
    spec(
        """
        a: &a
          cmd: test -e sub/made
          pre_run_commands: [mkdir sub, cd sub, echo once >> made]
        b: *a
        """
    )
    assert "--setup" in trainmark("run", status=1).stderr
    trainmark("run", "--setup", "--dry-run")
    assert not (tmp_path / "sub").exists()
    trainmark("run", "--setup")
    assert (tmp_path / "sub/made").read_text() == "once\n"
    assert "mkdir" in trainmark("run", "--setup", status=1).stderr


def test_setup_names_its_installs_and_refuses_a_wrong_list(trainmark, spec, tmp_path):
    spec("a: {cmd: x, requirements_path: r.txt, required_apt_packages_path: apt.txt}")
    (tmp_path / "apt.txt").write_text("# tools\r\nmake\r\n\r\ngcc  # too\r\n")
    assert "r.txt" in trainmark("run", "--setup", "--dry-run", status=2).stderr
    (tmp_path / "r.txt").touch()
    steps = trainmark("run", "--setup", "--dry-run").stderr
    assert "apt-get install -y make gcc\n" in steps
    assert f"-m pip install -r {tmp_path}/r.txt\n" in steps
    (tmp_path / "apt.txt").write_text("--purge\n")
    assert "--purge" in trainmark("run", "--setup", "--dry-run", status=2).stderr


@pytest.mark.sanitized
def test_the_log_dir_has_the_files_of_graphcores_runner(trainmark, spec, tmp_path):
    spec(
        r"""
        "=net":
          cmd: echo rate {rate} top 9
          parameters: {rate: [12.5, ../../<none>]}
          data:
            throughput: {regexp: 'rate (\S+)'}
            top: {regexp: 'top (\d)', reduction_type: value}
        """
    )
    trainmark("run", "--log-dir", "logs", "--additional-metrics", "--csv-metrics", "top", status=1)
    logs = tmp_path / "logs"
    good, bad = json.loads((logs / "benchmark_results.json").read_text())["=net"]
    assert list(good) == sorted(good)
    assert (good["params"], good["exitcode"], bad["exitcode"]) == ({"rate": "12.5"}, 0, 1)
    assert good["results"]["throughput"] == {"mean": 12.5}
    assert good["results"]["top"] == {"value": 9}
    assert bad["results"]["throughput"] == {"mean": None}
    assert good["start_time"] <= good["end_time"]
    assert (logs / "=net_rate_12.5/stdout").read_text() == "rate 12.5 top 9\n"
    assert bad["log_paths"]["out"] == str(logs / "=net_rate_.._.._<none>/stdout")

    text = (logs / "benchmark_results.csv").read_bytes().decode()
    assert text.startswith('"benchmark name","Variant name","throughput","latency",')
    first, second = csv.DictReader(text.split("\r\n"))
    assert (first["benchmark name"], first["throughput"], first["latency"]) == ("'=net", "12.5", "")
    assert (first["result"], second["result"], float(first["top"])) == ("True", "False", 9)

    cases = ElementTree.parse(logs / "benchmark_results.xml").findall("testsuite/testcase")
    assert [(case.get("name"), len(case.findall("failure"))) for case in cases] == [
        ("=net_rate_12.5", 0),
        ("=net_rate_../../<none>", 1),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(trainmark, tmp_path, encoding):
    text = "größe:\r\n  parameters:\r\n    n: 1 , 2\r\n  cmd: |\r\n    echo \\\r\n      {n}\r\n"
    (tmp_path / "benchmarks.yml").write_bytes(text.encode(encoding))
    trials = run(trainmark, "--dry-run")
    assert [(t["name"], t["command"]) for t in trials] == [
        ("größe_n_1", "echo 1"),
        ("größe_n_2", "echo 2"),
    ]


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("a:\ncmd: x\n", "3:1", "indentation"),
        ("a:\n\tcmd: x\n", "3:1", "indent with spaces"),
        ("a:\n  cmd: x\n  cmd: y\n", "4:3", "first on line 3"),
        ("a:\n  cmd: x\n  paramters: {}\n", "4:3", 'did you mean "parameters"?'),
        ("a:\n  parameters: {size: 1}\n  cmd: >-\n    x\n    -n {sise}\n", "6:8", '"size"'),
        ("a:\n  cmd: x {n}\n  parameters:\n    n: 1,024, 2,048\n", "5:8", "one number or two"),
        ("a:\n  cmd: x ${HOME}\n", "3:11", "${{HOME}}"),
        ("a:\n  cmd: x\n  data: {m: {regexp: 'a(b'}}\n", "4:", "error"),
        ("a:\n  cmd: x\n  data:\n    m: {regexp: a, reduction_type: avg}\n", "5:36", '"mean"'),
        ('a:\n  cmd: x\n  data:\n    m: {regexp: "(\\d)"}\n', "5:", "single quotes"),
        ("a:\n  cmd: x\n  derived: {m: {expr: 'open(1)'}}\n", "4:", "error"),
        ("a:\n  cmd: x\n  needs: fine_\n", "4:10", '"fine"'),
        ("a:\n  cmd: x\n  needs: a\n", "4:10", "circle"),
        ("a:\n  cmd: x\n  location: nowhere\n", "4:13", "no folder"),
        ("a:\n  cmd: x\n  notebook: y\n", "2:1", "only one"),
        ("a:\n  model: tiny-llama\n  method: lara\n", "4:11", '"lora"'),
        ("a:\n  cmd: !!python/object/apply:os.system [x]\n", "3:8", "tag"),
    ],
)
def test_a_fault_is_shown_in_its_place_before_anything_runs(
    trainmark, spec, tmp_path, text, place, message
):
    spec("fine: {cmd: touch ran}\n" + text)
    error = trainmark("run", status=2).stderr
    assert f"benchmarks.yml:{place}" in error
    assert message in error
    assert "^\n" in error
    assert not (tmp_path / "ran").exists()


@pytest.mark.torch
def test_the_example_study_runs_scripts_and_a_model(trainmark):
    trials = run(trainmark, ROOT / "examples/benchmarks.yml", "--steps", 3)
    assert [trial["outcome"] for trial in trials] == ["ok"] * 5
    long, full, lora = trials[2:]
    assert value(long, "tokens_per_second") == pytest.approx(128 * value(long, "throughput"))
    assert lora["name"] == "bare_steps tiny-llama lora seq=32 batch=16"
    assert value(lora, "trainable_parameter_count") < value(full, "trainable_parameter_count")


@pytest.mark.torch
def test_the_llama_study_has_ten_recipes_of_sixteen_trials(trainmark):
    trials = run(trainmark, ROOT / "examples/training-llamas.yml", "--dry-run")
    assert len(trials) == 160
    assert len({(t["parameters"]["method"], t["parameters"]["parallel"]) for t in trials}) == 10


@pytest.mark.torch
def test_a_global_batch_sets_the_accumulation_of_model_entries_that_train(trainmark, spec):
    spec("""
        trains: {model: tiny-llama, seq: 8, batch: [2, 3, 8], accumulate: 5}
        infers: {model: tiny-llama, seq: 8, batch: 2, mode: infer}
        """)
    trials = run(trainmark, "--global-batch", 16, "--dry-run")
    assert [(t["parameters"]["accumulate"], t["outcome"]) for t in trials] == [
        ("8", "planned"),
        ("1", "unsupported"),
        ("2", "planned"),
        ("1", "planned"),
    ]


@pytest.mark.parametrize("parameter", ["model: x", "device: cpu", "accumulate: 3", "parallel: tp2"])
def test_a_parameter_with_the_name_of_an_axis_changes_no_search(trainmark, spec, parameter):
    spec(
        "b=$1; echo good $((b <= 2048 ? b : 5)); echo rate $b",
        "train.sh",
    )
    spec(rf"""
        a:
          parameters: {{{parameter}, batch: auto}}
          cmd: sh train.sh {{batch}}
          data:
            goodput: {{regexp: 'good (\d+)'}}
            samples_per_second: {{regexp: 'rate (\d+)'}}
        """)
    trials = run(trainmark, "--max-batch", 4096)
    assert [t["parameters"]["batch"] for t in trials if t["best"]] == ["2048"]
