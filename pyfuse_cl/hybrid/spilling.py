"""Moves the arrays that were least recently used to the host, when the device's memory runs short.

Half of it is kept for the temporaries of pending work. If that is too little, or other programs
have taken some, a flush that fails asks for more. The operands of the present call always stay.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from pyfuse_cl import events
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.handle.base import selection_of
from pyfuse_cl.hybrid.policy import the_policy
from pyfuse_cl.hybrid.storage import Storage, bytes_of, leave_device, lock, storages
from pyfuse_cl.stream import flush_cells, tape_for
from pyfuse_cl.stream.retrying import submit

_policy = the_policy()
_under_way: list[str] = []  # since each step may run short of memory in its turn


def _resident() -> list[Storage]:
    """The least recently used first."""
    found = [storage for storage in storages() if storage.on_device or storage.part is not None]
    return sorted(found, key=lambda storage: storage.last_use)


def _is_idle(storage: Storage) -> bool:
    return storage.last_use < _policy.clock and selection_of(storage.root) is None


def make_room() -> None:
    """Call it when more is committed than there is room for."""
    tape_for(None).spill = _after_a_shortage
    resident = _resident()
    taken, aim = sum(map(bytes_of, resident)), _policy.room * 3 // 4
    if taken > aim:
        with events.metered("spill"):
            # Pending work would keep the buffers of the arrays that leave.
            flush_cells([cell_of(x.root) for x in resident if selection_of(x.root) is None])
            for storage in filter(_is_idle, resident):
                if taken > aim * 3 // 4:
                    leave_device(storage)
                    taken -= bytes_of(storage)
    _policy.committed = taken


def _after_a_shortage() -> bool:
    """Between two tries of a flush. Returns whether another is worth making."""
    if not lock.acquire(blocking=False):  # Another thread is in the middle of a call.
        return False
    try:
        return _evict_some() or _compute_one_by_one()
    finally:
        lock.release()


def _evict_some() -> bool:
    """Only what is stored can go now, and only what no pending op reads would free anything."""
    if "evicting" in _under_way:
        return False
    leaving = []
    for storage in _resident():
        cell = cell_of(storage.root)
        is_stored = storage.on_device and _is_idle(storage) and cell.value.buffer is not None
        if is_stored and not cell.tape.is_read(cell.value):
            leaving.append((storage, cell.value))
    with _doing("evicting"):
        for storage, value in leaving[: len(leaving) // 2 + 1]:
            leave_device(storage)
            if not value.is_live():  # The flush that failed may still list it.
                value.buffer = None
    return bool(leaving)


def _compute_one_by_one() -> bool:
    """In the program's order, which needs no more at once than NumPy did. Each may evict others."""
    tape = tape_for(None)
    values = [] if _under_way else tape.live_values()
    with _doing("computing"):
        for value in values:
            if value.operation is not None:
                submit(tape, [value], (), "a shortage of memory", 0)
    if values:
        _policy.room = max(_policy.room // 2, _policy.largest_bytes)
    return bool(values)


@contextlib.contextmanager
def _doing(step: str) -> Iterator[None]:
    _under_way.append(step)
    try:
        with events.metered("spill"):
            yield
    finally:
        _under_way.pop()
