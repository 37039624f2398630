"""Takes the clock out of a case's output. Nothing else is masked."""

import calendar
import re
import time

# A moment is replaced only if it fell within the step, so the dates of old runs are compared.
EPOCH_SECONDS = re.compile(r"(?<![\d.])\d{10}\.\d+")
DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)([ T_-])(\d\d)([:-])(\d\d)(?:\6\d\d(?:\.\d+)?)?")
FIRST_MOMENT = 1_750_000_000

NUMBER = r"[-+.\de]+"
# How long an attempt really took. The first group of each pattern stays.
DURATIONS = [
    (re.compile(pattern, re.MULTILINE), rf"\g<1>{replacement}")
    for pattern, replacement in (
        (r"^(\[\d+/\d+\] .*\()[\d.]+ [nµum]?s\)$", "1 s)"),
        (rf'("(?:seconds|wall_seconds)": ?)(?!0\.0\b){NUMBER}', "1.5"),
        (rf'("test_duration": "|"wall_seconds": \{{\n *"value": ){NUMBER}', "1.5"),
        (rf'("name": ?"wall_seconds",[^}}]*?"value": ?){NUMBER}', "1.5"),
        (r'("wall_seconds": ?\{)"value".*?(?="n")', ""),
        (rf'(<test\w+ [^>]*time="){NUMBER}', "1.5"),
    )
]


def without_moments(text: str, began: float, step: int) -> str:
    """Moves what happened since `began` to a fixed day for each step, which keeps runs in order."""
    fixed, now = FIRST_MOMENT + 86400 * step, time.time()

    def epoch(match: re.Match[str]) -> str:
        return f"{fixed}.5" if began - 1 <= float(match[0]) <= now + 1 else match[0]

    def date(match: re.Match[str]) -> str:
        year, month, day, hour, minute = map(int, match.group(1, 2, 3, 5, 7))
        is_now = 1 <= month <= 12 and year > 0
        is_now = (
            is_now and began - 61 <= calendar.timegm((year, month, day, hour, minute, 0)) <= now
        )
        return "NOW" if is_now else match[0]

    return DATE.sub(date, EPOCH_SECONDS.sub(epoch, text))


def without_durations(text: str) -> str:
    for pattern, replacement in DURATIONS:
        text = pattern.sub(replacement, text)
    return text
