"""`compare` and `history`, on stored runs and on documents that have only the documented fields."""

import csv
import io
import json
import re
import statistics
import xml.etree.ElementTree as ET

import pytest
from driver import SPEED

HOSTILE = "=1+1|<script>alert(1)</script>"


def trial(name, rates, memory=1e9, outcome="ok", best=True, **parameters):
    def metric(value, unit, better):
        figures = {"value": value, "low": None, "high": None, "n": len(rates), "over": "attempts"}
        return figures | {"unit": unit, "scope": "global", "better": better}

    metrics = {
        "tokens_per_second": metric(
            statistics.mean(rates) if rates else None, "tokens/s", "higher"
        ),
        "peak_memory_bytes": metric(memory if rates else None, "bytes", "lower"),
    }
    attempts = [{"tokens_per_second": rate, "peak_memory_bytes": memory} for rate in rates]
    return {
        "name": name,
        "parameters": {"model": name} | parameters,
        "command": None,
        "outcome": outcome,
        "cause": None if outcome == "ok" else "it went wrong",
        "best": best,
        "diff_percent": None,
        "metrics": metrics,
        "attempts": [{"outcome": "ok", "seconds": 1, "metrics": values} for values in attempts],
        "warnings": [],
    }


@pytest.fixture
def documents(tmp_path):
    def write(base, new, environments=({}, {})):
        for name, trials, environment in zip(
            ("base", "new"), (base, new), environments, strict=True
        ):
            run = {"id": "1", "name": None, "argv": ["model", "m"], "environment": environment}
            document = {"schema": 1, "run": run, "trials": trials}
            (tmp_path / f"{name}.json").write_text(json.dumps(document))
        return "compare", "base.json", "new.json"

    return write


def verdicts(document):
    return {(c["name"], c["metric"]): c["verdict"] for c in document["comparisons"]}


@pytest.mark.parametrize(
    ("rates", "is_clear"), [([99, 100, 101], True), ([60, 100, 140], False), ([100], False)]
)
def test_no_regression_is_said_only_where_the_attempts_rule_one_out(
    trainmark, documents, rates, is_clear
):
    answer = trainmark(*documents([trial("a", [99, 100, 101])], [trial("a", rates)])).stdout
    assert answer.startswith("No regression: 2 unchanged.") == is_clear
    assert ("attempts of a are too few or too noisy" in " ".join(answer.split())) != is_clear


@pytest.mark.sanitized
def test_a_slowdown_and_more_memory_fail_the_gate(trainmark, documents):
    compare = documents(
        [trial("slow", [99, 100, 101]), trial("fat", [99, 100, 101])],
        [trial("fat", [99, 100, 101], memory=2e9, compile="off"), trial("slow", [79, 80, 81])],
    )
    document = trainmark.json(*compare, status=1)
    assert verdicts(document) == {
        ("fat", "tokens_per_second"): "unchanged",
        ("fat", "peak_memory_bytes"): "regressed",
        ("slow", "tokens_per_second"): "regressed",
        ("slow", "peak_memory_bytes"): "unchanged",
    }
    slow = document["comparisons"][2]
    assert (slow["base"], slow["new"], slow["change_percent"]) == (100, 80, -20)
    trainmark(*compare, "--threshold", "25%", "--metric", "tokens_per_second")


def test_too_few_repeats_are_inconclusive_and_only_strict_fails(trainmark, documents):
    compare = documents([trial("a", [100])], [trial("a", [80])])
    out = trainmark(*compare).stdout
    assert "inconclusive" in out
    assert re.search(r"--repeat [2-5]\b", out)
    trainmark(*compare, "--strict", status=1)


def test_the_winners_of_two_searches_are_compared(trainmark, documents):
    compare = documents(
        [trial("m", [50], best=False, batch="1"), trial("m", [99, 100, 101], batch="16")],
        [trial("m", [50], best=False, batch="1"), trial("m", [79, 80, 81], batch="8")],
    )
    found = verdicts(trainmark.json(*compare, status=1))
    assert found["m (was batch=16)", "tokens_per_second"] == "regressed"


