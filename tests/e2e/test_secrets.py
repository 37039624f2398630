"""No secret is shown, copied or stored as a cause."""

import pytest
from driver import SPEED

SECRET = "Not'A real-Passw0rd"


@pytest.mark.sanitized
@pytest.mark.parametrize("lead", [0, 985])
def test_a_variables_secret_reaches_no_output_however_its_line_is_cut(trainmark, lead):
    (trainmark.folder / "job.sh").write_text(f'echo "Error: {"x" * lead} $1" >&2; exit 1')
    words = ("sweep", "--base-cmd", 'sh job.sh "$DB_PASSWORD"', "--verbose", "--output-dir", "out")
    done = trainmark(*words, env={"DB_PASSWORD": SECRET}, status=1)
    files = [*trainmark.folder.glob("out/*"), *trainmark.folder.glob(".trainmark/**/*.json")]
    later = trainmark("report", "last", "--format", "json").stdout
    assert "[redacted]" in done.stderr and len(files) > 3
    for text in (done.stdout, done.stderr, later, *(file.read_text() for file in files)):
        assert SECRET[:5] not in text


def test_progress_and_errors_hide_a_flags_secret(trainmark):
    done = trainmark("sweep", "--base-cmd", "true", "--variations", "--hub_token abc|--fp16")
    assert "--hub_token [redacted]: " in done.stderr
    wrong = trainmark("sweep", "--base-cmd", "train 'a --password sesame", status=2)
    assert "never closed" in wrong.stderr and "sesame" not in wrong.stderr
    (trainmark.folder / "b.yml").write_text("b:\n  cmd: train --password sesame {absent}\n")
    assert "sesame" not in trainmark("run", "b.yml", status=2).stderr


def test_trials_that_differ_only_in_a_secret_stay_apart(trainmark):
    (trainmark.folder / "job.sh").write_text("[ $2 = one ] && echo speed 9 || echo speed 3")
    words = ("sweep", "--base-cmd", "sh job.sh", *SPEED, "--repeat", 2)
    trainmark(*words, "--variations", "--token one|--token two", "--output", "base.json")
    names = [
        t["name"]
        for t in trainmark.json(*words, "--variations", "--token two|--token one")["trials"]
    ]
    assert len(set(names)) == 2 and all(name.startswith("--token [redacted]#") for name in names)
    compared = trainmark.json("compare", "base.json", "last")["comparisons"]
    assert {(each["base"], each["new"]) for each in compared if each["metric"] == "speed"} == {
        (9, 9),
        (3, 3),
    }
