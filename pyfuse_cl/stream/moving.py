"""Takes values off a device without waiting for it, and carries them to another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyfuse_cl.runtime import CHUNK_BYTES, Staging, ThreadGroup
from pyfuse_cl.stream.arrivals import Arrival
from pyfuse_cl.stream.checks import first_failure
from pyfuse_cl.stream.reading import flush_cells, stored
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Cell, Check

MOST_MOVES_IN_FLIGHT = 32
_in_flight: dict[Arrival, None] = {}


class Run(NamedTuple):
    """Consecutive elements of a cell."""

    cell: Cell
    start: int
    size: int


def stage(runs: Sequence[Run]) -> tuple[Staging, list[Check]]:
    """Start copying runs of one device to the host, end to end. Later writes do not affect them.

    The bytes mean nothing if one of the checks fails.
    """
    tape = runs[0].cell.tape
    runs = [run for run in runs if run.size]
    flush_cells([run.cell for run in runs])
    staging = tape.queue.staging.take(sum(run.size * run.cell.dtype.itemsize for run in runs))
    checks: list[Check] = []
    with tape.lock:
        for cell, start, size in runs:
            itemsize = cell.dtype.itemsize
            staging.append(stored(cell), start * itemsize, size * itemsize)
            checks += cell.value.checks
        tape.queue.submit()
    return staging, checks


def move(run: Run, destination: Tape) -> Cell:
    """A cell on another device that will hold a copy of the run. Waits for neither device."""
    source = run.cell.tape.queue
    staging, checks = stage([run])
    queue = destination.queue
    buffer = queue.allocate(staging.host.size)
    arrival = Arrival(effect=False)
    arrival.buffers[0] = buffer

    def carry() -> None:
        try:
            for start in range(0, staging.host.size, CHUNK_BYTES):
                staging.wait(start + CHUNK_BYTES)
                queue.staging.write(buffer, start, staging, slice(start, start + CHUNK_BYTES))
            failure = first_failure(checks, source)
            arrival.end(failure.error if failure else None)
        except Exception as error:
            arrival.end(error)
        finally:
            _in_flight.pop(arrival, None)

    while len(earlier := list(_in_flight)) >= MOST_MOVES_IN_FLIGHT:
        earlier[0].wait_without_gate()
        _in_flight.pop(earlier[0], None)
    try:
        arrival.start()
        _in_flight[arrival] = None
        if not ThreadGroup().start(carry):
            carry()
    except BaseException as interruption:
        arrival.end(interruption)
        raise
    return arrival.cell(destination, 0, run.size, run.cell.dtype)