def test_the_sizes_that_a_search_passed_over_leave_no_doubt(trainmark):
    for _ in range(2):
        words = ("--base-cmd", "echo speed {batch}", "--batch=auto", "--max-batch=64", "--repeat=3")
        trainmark("sweep", *words, *SPEED)
    assert trainmark("compare", 1, 2).stdout.startswith("No regression:")


def test_it_says_what_differs_and_warns_of_other_hardware(trainmark, documents):
    same = [trial("a", [100])]
    environments = ({"torch": "2.4.0", "gpu": "A100"}, {"torch": "2.5.1", "gpu": "H100"})
    done = trainmark(*documents(same, same, environments))
    assert any(line.split() == ["torch", "2.4.0", "2.5.1"] for line in done.stdout.splitlines())
    assert "hardware differs" in done.stderr


@pytest.mark.sanitized
def test_a_broken_trial_fails_in_every_format_and_its_name_stays_text(trainmark, documents):
    compare = documents([trial(HOSTILE, [100])], [trial(HOSTILE, [], outcome="out-of-memory")])

    def rendered(form):
        return trainmark(*compare, "--format", form, status=1).stdout

    case = ET.fromstring(rendered("junit")).find(".//testcase")
    assert case.get("name").startswith(HOSTILE)
    assert case.find("failure").get("type") == "broke"
    (row,) = csv.DictReader(io.StringIO(rendered("csv")))
    assert (row["name"], row["verdict"]) == ("'" + HOSTILE, "broke")
    for form in ("md", "html"):
        assert "<script>alert" not in rendered(form)
        assert "it went wrong" in rendered(form)


def test_wrong_usage_is_refused(trainmark, documents):
    compare = documents([trial("a", [100])], [trial("a", [100])])
    assert (
        "tokens_per_second" in trainmark(*compare, "--metric", "token_per_second", status=2).stderr
    )
    trainmark(*compare, "--threshold", "much", status=2)
    trainmark("compare", "base.json", "absent.json", status=2)


def measure(trainmark, latency, **options):
    (trainmark.folder / "log.txt").write_text(f"latency {latency}\n")
    command = ("--base-cmd", "cat log.txt", "--metric", r"latency=latency (\S+)")
    trainmark("sweep", *command, "--repeat", 3, **options)


def test_stored_runs_compare_in_the_direction_of_their_metric(trainmark):
    measure(trainmark, 10)
    measure(trainmark, 12)
    assert "regressed" in verdicts(trainmark.json("compare", 1, "last", status=1)).values()
    assert "improved" in verdicts(trainmark.json("compare", 2, 1)).values()


def test_entries_without_parameters_are_matched_by_name(trainmark):
    entry = "{}:\n  cmd: echo rate {}\n  data:\n    rate:\n      regexp: 'rate (\\d+)'\n"
    for entries in ((("a", 10), ("b", 50)), (("c", 1), ("b", 50))):
        (trainmark.folder / "b.yml").write_text("".join(entry.format(*e) for e in entries))
        trainmark("run", "b.yml")
    found = verdicts(trainmark.json("compare", 1, 2))
    assert [found[name, "rate"] for name in "abc"] == ["removed", "unchanged", "added"]
    assert len(trainmark.json("history")["history"]) == 3


