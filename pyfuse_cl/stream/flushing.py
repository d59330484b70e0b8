"""Makes pending work run: waits for what it needs from elsewhere, and then submits it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.caller import Line
from pyfuse_cl.runtime import Buffer
from pyfuse_cl.stream.arrivals import held_up, receive
from pyfuse_cl.stream.cells import Cell, value_in
from pyfuse_cl.stream.checks import raise_again
from pyfuse_cl.stream.context import current, tapes
from pyfuse_cl.stream.limits import note_memory, note_passed_over
from pyfuse_cl.stream.retrying import A_FLUSH, submit, submit_each
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value
from pyfuse_cl.stream.waiting import wait_for_inputs, wait_for_rank, wait_unlocked


def flush(
    tape: Tape, roots: Collection[Value], optional: Collection[Value], origin: str | Line
) -> None:
    """Call it under the tape's lock, which it gives up while it waits for a root's input."""
    if tape.arriving:
        wait_for_inputs(tape, roots)
    submit(tape, roots, optional, origin, 0)


def flush_each(
    tape: Tape, roots: set[Value], optional: list[Value], origin: str
) -> Exception | None:
    """`flush`, but a value that cannot be computed fails alone. Returns the first error."""
    if roots and tape.arriving:
        # What another rank waits for may need a call that this one has yet to make.
        receive(tape.arriving)
        rank = current.get().rank
        others = {value: own for value, own in tape.arriving.items() if own[0].rank is not rank}
        roots = roots.difference(held_up(tape.pending, others))
        wait_for_inputs(tape, roots)
    return submit_each(tape, roots, optional, origin)


def flush_cells(cells: Sequence[Cell] | None) -> None:
    """Submit the work that stores these cells or, for None, every cell."""
    if cells is None:
        _flush_everything()
        return
    tape: Tape | None = None
    others: list[Cell] = []
    own: list[Cell] = []
    for cell in cells:
        value = value_in(cell)
        if value.buffer is None and value.number is None:
            tape = cell.tape if tape is None else tape
            (own if cell.tape is tape else others).append(cell)
    if tape is not None:
        with tape.lock:
            _store(tape, [value_in(cell) for cell in own], A_FLUSH)
    if others:
        flush_cells(others)


def _store(tape: Tape, values: list[Value], origin: str | Line) -> None:
    roots = [value for value in values if value.operation is not None and value.number is None]
    if roots:
        flush(tape, roots, (), origin)
        if tape.pending:
            note_memory(tape, sum([value.nbytes for value in roots]))
            note_passed_over(tape)
    for value in values:
        if value.error is not None:
            raise_again(value.error)


def _flush_everything() -> None:
    failures = []
    for tape in tapes():
        with tape.lock:
            if tape.pending:
                live, largest = tape.live_values(), tape.target.max_buffer_bytes
                roots = {value for value in live if value.nbytes <= largest}
                failures.append(flush_each(tape, roots, live, A_FLUSH))
    for failure in filter(None, failures):
        raise_again(failure)


def synchronize() -> None:
    """Submits all pending work that is still referenced, and waits for every device to finish.

    It also waits for this rank's collectives, and raises an error of theirs that no read has.
    """
    _flush_everything()
    with events.activity("synchronize"):
        wait_for_rank()
        for marker in [tape.queue.marker() for tape in tapes()]:
            marker.wait()


def wait_for_plans() -> None:
    """Gives a fused plan to all the work that has run so far without one, and waits for them.

    Work whose sizes change gets one for its latest sizes.
    No program needs this. Call it after a warm-up, to time or to profile what a long run gets.
    """
    _flush_everything()
    for tape in tapes():
        with tape.lock:
            tape.dispatcher.wait_for_plans()


def stored(cell: Cell) -> Buffer:
    """The buffer that will hold the cell's value. Use it before releasing the tape's lock."""
    value = value_in(cell)
    if value.number is not None and value.buffer is None:
        cell.storage.assign(value)
        value.store(cell.tape.queue.upload(np.array([value.number], value.dtype)))
    return buffers_of(cell.tape, [value], A_FLUSH)[0]


def buffers_of(tape: Tape, values: list[Value], origin: str | Line) -> list[Buffer]:
    if tape.arriving:
        for value in values:
            if value in tape.arriving:
                wait_unlocked(tape, tape.arriving[value][0])
    _store(tape, values, origin)
    buffers = []
    for value in values:
        if value.checks:
            flags = [check.flag for check in value.checks if check.flag is not None]
            if any([flag.operation is not None for flag in flags]):
                flush(tape, flags, (), A_FLUSH)
        if value.buffer is None:  # nothing was ever written to it
            value.store(tape.queue.allocate(value.nbytes))
        assert value.buffer is not None
        buffers.append(value.buffer)
    return buffers
