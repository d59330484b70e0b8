"""What the checked mode asserts after each flush: that no array has lost its data."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from pyfuse_cl.stream.values import Value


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
