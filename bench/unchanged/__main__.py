"""Compares a build with an earlier one, byte for byte: exit status, output and files written."""

import argparse
import fcntl
import hashlib
import json
import re
import subprocess
import sys
import zlib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from shutil import rmtree

import cases_of_commands
import cases_of_models
import cases_of_results
import cases_of_usage
import stage
from case import Case
from differences import Change, changes_between, excerpt, unified
from transcript import Transcript, record

GROUPS = (
    cases_of_usage.GROUPS
    | cases_of_models.GROUPS
    | cases_of_commands.GROUPS
    | cases_of_results.GROUPS
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/unchanged", description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", help=f"groups ({', '.join(GROUPS)}), or patterns for 'group: case'")
    add("--ref", default="main", help="the commit to compare with, built once (default main)")
    add("--released", type=Path, help="a program to compare with, in place of --ref")
    add("--new", type=Path, default=stage.ROOT / "build/trainmark", help="default: %(default)s")
    add("--torch", action="store_true", help="also run the slow cases on real PyTorch")
    add("--jobs", type=int, default=2, help="cases side by side (default 2)")
    add("--lines", type=int, default=16, help="of each difference (default 16)")
    add("--list", action="store_true", help="name the cases, and run none")
    add(
        "--show", action="store_true", help="print all that the new build does, and compare nothing"
    )
    arguments = parser.parse_args()
    for binary in (arguments.released, arguments.new):
        if binary and not binary.is_file() and not arguments.list:
            parser.error(f"{binary} is not built")
    return arguments


def build_release(ref: str) -> Path:
    words = ["git", "rev-parse", "--short", "--verify", f"{ref}^{{commit}}"]
    commit = subprocess.check_output(words, cwd=stage.ROOT, text=True).strip()
    source = stage.CACHE / f"source-{commit}"
    if not (source / "build/trainmark").is_file():
        print(f"Building {commit} in {source}, once.", file=sys.stderr)
        source.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", commit], cwd=stage.ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        subprocess.run(["make"], cwd=source, stdout=sys.stderr, check=True)
    return source / "build/trainmark"


def choose_cases(only: list[str], torch: bool) -> dict[str, Case]:
    patterns = [f"^{word}: " if word in GROUPS else word for word in only] or [""]
    chosen: dict[str, Case] = {}
    for group, make in GROUPS.items():
        for case in make() if torch or group != "torch" else ():
            title = f"{group}: {case.name}"
            assert title not in chosen, f"two cases are named {title}"
            if any(re.search(pattern, title) for pattern in patterns):
                chosen[title] = case
    return chosen


def record_once(folder: Path, title: str, case: Case) -> Transcript:
    if title.startswith("torch: "):  # These depend on the installed libraries too.
        return record(case)
    file = folder / hashlib.sha256(repr(case).encode()).hexdigest()
    if not file.exists():
        draft = file.with_suffix(".draft")
        stage.write(draft, zlib.compress(json.dumps(record(case)).encode(), 1))
        draft.rename(file)
    return json.loads(zlib.decompress(file.read_bytes()))


def forget_all_but_recent(outputs: Path) -> None:
    for folder in sorted(outputs.glob("*"), key=lambda each: -each.stat().st_mtime)[4:]:
        rmtree(folder)


def show(cases: dict[str, Case]) -> None:
    for title, case in cases.items():
        print(f"=== {title}")
        for part, text in record(case).items():
            if text:
                print(f"--- {part}\n{text.rstrip()}")


def report(changes: dict[str, list[Change]], most_lines: int) -> bool:
    """Returns whether there are none."""
    alike: dict[frozenset[tuple[str, str]], list[tuple[str, list[Change]]]] = defaultdict(list)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for title, found in changes.items():
        counts[title.split(":")[0]]["differ" if found else "same"] += 1
        if found:
            alike[frozenset(change.essence() for change in found)].append((title, found))

    for members in sorted(alike.values(), key=len, reverse=True):
        print(f"=== {excerpt(members[0][0])}", *unified(members[0][1], most_lines), sep="\n")
        if others := [excerpt(title, 0, 80) for title, _ in members[1:]]:
            print(f"The same in {len(others)} more:", *others[:4], sep="\n    ")
        print()
    counts["all"] = sum(counts.values(), Counter())
    print(f"{'group':<12}{'same':>6}{'differ':>8}")
    for group, count in counts.items():
        print(f"{group:<12}{count['same']:>6}{count['differ']:>8}")
    return not alike


def main() -> int:
    arguments = parse_arguments()
    cases = choose_cases(arguments.only, arguments.torch)
    if not stage.SHARED.is_dir():
        print("Skipped: the cases that read ../shared, which is absent.", file=sys.stderr)
    if not cases:
        print("No case matches. --list names them.", file=sys.stderr)
        return 2
    if arguments.list:
        print(*cases, sep="\n")
        return 0

    stage.CACHE.mkdir(parents=True, exist_ok=True)
    with (stage.CACHE / "lock").open("w") as lock, ThreadPoolExecutor(arguments.jobs) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)  # There is one stage, so a second comparison waits.
        released = arguments.released or build_release(arguments.ref)
        outputs = stage.CACHE / "outputs" / stage.set_up(released)
        stage.install(arguments.new, stage.PROGRAM)
        if arguments.show:
            show(cases)
            return 0
        new = list(pool.map(record, cases.values()))
        stage.install(released, stage.PROGRAM)
        old = pool.map(partial(record_once, outputs), cases, cases.values())
        changes = dict(zip(cases, map(changes_between, old, new), strict=True))
        forget_all_but_recent(outputs.parent)
    return 0 if report(changes, arguments.lines) else 1


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main())
