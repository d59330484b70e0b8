"""What the checked mode asserts: of each program and blueprint, and after each flush."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from pyfuse_cl.codegen.blueprint import Blueprint
from pyfuse_cl.program import Program
from pyfuse_cl.stream.values import Value


def check_program(program: Program) -> None:
    """Each op reads earlier nodes, of the dtypes that it expects, and within their bounds."""
    for number, node in enumerate(program.nodes):
        if (operation := node.operation) is None:
            continue
        uses = node.inputs, node.offsets, operation.strides, operation.structure.sources
        for source, offset, strides, dtype in zip(*uses, strict=True):
            _require((source < 0) == (strides is None) and source < number, "a miswired op")
            if strides is not None:
                read = program.nodes[source]
                reach = [(n - 1) * step for n, step in zip(operation.shape, strides, strict=True)]
                low, high = (offset + sum(end(0, x) for x in reach) for end in (min, max))
                _require(read.dtype == dtype, "an operand of another dtype")
                _require(low >= 0 and high < max(read.size, 1), "an operand out of bounds")


def check_lifetimes(program: Program, blueprint: Blueprint) -> None:
    """A step uses only buffers that exist, and none that must be kept is taken or freed."""
    nodes = program.nodes
    held = {n for n, node in enumerate(nodes) if node.operation is None and not node.unwritten}
    for step in blueprint.steps:
        held.update(step.allocations)
        usable = held | {slot for slot, _ in step.reuses}
        for slot, source in step.reuses:
            _require(source in held, "a buffer taken twice")
            held ^= {source, slot}
        used = {slot for call in step.calls for slot in call.buffers if 0 <= slot < len(nodes)}
        _require(used <= usable, "a use of a buffer that is gone")
        held.difference_update(step.released)
    kept = {n for n, node in enumerate(nodes) if node.keep and not node.unwritten}
    _require(kept <= held, "a kept value with no buffer")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(f"a fault in pyfuse_cl: {fault}")


def with_inputs(pending: Iterable[Value]) -> list[Value]:
    """All that a flush of these values could harm."""
    return [x for value in pending for x in (value, *value.inputs) if type(x) is Value]


def check_data(values: Iterable[Value], pending: list[Value], arriving: Collection[Value]) -> None:
    """Each live one of `values` has a buffer of its own, or all that it takes to compute it."""
    waiting = [value for value in values if value.is_live()]
    recorded, seen = set(pending), set()
    owners: dict[object, Value] = {}
    while waiting:
        value = waiting.pop()
        if value in seen or value in arriving or value.error is not None or not value.size:
            continue
        seen.add(value)
        if value.buffer is not None:
            if owners.setdefault(value.buffer, value) is not value and not value.exposed:
                raise _fault(value, "shares its buffer with another")
        elif value.operation is None:
            raise _fault(value, "has lost its buffer")
        elif value in recorded:
            waiting += [x for x in value.inputs if type(x) is Value]
        elif not value.operation.structure.unwritten:
            raise _fault(value, "was dropped from the pending ops")


def _fault(value: Value, what: str) -> AssertionError:
    return AssertionError(f"a fault in pyfuse_cl: a live {value.dtype}[{value.size}] {what}")
