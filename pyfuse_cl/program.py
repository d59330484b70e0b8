"""The one form of a window's work. Flushes, `jit`, the ready-made kernels and the search read it.

A program is immutable, and has no buffers and no scalars, so it can go to another process.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.graph import DType, Options
from pyfuse_cl.operation import Operation, Structure, operation_of, structure_of
from pyfuse_cl.ops import OPS
from pyfuse_cl.routines import ROUTINES

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

_DEFAULTS = Options()


@no_gc
@cclass
class Node:
    """One value. Made by `given` or `computed`."""

    operation: Operation | None  # None if it comes from outside
    inputs: tuple[int, ...]  # earlier nodes, or `~n` for the program's `n`th scalar
    offsets: tuple[int, ...]  # into each of them
    size: int
    dtype: DType
    itemsize: int
    keep: bool  # it must be in memory when the program has run
    unwritten: bool  # it comes from outside with no contents, and so with no buffer
    options: Options


def given(size: int, dtype: DType, keep: bool, unwritten: bool) -> Node:
    node: Node = Node.__new__(Node)
    node.operation, node.inputs, node.offsets, node.options = None, (), (), _DEFAULTS
    node.size, node.dtype, node.itemsize = size, dtype, dtype.itemsize
    node.keep, node.unwritten = keep, unwritten
    return node


def computed(
    operation: Operation,
    inputs: tuple[int, ...],
    offsets: tuple[int, ...],
    keep: bool,
    options: Options,
) -> Node:
    node: Node = Node.__new__(Node)
    node.operation, node.inputs, node.offsets, node.options = operation, inputs, offsets, options
    structure = operation.structure
    node.size, node.dtype, node.itemsize = operation.size, structure.dtype, structure.itemsize
    node.keep, node.unwritten = keep, False
    return node


@cclass
class Program:
    """Made by `program_of`. Those with equal keys have the same ops and wiring, and like sizes."""

    nodes: tuple[Node, ...]
    key: tuple[Any, ...]
    numbers: list[int]  # for each node in turn, its size or else its extents, strides and offsets
    ops: int
    changes_bits: bool  # two ways to run it could round differently

    def digest(self) -> str:
        """Stands for the key, and is the same in every process."""
        parts = [own.text if type(own) is Structure else own for own in self.key]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, ([_as_data(node) for node in self.nodes],)


def program_of(nodes: tuple[Node, ...]) -> Program:
    key: list[Any] = []
    numbers: list[int] = []
    options, changes_bits, ops = _DEFAULTS, False, 0
    for node in nodes:
        operation = node.operation
        if operation is None:
            key.append(-1 - node.keep - 2 * node.unwritten)
            numbers.append(node.size)
            continue
        if node.options is not options and node.options != options:
            options = node.options
            key.append(options)
            changes_bits = changes_bits or options.fast_math
        key.append(operation.structure)
        key.append(2 * operation.outline + node.keep)
        key.extend(node.inputs)
        numbers.extend(operation.numbers)
        numbers.extend(node.offsets)
        changes_bits, ops = changes_bits or operation.ordered, ops + 1
    program: Program = Program.__new__(Program)
    program.nodes, program.key, program.numbers = nodes, tuple(key), numbers
    program.ops, program.changes_bits = ops, changes_bits
    return program


def _as_data(node: Node) -> tuple[Any, ...]:
    """Dtypes, ops and routines are compared by identity, so they travel by name."""
    if (operation := node.operation) is None:
        return node.size, node.dtype.name, node.keep, node.unwritten
    own = operation.structure
    dtypes = [[x if x is None else x.name for x in xs] for xs in (own.sources, own.dtypes)]
    op = own.op.name if own.op and OPS.get(own.op.name) is own.op else own.op
    routine = own.routine and (own.routine.name, own.routine.outputs.index(own.output))
    structure = (own.kind, own.dtype.name, dtypes, op, own.fold, own.axes, routine)
    numbers = (operation.shape, operation.strides, operation.indexed, node.size)
    return structure, numbers, node.inputs, node.offsets, node.keep, node.options


def _restored(data: Sequence[tuple[Any, ...]]) -> Program:
    nodes = []
    for first, second, *rest in data:
        if type(first) is not tuple:
            nodes.append(given(first, np.dtype(second), rest[0], rest[1]))
            continue
        kind, dtype, names, op, fold, axes, use = first
        sources, dtypes = [tuple([x if x is None else np.dtype(x) for x in xs]) for xs in names]
        routine = use and ROUTINES[use[0]]
        structure = structure_of(
            kind, np.dtype(dtype), sources, dtypes, len(second[0]), OPS.get(op, op), fold, axes,
            len(second[2]), routine, use and routine.outputs[use[1]],
        )  # fmt: skip
        nodes.append(computed(operation_of(structure, *second), rest[0], rest[1], rest[2], rest[3]))
    return program_of(tuple(nodes))


def releases(nodes: Sequence[Any], uses: Sequence[Iterable[int]]) -> list[list[int]]:
    """For steps in their final order, given the nodes that each uses: those that end with it."""
    last = {}
    for step in range(len(uses)):
        for number in uses[step]:
            last[number] = step
    ending: list[list[int]] = [[] for _ in uses]
    for number, step in last.items():
        if not nodes[number].keep:
            ending[step].append(number)
    return ending
