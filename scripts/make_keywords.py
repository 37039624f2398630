"""Writes python/trainmark/keywords.py from the output of `trainmark reference --format json`."""

import json
import sys
from itertools import takewhile
from typing import Any

Flag = dict[str, Any]

# Each function's command, and the flags that it has no keyword for.
FUNCTIONS = {
    "Model": ("model", []),
    "Fit": ("fit", []),
    "Plan": ("plan", ["export"]),
    "Profile": ("profile", ["cmd"]),
    "Sweep": ("sweep", ["base-cmd", "variations"]),
    "Run": ("run", []),
    "Scan": ("scan", []),
    "Import": ("import", []),
    "Compare": ("compare", ["store"]),
    "Refs": ("compare", ["refs", "cmd", "dry-run", "detach"]),
    "Bisect": ("bisect", ["good", "bad", "cmd", "dry-run", "detach"]),
    "Calibrate": ("calibrate", ["dry-run", "detach"]),
    "History": ("history", []),
    "Resume": ("resume", []),
    "Rerun": ("rerun", []),
}
HEAD = '''"""The keywords of each function. `make docs` writes this from the program's tables."""

# fmt: off
# ruff: noqa: E501
from typing import Literal, TypedDict

from .flags import Function, Many, Option, Scalar
'''


def annotation(flag: Flag) -> str:
    if "types" not in flag:
        return "bool" if flag["is_switch"] else "Option" if flag["takes_several"] else "Scalar"
    kinds = list(flag["types"])
    if flag["choices"]:
        kinds.append(f"Literal[{', '.join(map(json.dumps, flag['choices']))}]")
    return f"Many[{' | '.join(kinds)}]"


def keywords_of(function: str, flags: list[Flag]) -> str:
    left_out = [*FUNCTIONS[function][1], "format", "output"]
    types = {each["name"]: annotation(each) for each in flags if each["name"] not in left_out}
    if "loss" in types:  # It takes a live module too.
        types |= {"loss": types["loss"] + " | Function", "make-batch": "Function"}
        types |= {"predict": "Function"}
    lines = [f"class {function}Keywords(TypedDict, total=False):"]
    for name, kind in types.items():
        lines.append(f"    {name.replace('-', '_')}: {kind}{'' if kind == 'Option' else ' | None'}")
    return "\n".join(lines)


def main() -> None:
    commands = json.load(sys.stdin)["commands"]
    axes = {each["name"]: each["types"] for each in commands["model"] if "types" in each}
    numbers = [name for name, types in axes.items() if {"int", "float"} & set(types)]
    tables = f"AXES = {json.dumps(list(axes))}\nNUMERIC_AXES = {json.dumps(numbers)}"
    flags = {name: commands[command] for name, (command, _) in FUNCTIONS.items()}
    # Those from `--refs` on are for commits.
    flags["Compare"] = list(takewhile(lambda flag: flag["name"] != "refs", flags["Compare"]))
    classes = [keywords_of(*each) for each in flags.items()]
    print(HEAD + "\n" + "\n\n\n".join([tables, *classes]))


if __name__ == "__main__":
    main()
