"""Sorts the records of tests into outcomes, and checks differences against the known ones."""

from fnmatch import fnmatchcase
from typing import Any, NamedTuple

OUTCOMES = {
    "differs": "have a silent difference",
    "stopped": "broke a limit, or crashed",
    "refused": "had a call refused with an error",
    "agrees": "agree in every call that was repeated",
    "repeats": "only repeat kinds of call that were already made, or make none",
    "lacking": "are only about things that are not here",
    "broken": "fail with NumPy's own values",
}


class Finding(NamedTuple):
    function: str
    kind: str
    test: str
    example: str = ""


def findings(record: dict[str, Any]) -> list[Finding]:
    """What must be mended or listed."""
    test = record["test"]
    if "stopped" in record:
        return [Finding("-", "stopped", test, record["stopped"])]
    found = [
        Finding(*key.split()[:2], test, example) for key, example in record["differences"].items()
    ]
    if record["failure"] and record["handed_back"]:
        example = f"{record['failure']}, with the values of {', '.join(record['handed_back'])}"
        found.append(Finding("-", "assertion", test, example))
    return found


def outcome(record: dict[str, Any]) -> str:
    if "stopped" in record:
        return "stopped"
    signs = {
        "differs": findings(record),
        "broken": record["failure"],
        "refused": record["refusals"],
        "agrees": record["agreed"],
        "lacking": record["lacking"],
    }
    return next((name for name, sign in signs.items() if sign), "repeats")


def read_known(text: str) -> list[Finding]:
    """Each paragraph is a reason, in comments, followed by lines of `function kind test`."""
    known = []
    for paragraph in text.strip().split("\n\n"):
        entries = [line for line in paragraph.splitlines() if not line.startswith("#")]
        if entries and not paragraph.startswith("#"):
            raise ValueError(f"{entries[0]!r} is listed with no reason")
        known += [Finding(*line.split(maxsplit=2)) for line in entries]
    return known


def covers(entry: Finding, finding: Finding) -> bool:
    """An entry's test stands for all its parameters, and may have a `*`."""
    return entry[:2] == finding[:2] and fnmatchcase(finding.test.partition("[")[0], entry.test)
