"""`run --report`: where the wall clock went, on one screen, and what to change."""

from __future__ import annotations

import linecache
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TypeVar

from pyfuse_cl.caller import Line
from pyfuse_cl.hybrid.placement import BORROWED
from pyfuse_cl.scripting.lifting import hot_loops
from pyfuse_cl.scripting.metering import (
    COMPILING,
    DEMOTED,
    DEVICE,
    LIBRARY,
    NOWHERE,
    NUMPY,
    PYTHON,
    TRANSFERS,
    Charge,
    Meter,
)

MOST_LINES, MOST_CAUSES, MOST_FUNCTIONS = 10, 2, 4
LEAST_SHARE = 0.01  # of the time, for a row
LEAST_GAIN = 0.1  # for advice
_MOSTLY_COMPILED = ("h5py", "matplotlib", "numba", "numpy", "pandas", "scipy", "skimage", "sklearn")

_Key = TypeVar("_Key", bound=Hashable)
_Seconds = Mapping[Charge, float]


def _ranked(seconds: _Seconds, key: Callable[[Charge], _Key]) -> list[tuple[_Key, float]]:
    sums: defaultdict[_Key, float] = defaultdict(float)
    for charge, spent in seconds.items():
        sums[key(charge)] += spent
    return sorted(sums.items(), key=lambda pair: -pair[1])


def _bytes(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _kinds(meter: Meter, least: float) -> Iterator[tuple[float, str]]:
    counts = meter.counts
    notes = {
        DEVICE: "launching, and waiting for results",
        COMPILING: f"planning, and building or loading kernels ({counts['compiles']:,} new)",
        TRANSFERS: f"{_bytes(counts['bytes_to_device'])} to the device, "
        f"{_bytes(counts['bytes_to_host'])} back",
        PYTHON: "with small arrays, and the recording of large work",
    }
    for kind, spent in _ranked(meter.seconds, lambda charge: charge.kind):
        yield spent, f"{kind}: {notes[kind]}" if kind in notes else kind
        if kind == LIBRARY:
            calls = {charge: x for charge, x in meter.seconds.items() if charge.kind == LIBRARY}
            functions = _ranked(calls, lambda charge: charge.detail)[:MOST_FUNCTIONS]
            yield from ((x, f"  {name}") for name, x in functions if x >= least)


def _causes(meter: Meter, line: Line, least: float) -> Iterator[str]:
    seconds = {charge: spent for charge, spent in meter.seconds.items() if charge.line == line}
    ranked = _ranked(seconds, lambda charge: (charge.kind, charge.detail))[:MOST_CAUSES]
    for place, ((kind, detail), spent) in enumerate(ranked):
        if not place or spent >= least:
            words = detail if kind == LIBRARY else f"{kind} ({detail})" if detail else kind
            yield f"{words} {spent:.2f} s"
    if meter.nbytes[line] >= 1e5:
        yield f"moved {_bytes(meter.nbytes[line])}"


def _remedy(kind: str, detail: str) -> str:
    package = detail.partition(".")[0]
    if kind == COMPILING:
        return "Run it again: kernels and plans are kept, so a second run compiles little."
    if kind == TRANSFERS and detail:
        return "Use smaller arrays or float32, or delete those that are done with."
    if kind == TRANSFERS:
        return "Read, save or hand over large arrays less often."
    if kind == PYTHON:
        return "Move what keeps its loop in Python out of that loop, or use whole arrays."
    if kind == NUMPY and detail.endswith(DEMOTED):
        return "Read scalars less often in that loop, or give it larger arrays."
    if kind == NUMPY and (detail.endswith(BORROWED) or "holds" in detail):
        return "Work on a copy of the array, which can then stay on the device."
    if kind == NUMPY:
        return f"Write it with other calls or options ({detail})."
    if detail.startswith("numpy.random"):
        return "Draw with pyfuse_cl.random, which runs on the device and gives other numbers."
    if package in sys.modules and package not in (*_MOSTLY_COMPILED, *sys.stdlib_module_names):
        return f"If {package} is Python over NumPy, add `--include {package}`."
    return f"Call {detail} less often, or write it with NumPy's functions."


def _advice(meter: Meter, total: float) -> list[str]:
    def cause(charge: Charge) -> tuple[str, str]:
        return charge.kind, _remedy(charge.kind, charge.detail)

    kinds = (COMPILING, TRANSFERS, PYTHON, NUMPY, LIBRARY)
    seconds = {charge: spent for charge, spent in meter.seconds.items() if charge.kind in kinds}
    rows = []
    for (kind, remedy), spent in _ranked(seconds, cause)[:2]:
        if spent >= LEAST_GAIN * total:
            charges = {
                charge: x for charge, x in seconds.items() if cause(charge) == (kind, remedy)
            }
            line = _ranked(charges, lambda charge: charge.line)[0][0]
            where = "" if kind == COMPILING else f", most at {line}"
            rows.append(f"  Up to {spent:.2f} s{where}. {remedy}")
    return rows or ["  Nothing stands out: the time is the device's own, or that of starting."]


def report(meter: Meter, subject: str) -> str:
    total = sum(meter.seconds.values()) or 1e-9
    least = LEAST_SHARE * total

    def row(spent: float, text: str) -> str:
        return f"{spent:8.2f} s {spent / total:4.0%}  {text}"

    rows = ["", f"The {subject} took {total:.2f} s.", ""]
    rows += [row(spent, text) for spent, text in _kinds(meter, least) if spent]
    rows += ["", "The costliest lines. One that waits is charged for the device's earlier work."]
    lines = [pair for pair in _ranked(meter.seconds, lambda x: x.line) if pair[0] != NOWHERE]
    shown = [pair for pair in lines[:MOST_LINES] if pair[1] >= least]
    for line, spent in shown:
        rows.append(row(spent, f"{line}  {linecache.getline(*line).strip()}")[:100])
        rows.append(" " * 19 + ", ".join(_causes(meter, line, least)))
    if rest := lines[len(shown) :]:
        rows.append(row(sum(spent for _, spent in rest), f"{len(rest)} more lines"))
    if loops := list(hot_loops()):
        rows += ["", "Hot loops:", *loops]
    rows += ["", "What would gain most:", *_advice(meter, total)]
    return "\n".join(map(_printable, rows))
