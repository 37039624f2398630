"""Records the output that the README and the pages under docs/ show, from real runs.

    .venv/bin/python scripts/shown_output.py [--keep-measurements] [SUBCOMMAND...]

A page shows output in a block like this. Write the command, and let this script write the rest:

    ```console show=1,4
    $ trainmark profile -- python examples/train.py
    ```

`show` chooses paragraphs of the output, and `1:2` stands for the first two statements of the
first. `...` marks what is left out. tests/e2e/test_docs.py checks each block in one of three ways:

- A prediction is made again, and must be the same.
- A measurement is never the same twice. So its result document is kept in tests/e2e/recorded/, and
  the block must be what `trainmark report` prints for that.
- `report` does not print a verdict on commits. That is measured again, on the repository of
  examples/make-history, and must be the same except for its numbers.
"""

import argparse
import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RECORDED = ROOT / "tests/e2e/recorded"
BLOCK = re.compile(
    r"^```console(?: show=(?P<show>\S+))?\n"
    r"\$ (?P<command>trainmark (?:.*\\\n)*.*)\n"
    r"(?P<output>(?:.*\n)*?)```",
    re.M,
)


@dataclass(frozen=True)
class Command:
    """The words after `trainmark`."""

    words: tuple[str, ...]

    @property
    def is_prediction(self) -> bool:
        return self.words[0] in ("fit", "plan")

    @property
    def is_about_commits(self) -> bool:
        return self.words[0] == "bisect" or "--refs" in self.words

    @property
    def is_measurement(self) -> bool:
        return not self.is_prediction and not self.is_about_commits

    @property
    def name(self) -> str:
        return f"{self.words[0]}-{hashlib.sha256(repr(self.words).encode()).hexdigest()[:6]}"

    @property
    def document(self) -> Path:
        return RECORDED / f"{self.name}.json"


@dataclass(frozen=True)
class Program:
    """trainmark, as the reader of a page has it: in an empty folder with the examples."""

    binary: Path
    folder: Path
    variables: Mapping[str, str]

    def run(self, command: Command, *flags: str) -> str:
        """Runs a page's command for real, and returns its standard output."""
        if command.is_about_commits:
            subprocess.run([ROOT / "examples/make-history", self.folder / "history"], check=True)
            # `compare` finds the regression of that history, and exits with 1.
            return self._call(command.words, "history", int(command.words[0] == "compare"))
        (self.folder / "examples").symlink_to(ROOT / "examples")
        return self._call((command.words[0], *flags, *command.words[1:]))

    def report(self, *words: str) -> str:
        return self._call(("report", *words))

    def _call(self, words: tuple[str, ...], subfolder: str = ".", status: int = 0) -> str:
        done = subprocess.run(
            [self.binary, *words],
            cwd=self.folder / subfolder,
            env={**self.variables, "COLUMNS": "80"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if done.returncode != status:
            raise RuntimeError(f"{shlex.join(words)}: exit {done.returncode}\n{done}")
        return done.stdout


def command_of(block: re.Match[str]) -> Command:
    return Command(tuple(shlex.split(block["command"].replace("\\\n", ""))[1:]))


def blocks_by_command() -> dict[Command, list[tuple[Path, re.Match[str]]]]:
    found: dict[Command, list[tuple[Path, re.Match[str]]]] = {}
    for page in PAGES:
        for block in BLOCK.finditer(page.read_text()):
            found.setdefault(command_of(block), []).append((page, block))
    return found


def excerpt(output: str, show: str | None) -> str:
    """The parts of the output that `show` chooses."""
    if show is None:
        return output
    counts = {int(part.split(":")[0]): part.partition(":")[2] for part in show.split(",")}
    text = ""
    for number, paragraph in enumerate(output.strip("\n").split("\n\n"), 1):
        # A statement is a line with the indented lines that follow it.
        statements = re.findall(r"^.+\n(?: .*\n)*", paragraph + "\n", re.M)
        kept = statements[: int(counts[number] or len(statements))] if number in counts else []
        if kept and text and not text.endswith("...\n"):
            text += "\n"
        text += "".join(kept)
        if kept != statements and not text.endswith("...\n"):
            text += "...\n"
    return text


def without_numbers(text: str) -> str:
    """Also without line breaks, which move with the numbers. The ids of commits stay."""
    return re.sub(r"[-+]?\b\d[\d,.]*\b", "#", " ".join(text.split()))


def keep_document(program: Program, command: Command) -> None:
    """Keeps the last run's result document, without this machine's name and paths."""
    text = program.report("last", "--format", "json").replace(str(program.folder), "/example")
    text = re.sub(r'"host": ".*"', '"host": "example"', text)
    text = re.sub(r'"python": "/.*"', '"python": "python"', text)
    RECORDED.mkdir(exist_ok=True)
    command.document.write_text(text)


def record(program: Program, command: Command, keeps_measurements: bool) -> str:
    """Returns the output to show."""
    if not command.is_measurement:
        return program.run(command)
    if keeps_measurements and command.document.exists():
        return program.report(str(command.document))
    output = program.run(command)
    keep_document(program, command)
    if program.report(str(command.document)) != output:
        raise RuntimeError(f"`report` prints something else than {shlex.join(command.words)} did")
    return output


def rewrite(page: Path, command: Command, output: str) -> None:
    def filled(block: re.Match[str]) -> str:
        if command_of(block) != command:
            return block[0]
        head = block.string[block.start() : block.start("output")]
        return f"{head}{excerpt(output, block['show'])}```"

    page.write_text(BLOCK.sub(filled, page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("subcommands", nargs="*", help="record only these, such as fit or profile")
    parser.add_argument(
        "--keep-measurements",
        action="store_true",
        help="print the kept result documents anew, as after a change of wording",
    )
    flags = parser.parse_args()
    binary = Path(os.environ.get("TRAINMARK_BINARY", ROOT / "build/trainmark")).resolve()
    # One thread leaves a core to the example's data loader, and to the rest of the machine.
    variables = dict(os.environ, TRAINMARK_PYTHON=sys.executable, OMP_NUM_THREADS="1")
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    variables.pop("TRAINMARK_STORE", None)

    shown = blocks_by_command()
    for command, blocks in shown.items():
        if flags.subcommands and command.words[0] not in flags.subcommands:
            continue
        print("trainmark", shlex.join(command.words), flush=True)
        with tempfile.TemporaryDirectory() as folder:
            program = Program(binary, Path(folder).resolve(), variables)
            output = record(program, command, flags.keep_measurements)
        for page in {page for page, _ in blocks}:
            rewrite(page, command, output)
    for stale in set(RECORDED.glob("*.json")) - {command.document for command in shown}:
        stale.unlink()


if __name__ == "__main__":
    main()
