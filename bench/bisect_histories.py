"""The planners of `bisect` and `compare --refs` on seeded histories, with noise on each attempt.

The simulation is that of tests/plan/commits_test.cpp, on seeds that no test uses.
"""

import argparse
import os

from running import ROOT, timed, verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=2000, help="with a step, and without")
    parser.add_argument("--first-seed", type=int, default=2_000_000)
    options = parser.parse_args()
    timed(["make", "build/dev/build.ninja"], cwd=ROOT)
    timed(["cmake", "--build", "--preset", "dev", "--target", "plan_tests"], cwd=ROOT)
    seeds = {"HISTORIES": str(options.histories), "FIRST_SEED": str(options.first_seed)}
    program = ROOT / "build/dev/tests/plan_tests"
    tests = "--gtest_filter=Bisect.FindsAStep*:Duel.SeldomAlarms*"
    printed = timed([program, tests], env=os.environ | seeds)[1]
    print(*(line for line in printed.splitlines() if line.startswith("duels:")), sep="\n")
    words = printed.split("histories:")[1].splitlines()[0].split()
    seen = dict(zip(words[::2], map(float, words[1::2]), strict=True))
    print(
        f"a step of 5% is found, and no other, in {seen['found']:.1f}%: "
        f"{verdict(seen['found'] >= 95)}\n"
        f"with {seen['attempts']:.1f} attempts on average: {verdict(seen['attempts'] <= 60)}\n"
        f"an unchanged history takes {seen['attempts_unchanged']:.1f}, and a commit is accused in "
        f"{seen['accused']:.2f}%: {verdict(seen['accused'] <= 2)}"
    )


if __name__ == "__main__":
    main()
