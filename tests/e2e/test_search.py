"""`--batch auto` for a command, against a script whose throughput is a formula of its batch."""

import pytest

SCRIPT = """\
import sys
batch, wall = int(sys.argv[1]), int(sys.argv[2])
if batch > wall:
    sys.exit("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")
print("value", {formula})
"""


@pytest.fixture
def search(trainmark):
    def run(formula, *flags, wall=10**9, metric="rate", status=0):
        (trainmark.folder / "train.py").write_text(SCRIPT.format(formula=formula))
        command = f"python -S train.py {{batch}} {wall}"
        words = ("--base-cmd", command, "--metric", rf"{metric}=value (\S+)", "--batch", "auto")
        return trainmark.json("sweep", *words, *flags, status=status)

    return run


def sizes(document):
    return [int(trial["parameters"]["batch"]) for trial in document["trials"]]


def best(document):
    (trial,) = (trial for trial in document["trials"] if trial["best"])
    return trial


def best_batch(document):
    return int(best(document)["parameters"]["batch"])


def test_it_bisects_to_the_memory_wall_and_that_is_no_failure(search):
    document = search("batch * 10", wall=37)
    assert best_batch(document) == 37
    assert len(sizes(document)) <= 12
    assert document["trials"][sizes(document).index(38)]["outcome"] == "out-of-memory"
    assert document["findings"][0]["stop"] == "memory"


def test_the_best_batch_need_not_be_the_largest(search):
    assert best_batch(search("batch if batch <= 24 else 15", wall=200)) == 24


def test_it_stops_at_a_plateau_and_takes_the_smallest_tie(search):
    document = search("min(batch, 16)")
    assert best_batch(document) == 16
    assert max(sizes(document)) == 256  # It tries one size far beyond the plateau.
    assert document["findings"][0]["certain"] is True
    assert document["findings"][0]["stop"] == "plateau"


def test_it_stops_at_the_bound(search):
    document = search("batch", "--max-batch", 20, "--repeat", 3)
    assert best_batch(document) == max(sizes(document)) == 20
    assert len(best(document)["attempts"]) == 3
    assert len(document["trials"][0]["attempts"]) == 1
    assert document["findings"][0]["stop"] == "max-batch"


def test_a_step_time_is_ranked_as_throughput(search):
    assert best_batch(search("1 + batch / 100", wall=16, metric="step_time")) == 16


def test_each_variation_has_a_search_of_its_own(search):
    document = search("min(batch, int(sys.argv[3]))", "--variations", "4|16")
    assert [finding["batch"] for finding in document["findings"]] == [4, 16]
    assert best(document)["parameters"]["variation"] == "16"


def test_a_script_that_cannot_run_ends_the_search_at_once(search):
    document = search("no_such_name", status=1)
    assert [trial["outcome"] for trial in document["trials"]] == ["failed"]
