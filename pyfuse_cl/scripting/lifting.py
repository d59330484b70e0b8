"""What lifted loops are told of a script, and what its report says of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyfuse_cl.deferring import load
from pyfuse_cl.hybrid.policy import the_policy
from pyfuse_cl.hybrid.users import PACKAGE_PATHS, is_users_file
from pyfuse_cl.loops.records import Host, Loop, ledger
from pyfuse_cl.scripting.handing import Handover, to_numpy
from pyfuse_cl.thresholds import FAR_MORE

_policy = the_policy()


def _take_up(array: Any) -> Any:
    return Handover().take(array)


def _is_users_file(path: str) -> bool:
    return not path.startswith(PACKAGE_PATHS) and is_users_file(path)


def _obstacle() -> str | None:
    return None if _policy.witness is None else "`--check` compares each call"


def _repeat(site: Loop, turn_ops: float, points: float) -> Any:
    """None if an op of so many points takes the device far longer than it takes to record."""
    if _policy.costs is None or points * _policy.costs.element > FAR_MORE * _policy.costs.launch:
        return None
    return load("pyfuse_cl.turns.repeated").Repeated(site, turn_ops)


HOST = Host(to_numpy, _take_up, _is_users_file, _obstacle, _repeat)


def hot_loops() -> Iterator[str]:
    """Rows of a report."""
    for site in ledger.hot:
        ways = site.lifted.ways if site.lifted else {}
        rows = [f"{turns:,} turns {way}" for way, turns in ways.items()]
        if site.repeated and site.repeated.turns:
            rows.append(f"{site.repeated.turns:,} turns as launches that repeat")
        if site.reason or not rows:
            verb = "Python ran the rest" if rows else "Stayed in Python"
            rows.append(f"{verb}: {site.reason or 'it ended before its kernel was built'}")
        yield from (f"{'' if n else site.line!s:>17}  {row}" for n, row in enumerate(rows))
