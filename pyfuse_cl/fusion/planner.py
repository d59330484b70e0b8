"""Plans windows, and remembers what each search found for windows of the same form."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Hashable, Sequence

from pyfuse_cl import events
from pyfuse_cl.fusion.partition import WindowProblem, partition
from pyfuse_cl.fusion.plan import Part, Plan, assemble, parts_of
from pyfuse_cl.fusion.search import Block
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.graph import Kind
from pyfuse_cl.layout import is_c_ordered
from pyfuse_cl.target import Target

MOST_REMEMBERED_OPS = 200_000
OVERLAP_CLASSES = 4  # remembered for each form

_InPlace = tuple[int, ...]


class Planner:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._found: OrderedDict[tuple[Hashable, ...], list[tuple[list[Block], _InPlace]]]
        self._found = OrderedDict()
        self._remembered = 0

    def plan(self, window: Window) -> Plan:
        problem = WindowProblem(window, self._target)
        form = _form(window)
        if form not in self._found:
            self._found[form] = []
            self._remembered += len(form)
            while self._remembered > MOST_REMEMBERED_OPS and len(self._found) > 1:
                self._remembered -= len(self._found.popitem(last=False)[0])
        self._found.move_to_end(form)
        known = self._found[form]
        # Blocks are lowered again with the present sizes and offsets, so a hit is never wrong. It
        # would be slow if a write that was done in place now overlaps what it reads.
        for blocks, in_place in known:
            parts = parts_of(problem, blocks)
            if parts is not None and _in_place(parts) == in_place:
                return assemble(problem, parts)
        events.count("searches")
        with events.activity("search"):
            blocks = partition(problem)
        parts = parts_of(problem, blocks)
        assert parts is not None, "a single op is always a kernel"
        known[:] = [(blocks, _in_place(parts)), *known[: OVERLAP_CLASSES - 1]]
        return assemble(problem, parts)


def _in_place(parts: Sequence[Part]) -> _InPlace:
    return tuple(len(part.schedule.kernel.bases) for part in parts)


def _form(window: Window) -> tuple[Hashable, ...]:
    """A window without its offsets and sizes, but for what would change the best blocks.

    That is which sizes are equal and, unless every op is a step of a flat chain, their magnitudes.
    """
    sizes: dict[int, int] = {}
    form: list[Hashable] = []
    magnitudes = []
    flat = True
    for instruction, inputs, size, dtype, keep, options in window:
        if instruction is None:
            form.append((dtype, keep))
            continue
        space = math.prod(instruction.shape)
        dense = tuple(
            layout is None or not window[source].computed or is_c_ordered(layout)
            for source, (_, layout) in zip(inputs, instruction.operands, strict=True)
        )
        flat = flat and instruction.kind in (Kind.MAP, Kind.IOTA) and all(dense)
        classes = (sizes.setdefault(size, len(sizes)), sizes.setdefault(space, len(sizes)))
        form.append(
            (instruction.name, instruction.axes, inputs, dtype, keep, options, dense, classes)
        )
        magnitudes.append(max(space, size, 256).bit_length() // 2)
    return (*form, () if flat and len(sizes) == 1 else tuple(magnitudes))
