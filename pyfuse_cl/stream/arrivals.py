"""Results that another thread delivers, and which pending values they hold up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyfuse_cl.runtime import Buffer, Latch
from pyfuse_cl.stream.checks import unreported
from pyfuse_cl.stream.values import Value

underway: dict[Arrival, None] = {}


class Arrival:
    """One run of an effect. It ends once, with buffers or an error, and that takes no lock."""

    def __init__(self, rank: object) -> None:
        self.rank = rank  # that started it
        self.buffers: dict[int, Buffer] = {}
        self.error: BaseException | None = None
        self.announcement: Any = None  # what is known of the results before their data is
        self.announced, self.ended = Latch(), Latch()
        self.watch: Callable[[], None] | None = None  # called during a wait, and may end it
        self.must_report = False  # If no read raises its error, `wait_for_rank` does.

    def begin(self) -> None:
        """Call just before handing it to the thread that will end it."""
        underway[self] = None

    def announce(self, announcement: object) -> None:
        self.announcement = announcement
        self.announced.set()

    def end(self, error: BaseException | None = None) -> None:
        if self.ended.is_set:
            return
        if error is not None:
            self.error = error.with_traceback(None)
            if self.must_report:
                unreported[error] = self.rank
        self.ended.set()
        self.announced.set()
        underway.pop(self, None)


Arriving = dict[Value, tuple[Arrival, int]]
"""Values that are neither pending nor stored yet, each with the number of its buffer."""


def receive(arriving: Arriving) -> None:
    """Give the values that have arrived their buffers, or their errors."""
    for value, (arrival, number) in list(arriving.items()):
        if arrival.ended.is_set:
            if arrival.error is None:
                value.buffer = arrival.buffers.pop(number)
            else:
                value.fail(arrival.error)
            del arriving[value]


def held_up(pending: list[Value], arriving: Arriving) -> dict[Value, Arrival]:
    """The pending values that cannot run yet, each with an arrival that it needs."""
    awaited = {value: arriving[value][0] for value in arriving}
    blocked: dict[Value, Arrival] = {}
    for reader in pending if awaited else ():
        for source in reader.inputs:
            if type(source) is Value and source in awaited:
                blocked[reader] = awaited[reader] = awaited[source]
                break
    return blocked
