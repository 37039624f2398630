"""How close `trainmark fit` comes to the fullest of real gloo ranks, in hsdp, pp, cp and ep.

docs/layouts.md sums them up. Memory is not timing, so a busy machine gives the same.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from fit_accuracy import BATCH, LAYOUT_TARGET, Axes, errors_on_ranks, flags_of
from running import print_headings, print_row

# Short, so that weights and their buffers weigh about as much as activations.
SEQ = 64
CASES: list[tuple[str, Axes]] = [
    ("Llama", {"devices": 4, "parallel": "hsdp2", "accumulate": 2}),
    ("Llama", {"devices": 2, "parallel": "pp2"}),
    ("Llama", {"devices": 4, "parallel": "pp4", "accumulate": 8}),
    ("GPT-2", {"devices": 2, "parallel": "pp2", "accumulate": 4}),
    ("Llama", {"devices": 4, "parallel": "fsdp+pp2", "accumulate": 4}),
    ("Llama", {"devices": 4, "parallel": "pp2+tp2", "accumulate": 4}),
    ("Llama", {"devices": 2, "parallel": "cp2"}),
    ("Llama", {"devices": 4, "parallel": "fsdp+cp2"}),
    ("Mixtral", {"devices": 2, "parallel": "ep2"}),
    ("Mixtral", {"devices": 4, "parallel": "fsdp+ep2"}),
    ("Mixtral", {"devices": 4, "parallel": "ep4"}),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", help="only the rows of these")
    options = parser.parse_args()
    cases = [
        case for case in CASES if case[1]["parallel"] in options.layouts or not options.layouts
    ]
    if not cases:
        parser.error("no row has one of these layouts")
    print_headings("model", "layout", "full", "LoRA")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for model, axes in cases:
            errors = errors_on_ranks(Path(folder), model, axes | {"batch": BATCH, "seq": SEQ})
            print_row(model, f"`{' '.join(flags_of(axes))}`", *(f"{each:+.2%}" for each in errors))
            worst = max(worst, *map(abs, errors))
    print(f"\nLargest error: {worst:.2%} (target {LAYOUT_TARGET:.0%})")
    return int(worst > LAYOUT_TARGET)


if __name__ == "__main__":
    sys.exit(main())
