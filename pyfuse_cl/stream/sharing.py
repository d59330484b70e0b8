"""Cells whose buffer other code holds too, so that it can never be swapped or reused."""

from __future__ import annotations

from weakref import WeakValueDictionary

from pyfuse_cl.graph import DType
from pyfuse_cl.runtime import Buffer
from pyfuse_cl.runtime.foreign import memory_key
from pyfuse_cl.stream.cells import Cell, new_cell
from pyfuse_cl.stream.checks import first_failure, raise_again
from pyfuse_cl.stream.context import forbid_replay
from pyfuse_cl.stream.execution import is_refusal
from pyfuse_cl.stream.flushing import flush, stored
from pyfuse_cl.stream.retrying import A_FLUSH
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value, new_value

_cells: WeakValueDictionary[tuple[Tape, int], Cell] = WeakValueDictionary()
_OUTSIDE = object()  # The claim on a shared value never ends, so no plan takes its buffer.


def write_shared(cell: Cell, value: Value) -> None:
    """A shared cell's value is always stored, in the one buffer: a write is submitted at once."""
    tape, old = cell.tape, cell.value
    shared = old.buffer
    assert shared is not None
    forbid_replay("it shares memory with PyOpenCL")
    earlier = list(tape.pending)
    try:
        old.claim = None  # which lets the plan work in place
        flush(tape, [value], _live_readers(earlier, old), A_FLUSH)
        if value.error is not None:
            raise_again(value.error)
        _restore_buffer(cell, value, shared, [*earlier, old] if tape.is_read(old) else earlier)
    except BaseException as error:
        if value.buffer is not None and not is_refusal(error):
            _restore_buffer(cell, value, shared, [*earlier, old] if tape.is_read(old) else earlier)
        else:
            old.buffer = shared
            _pin(cell, old)
        raise


def _restore_buffer(cell: Cell, value: Value, shared: Buffer, others: list[Value]) -> None:
    """Whatever else was left in the buffer moves out. It may be called again, after Ctrl-C."""
    queue = cell.tape.queue
    for other in others:
        if other.buffer is shared and other is not value:
            moved = queue.allocate(other.nbytes)
            queue.copy(shared, moved, other.nbytes)
            other.buffer = moved
    if value.buffer is not None and value.buffer is not shared:
        queue.copy(value.buffer, shared, value.nbytes)
    value.buffer = shared
    _pin(cell, value)
    queue.submit()


def _live_readers(pending: list[Value], source: Value) -> list[Value]:
    derived = {source}
    for value in pending:
        if any(type(x) is Value and x in derived for x in value.inputs):
            derived.add(value)
    return [value for value in pending if value in derived and value.is_live()]


def _pin(cell: Cell, value: Value) -> None:
    cell.held = value
    value.claim, value.exposed = _OUTSIDE, True
    value.number = value.mirror = value.span = value.picked = value.fits = None


def _mark(cell: Cell, buffer: Buffer) -> None:
    cell.shared = True
    _pin(cell, cell.value)
    _cells[cell.tape, memory_key(buffer)] = cell


def adopt(tape: Tape, buffer: Buffer, dtype: DType) -> Cell:
    """The cell for memory from outside. There is only one, so that all of its views agree."""
    key = memory_key(buffer)
    with tape.lock:
        cell = _cells.get((tape, key))
        if cell is None:
            # Readers of a cell that has since been dropped must come before the new one's writes.
            read = (x for value in tape.pending for x in value.inputs if type(x) is Value)
            if any(x.buffer and memory_key(x.buffer) == key for x in read):
                flush(tape, tape.live_values(), (), A_FLUSH)
            cell = new_cell(tape, new_value(buffer.nbytes // dtype.itemsize, dtype, dtype.itemsize))
            cell.value.buffer = buffer
            _mark(cell, buffer)
    if cell.dtype != dtype:
        raise TypeError(f"this buffer is already shared as {cell.dtype}, so it cannot be {dtype}")
    return cell


def hand_over(cell: Cell) -> Buffer:
    """Shares the cell's buffer from now on, and submits all that has been recorded to use it."""
    forbid_replay("it shares memory with PyOpenCL")
    cell, tape = cell.storage, cell.tape
    with tape.lock:
        buffer = stored(cell)
        if failure := first_failure(cell.value.checks, tape.queue):
            raise_again(failure.error)
        _mark(cell, buffer)
        flush(tape, _live_readers(tape.pending, cell.value), (), A_FLUSH)
    return buffer
