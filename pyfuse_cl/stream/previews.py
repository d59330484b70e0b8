"""What a flush would run, found without running it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyfuse_cl.caller import Line
from pyfuse_cl.codegen.interpreter import interpreter_source
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.operation import Operation
from pyfuse_cl.ready.translation import translation_of
from pyfuse_cl.stream.cells import Cell
from pyfuse_cl.stream.context import tapes
from pyfuse_cl.stream.cutting import SHORT_OPS
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value
from pyfuse_cl.stream.windows import bind


class Planned(NamedTuple):
    tape: Tape
    plan: Plan
    origins: dict[int, str]  # for the inputs that an earlier flush stored, what made it do so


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
    cutter, start = dispatcher.cutter(chosen, 0), 0
    while start < len(chosen):
        end = len(chosen) if len(chosen) <= SHORT_OPS else cutter.next_cut(start, False)
        binding = bind(chosen, start, end)
        program, start = binding.program, end
        stored = [(n, value.origin) for n, value in enumerate(binding.values) if value.buffer]
        origins = {node: origin_text(origin) for node, origin in stored if origin}
        if cutter.is_tiny:
            assert dispatcher.kernels is not None
            operations = [node.operation for node in program.nodes if node.operation]
            part = dispatcher.kernels.part_among(translation_of(operations[0]).spelling.parts)
            source = interpreter_source(part.cases, tape.target)
            yield Interpreted(tape, operations, source, list(dict.fromkeys(origins.values())))
        else:
            history = dispatcher.histories.get(program.key)
            plan = history and history.fitting(program.numbers)
            blocks = plan.blueprint.partition if plan and not plan.fallback else None
            yield Planned(tape, dispatcher.planner.preview(program, blocks), origins)
