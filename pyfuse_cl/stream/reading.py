"""Brings elements to the host, and works out there what it can."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import events, thresholds
from pyfuse_cl.caller import Line, calling_line
from pyfuse_cl.deferring import public_name
from pyfuse_cl.graph import Kind
from pyfuse_cl.operation import flat_operation
from pyfuse_cl.runtime import Buffer
from pyfuse_cl.stream.cells import Cell, value_in
from pyfuse_cl.stream.checks import first_failure, raise_again
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.flushing import buffers_of
from pyfuse_cl.stream.known import HOLDERS, element, fold, is_foldable
from pyfuse_cl.stream.retrying import A_FLUSH
from pyfuse_cl.stream.strictness import note_read
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Mirror, Value
from pyfuse_cl.thresholds import FAR_MORE, MIRRORED_BYTES

KEPT_READ_BYTES = MIRRORED_BYTES // 4  # a larger read would be slowed by keeping a copy of it
FIRST_BLOCK_BYTES = MIRRORED_BYTES // FAR_MORE**2
FOLDED_DEPTH = 5  # of the scalar ops that a read works out on the host
MOST_SOURCES = 3  # arrays that it fetches elements of, in place of launching those ops


def _begin_read() -> None:
    note_read()
    stream = current.get()
    if (trace := stream.trace) is not None:
        trace.obstacle = "it reads an array's value"
        if not trace.after_write:  # or a `while` would log its ops for nothing
            current.set(stream.tracing(None))


def read(cell: Cell, start: int, count: int) -> NDArray[Any]:
    """A run of the cell's elements, on the host."""
    if count == 1 and cell.dtype in HOLDERS:
        return np.array([read_number(cell, start)], cell.dtype)
    _begin_read()
    tape = cell.tape
    with tape.lock:
        mirror = value_in(cell).mirror
        if mirror is not None and mirror.start <= start <= mirror.start + mirror.count - count:
            return mirror.host[start - mirror.start : start - mirror.start + count].copy()
    with events.activity("read"):
        with tape.lock:
            value = value_in(cell)
            fetch = _Fetch(tape, value, buffers_of(tape, [value], _origin(value))[0], start, count)
        host = fetch.wait()
    if host.nbytes <= KEPT_READ_BYTES and cell.dtype in HOLDERS and not value.exposed:
        value.mirror = Mirror(start, host.copy())
    return host


def borrow(cell: Cell, start: int, count: int) -> NDArray[Any]:
    """`read`, for a caller that keeps the cell unchanged until it drops the result. A device
    whose memory is the host's lends it."""
    tape = cell.tape
    if not tape.queue.shares_memory or count * cell.dtype.itemsize <= KEPT_READ_BYTES:
        return read(cell, start, count)
    _begin_read()
    with events.activity("read"):
        with tape.lock:
            value = value_in(cell)
            buffer, checks = buffers_of(tape, [value], _origin(value))[0], value.checks
            like = np.broadcast_to(value.dtype.type(), count)
            view, transfer = tape.queue.lend(buffer, start * value.itemsize, like)
        transfer.wait()
        if checks and (failure := first_failure(checks, tape.queue)):
            raise_again(failure.error)
    lent: NDArray[Any] = view
    return lent


def read_number(cell: Cell, offset: int) -> Any:
    """One element as a Python number. The cell's dtype is among `HOLDERS`."""
    _begin_read()
    value = value_in(cell)
    number = element(value, offset)
    if number is None:
        with events.activity("read"):
            number = _learn(cell, offset)
    return number


def _origin(value: Value) -> str | Line:
    return A_FLUSH if value.operation is None else calling_line() or "a read"


class _Fetch:
    """A download that has started."""

    def __init__(self, tape: Tape, value: Value, buffer: Buffer, start: int, count: int) -> None:
        self.tape, self.value, self.start, self.checks = tape, value, start, value.checks
        self.host: NDArray[Any] = np.empty(count, value.dtype)
        self.transfer = tape.queue.fetch(buffer, start * value.itemsize, self.host)

    def wait(self) -> NDArray[Any]:
        if self.transfer is not None:
            self.transfer.wait()
        if self.checks and (failure := first_failure(self.checks, self.tape.queue)):
            raise_again(failure.error)
        return self.host

    def remember(self) -> None:
        host, value = self.wait(), self.value
        with self.tape.lock:
            if value.exposed or value.checks is not self.checks:
                return
            if value.size == 1 and value.buffer is not None:
                value.number = host.item()
            else:
                value.mirror = Mirror(self.start, host)


