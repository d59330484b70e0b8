"""A stretch of the values that run, taken apart into its program and what that is run on."""

from __future__ import annotations

from typing import Any

from pyfuse_cl.program import Node, Program, computed, given, program_of
from pyfuse_cl.stream.values import Value


class Binding:
    program: Program
    values: list[Value]  # one for each node
    scalars: list[Any]  # in order of use


def bind(chosen: list[Value], start: int, end: int) -> Binding:
    nodes: list[Any] = []
    scalars: list[Any] = []
    values: list[Value] = []
    numbers: dict[Value, int] = {}
    for index in range(start, end):
        value = chosen[index]
        inputs = []
        for operand in value.inputs:
            if type(operand) is not Value:
                inputs.append(~len(scalars))
                scalars.append(operand)
                continue
            number = numbers.get(operand)
            if number is None:
                source: Value = operand
                number = numbers[source] = len(values)
                values.append(source)
                unwritten = _is_unwritten(source)
                nodes.append(given(source.size, source.dtype, source.last_use >= end, unwritten))
            inputs.append(number)
        assert value.operation is not None
        numbers[value], keep = len(values), value.last_use >= end
        values.append(value)
        nodes.append(computed(value.operation, tuple(inputs), value.offsets, keep, value.options))
    made: Binding = Binding.__new__(Binding)
    made.program, made.values, made.scalars = program_of(tuple(nodes)), values, scalars
    return made


def bind_again(program: Program, chosen: list[Value], start: int, end: int) -> Binding | None:
    """As `bind`, with no key to build or compare. None unless the values are this very program."""
    scalars: list[Any] = []
    values: list[Value] = []
    outside: set[Value] = set()
    at = 0
    for index in range(start, end):
        value, node = chosen[index], program.nodes[at]
        while node.operation is None:
            at += 1
            node = program.nodes[at]
        if node.operation is not value.operation or node.keep != (value.last_use >= end):
            return None
        if node.options is not value.options or node.offsets != value.offsets:
            return None
        for place in range(len(node.inputs)):
            operand, number = value.inputs[place], node.inputs[place]
            if (type(operand) is Value) != (number >= 0):
                return None
            if number < 0:
                scalars.append(operand)
            elif number == len(values):
                source: Value = operand
                if source.index >= start or source in outside:
                    return None
                if not _is_given(program.nodes[number], source, end):
                    return None
                outside.add(source)
                values.append(source)
            elif values[number] is not operand:
                return None
        values.append(value)
        at += 1
    made: Binding = Binding.__new__(Binding)
    made.program, made.values, made.scalars = program, values, scalars
    return made


def _is_unwritten(value: Value) -> bool:
    return value.operation is not None and value.operation.structure.unwritten


def _is_given(node: Node, value: Value, end: int) -> bool:
    if node.size != value.size or node.dtype is not value.dtype:
        return False
    return node.keep == (value.last_use >= end) and node.unwritten == _is_unwritten(value)
