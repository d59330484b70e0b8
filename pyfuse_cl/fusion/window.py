"""A program as the search sees it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import NamedTuple

from pyfuse_cl.graph import Instruction, Kind, Options, Output
from pyfuse_cl.operation import flat_operation
from pyfuse_cl.program import Program
from pyfuse_cl.promotion import DType

SCALAR = -1
"""Stands in `Node.inputs` for an operand that is a scalar."""


class Node(NamedTuple):
    """One value. It comes after its inputs, which are positions in the same window."""

    instruction: Instruction | None  # None if it is stored already
    inputs: tuple[int, ...]
    size: int
    dtype: DType
    keep: bool  # it must be in memory when the window has run
    options: Options = Options()

    @property
    def unwritten(self) -> bool:
        """Whether it has no contents, and so no buffer."""
        return self.instruction is not None and self.instruction.kind is Kind.EMPTY

    @property
    def computed(self) -> bool:
        return self.instruction is not None and self.instruction.kind is not Kind.EMPTY

    @property
    def output(self) -> Output:
        """Which of a routine's outputs it is."""
        assert self.instruction is not None and self.instruction.output is not None
        return self.instruction.output

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


Window = tuple[Node, ...]
_FIELDS = attrgetter(*[field.name for field in fields(Instruction)])


def interned(window: Window) -> Window:
    """The same, with one object for equal instructions. Not for symbols, which it would test."""
    first: dict[tuple[object, ...], Instruction] = {}
    return tuple(
        node._replace(instruction=first.setdefault(_FIELDS(node.instruction), node.instruction))
        if node.instruction
        else node
        for node in window
    )


def window_of(program: Program, numbers: Sequence[int]) -> Window:
    """The program with every layout spelt out, in its own numbers or in symbols for them."""
    given = iter(numbers)
    nodes: list[Node] = []
    for own in program.nodes:
        if own.operation is None:
            size, empty = next(given), flat_operation(Kind.EMPTY, own.dtype, 1).structure
            instruction = empty.instruction(iter((size,)), 0) if own.unwritten else None
            nodes.append(Node(instruction, (), size, own.dtype, own.keep))
            continue
        structure, inputs = own.operation.structure, tuple([max(x, SCALAR) for x in own.inputs])
        instruction = structure.instruction(given, nodes[inputs[0]].size if structure.writes else 0)
        nodes.append(Node(instruction, inputs, instruction.size, own.dtype, own.keep, own.options))
    return tuple(nodes)


def excerpt(
    window: Window, members: Sequence[int], outputs: Collection[int]
) -> tuple[Window, tuple[int, ...]]:
    """Some ascending nodes as a window of their own, and where each of its nodes came from.

    Repeated stretches of an `interned` window give equal excerpts, and so are lowered once.
    """
    local: dict[int, int] = {}
    nodes: list[Node] = []
    for member in members:
        instruction, inputs, size, dtype, _, options = window[member]
        for source in inputs:
            if source != SCALAR and source not in local:
                node = window[source]
                local[source] = len(nodes)
                nodes.append(Node(None, (), *node[2:5]) if node.computed else node)
        local[member] = len(nodes)
        renamed = tuple([local.get(source, SCALAR) for source in inputs])
        nodes.append(Node(instruction, renamed, size, dtype, member in outputs, options))
    return tuple(nodes), tuple(local)
