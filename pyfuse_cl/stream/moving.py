"""Takes values off a device without waiting for it, and carries them to another."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import NamedTuple

from pyfuse_cl.runtime import CHUNK_BYTES, Staging
from pyfuse_cl.stream.arrivals import Arrival
from pyfuse_cl.stream.checks import first_failure
from pyfuse_cl.stream.reading import flush_cells, stored
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Cell, Check

# A move depends on no rank, only on its source device, so waiting for a turn needs no gate.
_moves_in_flight = threading.Semaphore(32)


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
    staging = tape.queue.stock.take(sum(run.size * run.cell.dtype.itemsize for run in runs))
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
                queue.stock.write(buffer, start, staging, slice(start, start + CHUNK_BYTES))
            failure = first_failure(checks, source)
            arrival.end(failure.error if failure else None)
        except BaseException as error:
            arrival.end(error)
        finally:
            _moves_in_flight.release()

    _moves_in_flight.acquire()
    arrival.start()
    try:
        threading.Thread(target=carry, name="pyfuse_cl move", daemon=False).start()
    except RuntimeError:
        carry()  # No thread can start, as when the interpreter is exiting.
    return arrival.cell(destination, 0, run.size, run.cell.dtype)
