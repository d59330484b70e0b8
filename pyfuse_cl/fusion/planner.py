"""Plans a window, with the blocks that were found for one like it if they still serve."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyfuse_cl.fusion.partition import WindowProblem, partition
from pyfuse_cl.fusion.plan import Part, Plan, assemble, parts_of
from pyfuse_cl.fusion.search import Block
from pyfuse_cl.fusion.window import Window, interned
from pyfuse_cl.target import Target


class Partition(NamedTuple):
    """A window's blocks, and how many arrays each writes in place."""

    blocks: Sequence[Block]
    in_place: Sequence[int]

    @property
    def text(self) -> str:
        """The same in every process."""
        return repr(([(ops, sorted(stored)) for ops, stored in self.blocks], self.in_place))


def _partition(parts: Sequence[Part]) -> Partition:
    return Partition([p.block for p in parts], [len(p.schedule.kernel.bases) for p in parts])


def search(window: Window, target: Target) -> Partition:
    problem = WindowProblem(interned(window), target)
    parts = parts_of(problem, partition(problem))
    assert parts is not None, "a single op is always a kernel"
    return _partition(parts)


def serves(found: Partition, window: Window, target: Target) -> bool:
    """Whether blocks found for other numbers are kernels still, and no write now needs a copy."""
    parts = parts_of(WindowProblem(interned(window), target), found.blocks)
    return parts is not None and _partition(parts).in_place == found.in_place


def plan(window: Window, target: Target, found: Partition, symbolic: bool = False) -> Plan | None:
    """None if the blocks are no kernels, which only symbols bring about: each is an argument."""
    problem = WindowProblem(window if symbolic else interned(window), target)
    parts = parts_of(problem, found.blocks, symbolic)
    return None if parts is None else assemble(problem, parts)