def _learn(cell: Cell, offset: int) -> Any:
    """Fetches an element, and those near it. For a scalar op, its operands may be the better buy.

    They are if arrays hold them: then the next op on them needs no launch either.
    """
    tape = cell.tape
    for deep in (True, False):
        with tape.lock:
            value = value_in(cell)
            if not is_foldable(value):
                break
            wanted: dict[Value, list[int]] = {}
            if not _find_sources(value, wanted, deep, FOLDED_DEPTH):
                continue
            fetches = _start_fetches(tape, wanted)
        for fetch in fetches:
            fetch.remember()
        with tape.lock:
            if (number := _fold_pending(value)) is not None:
                return number
        break
    with tape.lock:
        (fetch,) = _start_fetches(tape, {value_in(cell): [offset]})
    fetch.remember()
    return fetch.host[offset - fetch.start].item()


def _find_sources(value: Value, wanted: dict[Value, list[int]], deep: bool, depth: int) -> bool:
    """Notes the elements that the host lacks to work out a scalar op. False if that will not pay.

    Unless `deep`, it stops at scalars that have names.
    """
    for place in range(len(value.inputs)):
        if type(value.inputs[place]) is not Value:
            continue
        source: Value = value.inputs[place]
        if element(source, value.offsets[place]) is not None:
            continue
        if is_foldable(source) and (deep or not source.is_live()):
            if depth > 1 and _find_sources(source, wanted, deep, depth - 1):
                continue
            return False
        pending = source.buffer is None
        if source.exposed or source.dtype not in HOLDERS or (pending and not source.is_live()):
            return False
        if pending and source.nbytes >= thresholds.RECOMPUTED_BYTES:
            return False
        offsets = wanted.setdefault(source, [])
        offsets.append(value.offsets[place])
        if (
            len(wanted) > MOST_SOURCES
            or (max(offsets) - min(offsets)) * source.itemsize >= MIRRORED_BYTES
        ):
            return False
    return True


def _fold_pending(value: Value) -> Any:
    if value.operation is None or not is_foldable(value):
        return None
    number = fold(value.operation.structure, value.inputs, value.offsets, FOLDED_DEPTH)
    if number is not None:
        # Ops that were recorded earlier may still read it, and now need none of its inputs.
        value.operation = flat_operation(Kind.MAP, value.dtype, 1)
        value.inputs, value.offsets, value.number = (number,), (0,), number
    return number


def _start_fetches(tape: Tape, wanted: dict[Value, list[int]]) -> list[_Fetch]:
    values = list(wanted)
    origin: str | Line = A_FLUSH
    for value in values:
        origin = _origin(value) if origin is A_FLUSH else origin
    buffers = buffers_of(tape, values, origin)
    fetches = []
    for place in range(len(values)):
        value = values[place]
        start, end = _block(value, min(wanted[value]), max(wanted[value]) + 1)
        fetches.append(_Fetch(tape, value, buffers[place], start, end - start))
    return fetches


def _block(value: Value, start: int, end: int) -> tuple[int, int]:
    """What to fetch for these elements: just them at first, and ever more while reads stay near."""
    mirror, most = value.mirror, MIRRORED_BYTES // value.itemsize
    if mirror is None or abs(start - mirror.start) > 2 * most:
        return start, end
    count = min(max(FAR_MORE * mirror.count, FIRST_BLOCK_BYTES // value.itemsize), most)
    spare = max(count - (end - start), 0)
    before = spare // 8 if start >= mirror.start else spare - spare // 8
    start = max(min(start - before, value.size - count), 0)
    return start, min(max(start + count, end), value.size)


globals()["__getattr__"] = public_name
