"""What `profile` costs a script, and how soon it answers, beside TraceML."""

import argparse
import contextlib
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from planted_scripts import CACHE, FRAMEWORKS, PLAIN, SCRIPTS
from running import BINARY, ROOT, Words, mean_and_noise, timed, verdict

STEP = 0.05  # Seconds. The cost is held against a step of this length.
PEER = CACHE / "traceml"
PEER_PACKAGES = ("traceml-ai==0.5.0", "msgspec==0.23.0", "nvidia-ml-py==13.620.70")
WITH_PEER = PLAIN | {"PYTHONPATH": str(PEER)}
RUN_PEER: Words = [sys.executable, PEER / "bin/traceml", "run", "--mode=summary"]

Turn = Callable[[int], tuple[float, float]]  # From steps to their mean time, and the memory after.


def install_peer() -> None:
    if not PEER.is_dir():
        uv: Words = [CACHE / "venv/bin/uv", "pip", "install", "--system-certs", "--no-deps"]
        timed([*uv, "--python", sys.executable, "--target", PEER, *PEER_PACKAGES])


@contextlib.contextmanager
def trainer(way: str, layers: int) -> Iterator[Turn]:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/turns")
        server.listen()
        server.settimeout(120)
        script, flags = ROOT / "bench/turn_taker.py", [f"{folder}/turns", str(layers)]
        words: dict[str, Words] = {
            "alone": [sys.executable, script, *flags],
            "trainmark": [
                BINARY,
                "profile",
                "--steps=1000000",
                "--",
                sys.executable,
                script,
                *flags,
            ],
            "TraceML": [*RUN_PEER, script, "--args", *flags, "peer"],
        }
        with (
            subprocess.Popen(
                list(map(str, words[way])),
                cwd=folder,
                env=WITH_PEER if way == "TraceML" else PLAIN,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ),
            server.accept()[0] as connection,
            connection.makefile("rw") as turns,
        ):
            turns.readline()

            def take_turn(steps: int) -> tuple[float, float]:
                print(steps, file=turns, flush=True)
                seconds, memory = map(float, turns.readline().split())
                return seconds, memory

            yield take_turn


def extra_seconds(layers: int, turns: int) -> dict[str, float]:
    """The step alone, and what each tool adds: medians over the turns of one set of processes."""
    with contextlib.ExitStack() as stack:
        ways = {
            way: stack.enter_context(trainer(way, layers))
            for way in ("alone", "trainmark", "TraceML")
        }
        order = list(ways)
        rounds = []
        for _ in range(turns):
            rounds.append({way: ways[way](5)[0] for way in order})
            order = [*order[1:], order[0]]
    extra = {
        way: statistics.median(each[way] - each["alone"] for each in rounds[3:]) for way in ways
    }
    return extra | {"alone": statistics.median(each["alone"] for each in rounds)}


def overhead(sets: int) -> None:
    for layers, turns in ((2, 100), (32, 20)):
        found = [extra_seconds(layers, turns) for _ in range(sets)]
        print(
            f"{layers} layers, a step of {1000 * statistics.mean(x['alone'] for x in found):.1f} ms"
        )
        for way in ("trainmark", "TraceML"):
            shares = [each[way] / STEP for each in found]
            share, error = mean_and_noise(shares)
            print(
                f"  {way} adds {share:.2%} ± {error:.2%} of 50 ms: {verdict(share < 0.01)}",
                flush=True,
            )


def memory() -> None:
    for way in ("alone", "trainmark"):
        with trainer(way, 0) as take_turn:
            before, after = take_turn(2000)[1], take_turn(20_000)[1]
        print(f"{way}: {(after - before) / 2**10:+.0f} KiB in 20,000 steps", flush=True)


def time_to_answer() -> None:
    flags = ("--steps=2000", "--forward=15", "--backward=30")
    for name in ("plain loop", "Trainer"):
        framework = FRAMEWORKS[name]
        with tempfile.TemporaryDirectory() as folder:
            ours = statistics.median(framework.profile(Path(folder), *flags)[0] for _ in range(3))
            whole = timed(framework.words(*flags), env=PLAIN, cwd=folder)[0]
            print(f"{name}: {ours:.1f} s against {whole:.0f} s to its end", end=", ")
            print(f"{whole / ours:.1f} times sooner: {verdict(whole >= 10 * ours)}", flush=True)
            if name == "Trainer":  # TraceML measures a plain loop only after edits.
                words = [*RUN_PEER, SCRIPTS / framework.script, "--args", *flags]
                print(f"  TraceML: {timed(words, env=WITH_PEER, cwd=folder)[0]:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("overhead", "memory", "answer"))
    parser.add_argument("--sets", type=int, default=5, help="of processes that take turns")
    options = parser.parse_args()
    install_peer()
    parts = {"overhead": lambda: overhead(options.sets), "memory": memory, "answer": time_to_answer}
    for name, part in parts.items():
        if options.only in (None, name):
            part()


if __name__ == "__main__":
    main()
