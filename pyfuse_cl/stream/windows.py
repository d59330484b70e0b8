"""A stretch of the values that run, taken apart into its structure and its binding."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from pyfuse_cl.fusion.window import SCALAR, Node, Window
from pyfuse_cl.graph import Options
from pyfuse_cl.stream.values import Value

_STAMPS = itertools.count(1)


class Description:
    """Windows with equal keys have the same ops, wiring and outputs, and like sizes."""

    start: int
    end: int
    key: tuple[Any, ...]
    numbers: list[int]  # for each node in turn, its size or else its extents, strides and offsets
    scalars: list[Any]  # in order of use
    values: list[Value]  # one for each node

    def computes(self, value: Value) -> bool:
        return value.index >= self.start

    def is_ordered(self) -> bool:
        """Whether its bits depend on how it is run."""
        for value in self.values:
            if value.operation is not None and value.operation.ordered and self.computes(value):
                return True
        return False

    def structure(self) -> list[Any]:
        """The key with no magnitudes in it, in terms that are the same in every process."""
        nodes: list[Any] = []
        for value in self.values:
            keep, operation = value.last_use >= self.end, value.operation
            if self.computes(value):
                assert operation is not None
                wiring = [x.position if type(x) is Value else SCALAR for x in value.inputs]
                nodes.append((keep, operation.structure.text, *wiring, *value.options))
            else:
                nodes.append((keep, is_unwritten(value)))
        return nodes

    def window(self, numbers: Sequence[int]) -> Window:
        """What the planner sees, given `self.numbers` or symbols for them."""
        given = iter(numbers)
        nodes: list[Node] = []
        for value in self.values:
            keep, operation = value.last_use >= self.end, value.operation
            if not self.computes(value):
                size, instruction = next(given), None
                if is_unwritten(value):
                    assert operation is not None
                    instruction = operation.structure.instruction(iter((size,)), 0)
                nodes.append(Node(instruction, (), size, value.dtype, keep))
                continue
            assert operation is not None
            inputs = tuple([x.position if type(x) is Value else SCALAR for x in value.inputs])
            base_size = nodes[inputs[0]].size if operation.structure.writes else 0
            instruction = operation.structure.instruction(given, base_size)
            nodes.append(
                Node(instruction, inputs, instruction.size, value.dtype, keep, value.options)
            )
        return tuple(nodes)


def is_unwritten(value: Value) -> bool:
    return value.operation is not None and value.operation.structure.unwritten


def describe(chosen: list[Value], start: int, end: int) -> Description:
    stamp = next(_STAMPS)
    key: list[Any] = []
    numbers: list[int] = []
    scalars: list[Any] = []
    values: list[Value] = []
    options: Options | None = None
    for index in range(start, end):
        value = chosen[index]
        operation = value.operation
        assert operation is not None
        if value.options is not options:
            if value.options != options:
                key.append(value.options)
            options = value.options
        key.append(operation.structure)
        key.append(2 * operation.outline + (value.last_use >= end))
        for operand in value.inputs:
            if type(operand) is not Value:
                scalars.append(operand)
                continue
            source: Value = operand
            if source.placed == stamp:
                key.append(source.position)
                continue
            source.placed, source.position = stamp, len(values)
            values.append(source)
            numbers.append(source.size)
            key.append(-1 - (source.last_use >= end) - 2 * is_unwritten(source))
        value.placed, value.position = stamp, len(values)
        values.append(value)
        numbers.extend(operation.numbers)
        numbers.extend(value.offsets)
    made: Description = Description.__new__(Description)
    made.start, made.end, made.key = start, end, tuple(key)
    made.numbers, made.scalars, made.values = numbers, scalars, values
    return made
