"""A figure that is in doubt comes with its caveat."""

import os
import subprocess
import sys

from driver import SPEED, warning_of


def test_a_winner_of_one_attempt_each_says_so(trainmark):
    words = ("sweep", "--base-cmd", "echo speed", "--variations", "100|101", "--format", "md")
    words += SPEED
    assert "one attempt each" in trainmark(*words).stdout
    assert "one attempt" not in trainmark(*words, "--repeat", 2).stdout


def test_a_lopsided_interval_is_a_range_above_zero(trainmark):
    command = "sh -c 'mkdir once 2>/dev/null && echo speed 100 || echo speed 200'"
    words = ("--base-cmd", command, *SPEED, "--repeat", 2)
    assert "0 to 790" in trainmark("sweep", *words).stdout
    assert "0 to 785.31" in trainmark("report", 1, "--verbose").stdout  # 150 + 12.706 * 50


def test_a_command_that_computes_beside_a_busy_neighbour_says_so(trainmark):
    def on_one_core():
        """So that one neighbour fills all the cores that count, however many the machine has."""
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    spin = "import time\nend = time.time() + {}\nwhile time.time() < end: pass"
    (trainmark.folder / "spin.py").write_text(spin.format(1.5))
    words = ("sweep", "--base-cmd", "python -S spin.py", "--isolation", "error")
    busy = [sys.executable, "-S", "-c", spin.format(60)]
    with subprocess.Popen(busy, preexec_fn=on_one_core) as neighbour:
        try:
            (trial,) = trainmark.json(*words, preexec_fn=on_one_core)["trials"]
        finally:
            neighbour.kill()
    assert warning_of(trial, "cpu-busy")
