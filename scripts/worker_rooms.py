"""Checks that the worker's imports point one way, between its rooms and within each.

An import counts wherever it stands: at the top, in a function or under TYPE_CHECKING. So does a
string that is the relative name of one of the worker's modules, as `importlib` takes them.
"""

import ast
import graphlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A room of the worker imports only from itself and from rows above its own.
ROOMS = [
    ["protocol"],
    ["machine"],
    ["models"],
    ["training"],
    ["parallel", "runtimes"],
    ["trace", "calibration"],
    ["process"],
    ["main"],
]
WORKER = Path("python/trainmark/worker")
PACKAGE = "trainmark.worker"
ABSOLUTE = re.compile(r"trainmark(_worker)?(\.|$)")
RELATIVE = re.compile(r"\.+\w[\w.]*")


def imports_point_one_way(files: list[Path]) -> bool:
    """Takes paths from the project's root, and prints each fault.

    A circle runs through several files, so the whole worker is read if any of them belongs to it.
    """
    if not any(file.resolve().is_relative_to(WORKER.resolve()) for file in files):
        return True
    modules = {module_name(file): file for file in sorted(WORKER.rglob("*.py"))}
    imports = {name: imports_of(file, modules) for name, file in modules.items()}
    faults = [*absolute_imports(modules), *wrong_ways(modules, imports), *circles(imports)]
    for fault in faults:
        print(fault)
    return not faults


def module_name(file: Path) -> str:
    parts = file.relative_to(WORKER).with_suffix("").parts
    return ".".join((PACKAGE, *parts)).removesuffix(".__init__")


def room_of(module: str) -> str:
    """Empty for the package itself."""
    return module.removeprefix(PACKAGE).removeprefix(".").split(".")[0]


def imports_of(file: Path, modules: dict[str, Path]) -> set[str]:
    """The worker's own modules that the file imports."""
    package = module_name(file.with_name("__init__.py"))
    found = set()
    for node in ast.walk(ast.parse(file.read_text())):
        match node:
            case ast.ImportFrom(level=level) if level:
                source = importlib.util.resolve_name("." * level + (node.module or ""), package)
                members = (f"{source}.{alias.name}" for alias in node.names)
                found |= {member if member in modules else source for member in members}
            case ast.Constant(value=str(text)) if RELATIVE.fullmatch(text):
                found.add(importlib.util.resolve_name(text, package))
    return found & set(modules)


def absolute_imports(modules: dict[str, Path]) -> Iterator[str]:
    """They would escape the other checks, and fail where the worker is unpacked."""
    for file in modules.values():
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case ast.Import(names=aliases):
                    names = [alias.name for alias in aliases]
                case ast.ImportFrom(level=0, module=str(source)):
                    names = [source]
                case _:
                    continue
            if any(map(ABSOLUTE.match, names)):
                yield f"{file}:{node.lineno}: the worker imports itself by relative names only"


def wrong_ways(modules: dict[str, Path], imports: dict[str, set[str]]) -> Iterator[str]:
    row = {"": -1} | {room: number for number, rooms in enumerate(ROOMS) for room in rooms}
    for module, file in modules.items():
        room = room_of(module)
        if room not in row:
            yield f"{file}: {room} has no row in ROOMS of scripts/worker_rooms.py"
            continue
        for imported in sorted(imports[module]):
            if (other := room_of(imported)) != room and row.get(other, -1) >= row[room]:
                yield f"{file}: {room or 'the package'} may not import {imported}"


def circles(imports: dict[str, set[str]]) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        names = (name.removeprefix(PACKAGE + ".") for name in reversed(error.args[1]))
        yield f"{WORKER}: a circle of imports: {' -> '.join(names)}"


if __name__ == "__main__":
    sys.exit(0 if imports_point_one_way([WORKER]) else 1)
