"""What a flush would run, found without running it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyfuse_cl.caller import Line
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.operation import Operation
from pyfuse_cl.stream.cells import Cell
from pyfuse_cl.stream.context import tapes
from pyfuse_cl.stream.cutting import SHORT_OPS
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value
from pyfuse_cl.stream.windows import describe


class Planned(NamedTuple):
    tape: Tape
    plan: Plan
    origins: dict[int, str]  # for the inputs that an earlier flush stored, what made it do so
    waits: bool  # for now it would run with no plan of its own, which it has not earned


class Interpreted(NamedTuple):
    tape: Tape
    operations: Sequence[Operation]
    source: Source
    origins: Sequence[str]


def origin_text(origin: str | Line) -> str:
    return origin if isinstance(origin, str) else f"a read at {origin}"


def previews(cells: Sequence[Cell] | None) -> list[Planned | Interpreted]:
    """The pieces of `flush_cells`, device by device."""
    found: list[Planned | Interpreted] = []
    for tape in tapes() if cells is None else dict.fromkeys(cell.tape for cell in cells):
        with tape.lock:
            roots = (
                tape.live_values() if cells is None else [c.value for c in cells if c.tape is tape]
            )
            roots = [value for value in roots if value.number is None]
            found += _pieces(tape, tape.selector.select(tape.pending, roots, (), (), False))
    return found


def plans(cells: Sequence[Cell] | None) -> list[tuple[Tape, Plan]]:
    return [(own.tape, own.plan) for own in previews(cells) if isinstance(own, Planned)]


def _pieces(tape: Tape, chosen: list[Value]) -> Iterator[Planned | Interpreted]:
    dispatcher = tape.dispatcher
    cutter, start = dispatcher.cutter(chosen), 0
    while start < len(chosen):
        end = len(chosen) if len(chosen) <= SHORT_OPS else cutter.next_cut(start, False)
        if cutter.interpreted:
            yield _interpreted(tape, chosen, start, end)
        else:
            window = describe(chosen, start, end)
            history = dispatcher.histories.get(window.key)
            fitting = dispatcher.fitting(history, window, 0) if history else None
            stored = [(n, value.origin) for n, value in enumerate(window.values) if value.buffer]
            origins = {node: origin_text(origin) for node, origin in stored if origin}
            waits = fitting is None and dispatcher.would_wait(chosen, window)
            yield Planned(tape, dispatcher.planning.preview(window, fitting), origins, waits)
        start = end


def _interpreted(tape: Tape, chosen: list[Value], start: int, end: int) -> Interpreted:
    dispatcher, values = tape.dispatcher, chosen[start:end]
    assert dispatcher.interpreter is not None
    source = dispatcher.planning.interpreter_source(
        dispatcher.interpreter.cases(chosen, start, end)
    )
    inputs = (x for value in values for x in value.inputs if type(x) is Value and x.buffer)
    origins = dict.fromkeys(origin_text(x.origin) for x in inputs if x.origin)
    return Interpreted(tape, [v.operation for v in values if v.operation], source, list(origins))
