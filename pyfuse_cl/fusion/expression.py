"""The scalar expressions that every kernel family is made of.

Each expression is total: it may be evaluated at any point, and reads no memory outside its array.
So a choice between two of them needs no branch, and equal ones are always shared.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter

from pyfuse_cl.fusion.index import Atom, Division, Index, Variable
from pyfuse_cl.ops import Op
from pyfuse_cl.promotion import DType


class Term(enum.Enum):
    __hash__ = object.__hash__  # An enum's own is written in Python.

    LOAD = enum.auto()  # element `index` of node `source`, or zero if there is none
    SCALAR = enum.auto()  # operand `number` of node `source`, bound when the plan runs
    CONSTANT = enum.auto()  # `number`
    POSITION = enum.auto()  # `index` itself
    INSIDE = enum.auto()  # whether 0 <= `index` < `number`
    CAST = enum.auto()
    APPLY = enum.auto()  # `op` of the arguments
    REDUCE = enum.auto()  # `fold` over `loop` of the arguments' product; `index` counts the points
    SCAN = enum.auto()  # `fold` of the argument, up to the present value of `loop[0]`
    RESULT = enum.auto()  # element `index` of the routine's output that node `source` is


@dataclass(eq=False, slots=True)
class Expression:
    serial: int  # greater than that of every child
    term: Term
    dtype: DType
    uses: int  # the loop variables that it varies with, as a bit set
    arguments: tuple[Expression, ...]
    children: tuple[Expression, ...]  # the arguments, and what `index` looks up
    op: Op | None
    index: Index
    source: int
    number: int
    fold: str
    loop: tuple[Variable, ...]


@dataclass(eq=False, slots=True)
class Lookup(Atom):
    """An integer from an array, counted from the end if negative, then clamped to the range."""

    source: Expression


def lookups(index: Index) -> Iterator[Expression]:
    """The expressions whose values an index depends on."""
    for atom, _ in index.terms:
        if isinstance(atom, Lookup):
            yield atom.source
        elif isinstance(atom, Division):
            yield from lookups(atom.index)


def reachable(
    roots: Iterable[Expression], descend: Callable[[Expression], bool] | None = None
) -> list[Expression]:
    """The roots and what is beneath them, children first. Stops below any that fail `descend`."""
    seen = set(roots)
    stack = list(seen)
    while stack:
        expression = stack.pop()
        if descend is None or descend(expression):
            for child in expression.children:
                if child not in seen:
                    seen.add(child)
                    stack.append(child)
    return sorted(seen, key=attrgetter("serial"))
