"""Waits for other ranks and devices, all of which pass through one gate.

A rank that blocks while it holds work that another rank waits for would hang both. So effects start
when they are called, and whatever may wait for another rank passes through `gate`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from pyfuse_cl.stream.arrivals import Arrival, held_up, receive, underway
from pyfuse_cl.stream.checks import raise_again, unreported
from pyfuse_cl.stream.context import current, tapes
from pyfuse_cl.stream.retrying import submit_each
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value

_Result = TypeVar("_Result")


def gate(block: Callable[[], _Result], *, every_thread: bool = False) -> _Result:
    """Submit the pending work that can run, then call `block`. No tape's lock may be held.

    Without `every_thread`, only this thread's streams are flushed: cutting another thread's chain
    of ops at a chance point would cost a new kernel each time.
    """
    own = current.get().numbers
    for tape in tapes():
        with tape.lock:
            live = [value for value in tape.live_values() if every_thread or value.stream in own]
            if live:
                submit_each(tape, (), live, "a wait for another rank or device")
    return block()


def wait_for(arrival: Arrival) -> None:
    if not arrival.ended.is_set:
        gate(lambda: arrival.ended.wait(arrival.watch))


def announcement_of(arrival: Arrival) -> Any:
    """Waits for it, but not for the data. Raises the error of an arrival that ends without one."""
    if not arrival.announced.is_set:
        gate(lambda: arrival.announced.wait(arrival.watch))
    if arrival.announcement is None and arrival.error is not None:
        raise_again(arrival.error)
    return arrival.announcement


def wait_for_rank() -> None:
    """Wait for this rank's arrivals, and raise the first of their errors that nobody has seen."""
    own = current.get().rank
    for arrival in list(underway):
        if arrival.rank is own:
            wait_for(arrival)
    errors = [error for error, rank in list(unreported.items()) if rank is own]
    for error in errors:
        unreported.pop(error, None)
    if errors:
        raise_again(errors[0])


def wait_unlocked(tape: Tape, arrival: Arrival) -> None:
    """Gives up the tape's lock meanwhile: the threads that want it may be those waited for."""
    depth = 0
    try:
        with contextlib.suppress(RuntimeError):  # This thread holds the lock no more.
            while not arrival.ended.is_set:
                tape.lock.release()
                depth += 1
        wait_for(arrival)
    finally:
        for _ in range(depth):
            tape.lock.acquire()
    receive(tape.arriving)


def wait_for_inputs(tape: Tape, roots: Collection[Value]) -> None:
    """Until every root can run."""
    receive(tape.arriving)
    while True:
        blocked = held_up(tape.pending, tape.arriving)
        awaited = [blocked[root] for root in roots if root in blocked]
        if not awaited:
            return
        wait_unlocked(tape, awaited[0])
