"""A stretch of the values that run, taken apart into its program and what that is run on."""

from __future__ import annotations

from typing import Any

from pyfuse_cl.program import Program, computed, given, program_of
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
                unwritten = source.operation is not None and source.operation.structure.unwritten
                nodes.append(given(source.size, source.dtype, source.last_use >= end, unwritten))
            inputs.append(number)
        assert value.operation is not None
        numbers[value], keep = len(values), value.last_use >= end
        values.append(value)
        nodes.append(computed(value.operation, tuple(inputs), value.offsets, keep, value.options))
    made: Binding = Binding.__new__(Binding)
    made.program, made.values, made.scalars = program_of(tuple(nodes)), values, scalars
    return made