@pytest.mark.sanitized
def test_history_marks_the_run_where_a_trial_changed_and_what_else_did(trainmark):
    for latency in (10, 10.1, 9.9):
        measure(trainmark, latency, env={"OMP_NUM_THREADS": "2"})
    for latency in (13, 13.1):
        measure(trainmark, latency, env={"OMP_NUM_THREADS": "1"})
    (timeline,) = trainmark.json("history")["history"]
    assert [point["value"] for point in timeline["points"]] == [10, 10.1, 9.9, 13, 13.1]
    assert [point["run"] for point in timeline["points"] if point["changed"]] == ["4"]
    out = trainmark("history").stdout
    assert "regressed in run 4" in out
    assert "OMP_NUM_THREADS: 2 → 1" in out
    assert "<svg" in trainmark("history", "--format", "html").stdout
    assert len(trainmark.json("history", "--last", 2)["history"][0]["points"]) == 2
    trainmark("history", "no-such-trial", status=2)
    assert "latency" in trainmark("history", "--metric", "latancy", status=2).stderr


def test_history_of_an_empty_store_is_empty(trainmark):
    assert trainmark.json("history")["history"] == []


def test_the_gate_is_not_passed_by_crashing_or_by_measuring_less(trainmark):
    def sweep(name, script, variation="a"):
        (trainmark.folder / "job.sh").write_text(script)
        flags = (*SPEED, "--repeat", 3, "--variations", variation)
        trainmark("sweep", "--base-cmd", "sh job.sh", *flags, "--name", name, status=None)

    sweep("base", "echo speed 5")
    sweep("flaky", "mkdir once && echo speed 5")
    sweep("renamed", "echo speed 5", variation="b")
    assert "2 of 3 new attempts failed" in trainmark("compare", "base", "flaky", status=1).stdout
    renamed = trainmark("compare", "base", "renamed", "--strict", status=1)
    assert "no trial in common" in renamed.stdout + renamed.stderr


@pytest.mark.parametrize("stored_as", ["lower", "higher"])
def test_a_step_in_milliseconds_that_doubles_has_regressed(trainmark, tmp_path, stored_as):
    words = ("sweep", "--base-cmd", "echo step $MS", "--repeat=3", r"--metric=step_ms=step (.*)")
    base = trainmark.json(*words, env={"MS": "100"})
    base["trials"][0]["metrics"]["step_ms"]["better"] = stored_as  # Format 1 may hold "higher".
    (tmp_path / "base.json").write_text(json.dumps(base))
    trainmark(*words, env={"MS": "200"})
    found = trainmark.json("compare", "base.json", 2, "--metric", "step_ms", status=1)
    assert [(each["verdict"], each["better"]) for each in found["comparisons"]] == [
        ("regressed", "lower")
    ]


def test_the_direction_that_a_baseline_declares_beats_a_guess(trainmark):
    words = ("sweep", "--base-cmd", "echo ppl $PPL", "--repeat=3", r"--metric=ppl=ppl (.*)")
    trainmark(*words, "--better", "ppl=lower", env={"PPL": "1"})
    trainmark(*words, env={"PPL": "2"})
    (found,) = trainmark.json("compare", 1, 2, "--metric", "ppl", status=1)["comparisons"]
    assert (found["verdict"], found["better"]) == ("regressed", "lower")


def test_compare_carries_warnings_and_a_busy_machine_proves_no_change(trainmark, documents):
    busy = {"warnings": ["other processes took 50% of the CPU"]}

    def compare(base, new, status):
        found = trainmark.json(*documents([base], [new]), status=status)
        return [each["verdict"] for each in found["comparisons"]], found["warnings"]

    fast, slow = trial("a", [99, 100, 101]), trial("a", [39, 40, 41], memory=2e9)
    assert compare(fast, slow | busy, 1) == (
        ["inconclusive", "regressed"],
        ["new, a: other processes took 50% of the CPU"],
    )
    assert compare(fast | busy, slow, 1)[0] == ["regressed", "regressed"]
    assert compare(slow | busy, fast, 0)[0] == ["inconclusive", "improved"]


def test_a_strict_gate_that_compared_no_number_fails(trainmark):
    trainmark("sweep", "--base-cmd", "true", *SPEED, status=1)
    assert "no number was compared" in trainmark("compare", 1, 1).stdout
    assert "<failure" in trainmark("compare", 1, 1, "--strict", "--format=junit", status=1).stdout
