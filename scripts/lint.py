"""Runs clang-format, clang-tidy (cached by content), ruff, mypy and the project's own rules."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import worker_rooms

# A folder of src/ includes only from itself and from rows above its own.
ROOMS = [
    ["base", "emulator", "guard"],
    ["core", "stats", "os"],
    ["training"],
    ["plan", "extract", "probe", "store", "analysis"],
    ["predict", "frontend", "report"],
    ["workload", "interop"],
    ["agent"],
    ["launch"],
    ["engine"],
    ["cli"],
]
DATABASE = Path("build/lint")
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
TYPE = re.compile(r"^(?:struct|class|enum class) (\w+) [:{]", re.MULTILINE)


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def project_files() -> list[Path]:
    listing = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], text=True)
    return [Path(name) for name in listing.splitlines() if Path(name).is_file()]


def includes_point_one_way(files: list[Path]) -> bool:
    row = {room: number for number, rooms in enumerate(ROOMS) for room in rooms}
    faults = [
        f"{file}: src/{file.parts[1]} may not include {header}"
        for file in files
        if file.parts[0] == "src"
        for header in INCLUDE.findall(file.read_text())
        if (room := header.split("/")[0]) != file.parts[1] and row[room] >= row[file.parts[1]]
    ]
    for fault in faults:
        print(fault)
    return not faults


def types_are_defined_once(files: list[Path]) -> bool:
    """Two types of one name link without a word, and then share their destructors."""
    names = Counter(
        name for file in files if file.suffix == ".h" for name in TYPE.findall(file.read_text())
    )
    twice = [name for name, count in names.items() if count > 1]
    for name in twice:
        print(f"two headers define {name}")
    return not twice


def nested_braces_name_their_type(files: list[Path]) -> bool:
    """A bug of g++ 12 destroys `a` of `{.a = {.x = 1}, .b = f()}` twice if `f` throws.

    Written as `.a = A{.x = 1}`, it is destroyed once.
    """
    faults = [
        f"{file}:{number}: name the type of these inner braces"
        for file in files
        if file.parts[0] == "src"
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if re.search(r"(?<!\w)\.\w+ = \{\.", line)
    ]
    for fault in faults:
        print(fault)
    return not faults


def with_own_headers(file: Path, seen: set[Path]) -> set[Path]:
    """Adds to `seen` the file and all of the project that it includes, however indirectly."""
    seen.add(file)
    for name in INCLUDE.findall(file.read_text()):
        for header in (Path("src") / name, Path("tests") / name, file.parent / name):
            if header.is_file() and header not in seen:
                with_own_headers(header, seen)
    return seen


def own_files_in(unit: Path) -> list[Path]:
    """The project's files that a unit is made of, without the unit if CMake wrote it."""
    found = {file.resolve().relative_to(Path.cwd()) for file in with_own_headers(unit, set())}
    return sorted(file for file in found if DATABASE not in file.parents)


def tidy(files: list[Path]) -> bool:
    """Checks the units that hold these files, as the build compiles them: a folder at a time.

    A unit is checked again only when one of its files, its flags or the checks change.
    """
    subprocess.run(["ninja", "-C", DATABASE, "build.ninja"], check=True, capture_output=True)
    commands = {
        Path(entry["file"]): entry["command"].replace(str(Path.cwd()), "")
        for entry in json.loads((DATABASE / "compile_commands.json").read_text())
    }
    units = {unit: own_files_in(unit) for unit in commands if unit.is_file()}
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "trainmark" / "tidy"
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"]).split(b"Host")[0]
    tool = version + Path(".clang-tidy").read_bytes()

    def check(file: Path) -> bool:
        digest = hashlib.sha256(tool + commands[file].encode())
        for part in units[file]:
            digest.update(part.read_bytes())
        stamp = cache / digest.hexdigest()
        if stamp.exists():
            return True
        command = ["clang-tidy", "--quiet", "-p", str(DATABASE), str(file)]
        done = subprocess.run(command, check=False, capture_output=True, text=True)
        if done.returncode == 0:
            stamp.touch()
        else:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check, [unit for unit in units if {*units[unit]} & {*files}])))


def main(arguments: list[str]) -> int:
    rewrite = "--format" in arguments
    files = [Path(name) for name in arguments if name != "--format"] or project_files()
    cpp = [file for file in files if file.suffix in (".h", ".cpp")]
    python = [file for file in files if file.suffix == ".py"]
    ruff = (sys.executable, "-m", "ruff")
    results = []
    if cpp and rewrite:
        results += [passes("clang-format", "-i", *cpp)]
    elif cpp:
        results += [passes("clang-format", "--dry-run", "--Werror", *cpp)]
        results += [includes_point_one_way(cpp), types_are_defined_once(cpp)]
        results += [nested_braces_name_their_type(cpp), tidy(cpp)]
    if python and rewrite:
        results += [passes(*ruff, "check", "-q", "--fix-only", *python)]
        results += [passes(*ruff, "format", "-q", *python)]
    elif python:
        results += [passes(*ruff, "check", *python), passes(*ruff, "format", "--check", *python)]
        results += [worker_rooms.imports_point_one_way(python)]
        results += [passes(sys.executable, "-m", "mypy")]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
