"""Makes pending work run: flushes, reads and waits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import events
from pyfuse_cl.caller import calling_line
from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.runtime import Buffer
from pyfuse_cl.stream.arrivals import settle
from pyfuse_cl.stream.checks import first_failure, raise_again
from pyfuse_cl.stream.context import current, tapes
from pyfuse_cl.stream.selection import select
from pyfuse_cl.stream.tape import A_FLUSH, Tape
from pyfuse_cl.stream.values import Cell, Value


def flush_cells(cells: Sequence[Cell] | None) -> None:
    """Submit the work that stores these cells or, for None, every cell."""
    if cells is None:
        _flush_everything()
        return
    for cell in cells:
        if cell.value.buffer is None:
            break
    else:
        return  # So it is after every replay.
    for tape in {cell.tape for cell in cells}:
        with tape.lock:
            _store(tape, [cell.value for cell in cells if cell.tape is tape])


def _store(tape: Tape, values: list[Value], origin: str = A_FLUSH) -> None:
    roots = [value for value in values if value.instruction is not None]
    if roots:
        tape.flush(roots, (), origin)
        if tape.pending:
            tape.note_memory(sum(value.nbytes for value in roots))
    for value in values:
        if value.error is not None:
            raise_again(value.error)


def _flush_everything() -> None:
    failures = []
    for tape in tapes():
        with tape.lock:
            if tape.pending:
                live = [value for value in tape.pending if value.live]
                roots = {value for value in live if value.nbytes <= tape.target.max_buffer_bytes}
                failures.append(tape.flush_each(roots, live))
    for failure in filter(None, failures):
        raise_again(failure)


def synchronize() -> None:
    """Submits all pending work that is still referenced, and waits for every device to finish.

    It also waits for this rank's collectives, and raises an error of theirs that no read has.
    """
    _flush_everything()
    with events.activity("synchronize"):
        settle()
        for marker in [tape.queue.marker() for tape in tapes()]:
            marker.wait()


def stored(cell: Cell, origin: str = A_FLUSH) -> Buffer:
    """The buffer that will hold the cell's value. Use it before releasing the tape's lock."""
    if trace := current.get().trace:
        trace.replayable = False  # Whoever asks does something with the buffer that is not logged.
    value = cell.value
    if value in cell.tape.arriving:
        cell.tape.wait_for(cell.tape.arriving[value][0])
    _store(cell.tape, [value], origin)
    flags = [check.flag.value for check in value.checks if check.flag]
    if any(flag.instruction for flag in flags):
        cell.tape.flush(flags)
    if value.buffer is None:  # nothing was ever written to it
        value.buffer, value.instruction = cell.tape.queue.allocate(value.nbytes), None
    return value.buffer


def read(cell: Cell, start: int, count: int) -> NDArray[Any]:
    """A run of the cell's elements, on the host."""
    if current.get().trace is not None:
        raise RuntimeError(
            "an array's value cannot be read inside a jitted function, because a replay would not "
            "read it again. Return the array and read it outside, or choose with `where`."
        )
    tape = cell.tape
    line = calling_line() if cell.value.instruction else None
    origin = f"a read at {line}" if line else "a read"
    with events.activity("read"):
        with tape.lock:
            buffer, checks = stored(cell, origin), cell.value.checks
            host = np.empty(count, cell.dtype)
            transfer = tape.queue.download(buffer, start * host.itemsize, host)
        transfer.wait()
    if checks and (failure := first_failure(checks, tape.queue)):
        raise_again(failure.error)
    return host


def plans(cells: Sequence[Cell] | None) -> list[tuple[Tape, Plan]]:
    """What `flush_cells` would run on each device, without running it."""
    return [(tape, plan) for tape, plan, _ in plans_with_origins(cells)]


def plans_with_origins(cells: Sequence[Cell] | None) -> list[tuple[Tape, Plan, dict[int, str]]]:
    """`plans`, each with the origin of those of its inputs that an earlier flush stored."""
    found = []
    for tape in tapes() if cells is None else dict.fromkeys(cell.tape for cell in cells):
        with tape.lock:
            live = [value for value in tape.pending if value.live]
            roots = live if cells is None else [cell.value for cell in cells]
            selection = select(tape.pending, roots, (), tape.target)
            if selection.values:
                origins = {
                    n: v.origin for n, v in enumerate(selection.values) if v.buffer and v.origin
                }
                found.append((tape, tape.executables.plan(selection.window()), origins))
    return found
