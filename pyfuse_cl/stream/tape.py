"""A device's pending ops."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from typing import Any

from pyfuse_cl import config
from pyfuse_cl.caller import Line
from pyfuse_cl.graph import Options
from pyfuse_cl.planning import Planner
from pyfuse_cl.runtime import Device, DiskCache, queue_of
from pyfuse_cl.stream.arrivals import Arriving, held_up, receive
from pyfuse_cl.stream.checks import spread_errors
from pyfuse_cl.stream.dispatch import Dispatcher
from pyfuse_cl.stream.invariants import check_data, with_inputs
from pyfuse_cl.stream.selection import Selector
from pyfuse_cl.stream.strictness import is_strict
from pyfuse_cl.stream.values import Value
from pyfuse_cl.thresholds import PENDING_OPS


class Tape:
    """Shared by every thread and stream that uses the device. `lock` guards it and its values."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.queue = queue_of(device)
        self.target = self.queue.target
        self.lock: Any = threading.RLock()
        self.pending: list[Value] = []
        self.arriving: Arriving = {}
        self.constants: dict[object, tuple[Value, object]] = {}  # each with its claim
        self.tables: dict[object, list[tuple[Value, object, Any]]] = {}  # and these with a form
        self.usual_options: Options | None = None  # the latest that leave the order of ops free
        self.selector = Selector(self.target)
        self.dispatcher = Dispatcher(self.selector, Planner(self.queue, DiskCache()))
        self.limit, self.new_bytes, self.passed_over = PENDING_OPS, 0, 0  # for limits.py
        self.ops = self.points = 0  # ever recorded
        self.warned = False  # of a fallback
        self.spill: Callable[[], bool] | None = None  # frees some memory, and says if it could
        self.is_checked, self.is_narrow = config.is_checked(), not self.target.float64

    @property
    def float64(self) -> bool:
        """Whether results are given float64 where NumPy has it, and not float32 in its place."""
        return not self.is_narrow or is_strict()

    def run(
        self,
        roots: Collection[Value],
        optional: Collection[Value],
        origin: str | Line,
        leave: int,
        fallback: int,
        low_memory: bool,
    ) -> None:
        """Selects and launches, once. If that fails, what did not run is still pending."""
        selector = self.selector
        blocked: Collection[Value] = ()
        if self.arriving:
            receive(self.arriving)
            blocked = held_up(self.pending, self.arriving)
        watched = with_inputs(self.pending) if self.is_checked else None
        try:
            chosen = selector.select(self.pending, roots, optional, blocked, low_memory)
            if selector.suspect and spread_errors(self.pending):
                chosen = selector.select(self.pending, roots, optional, blocked, low_memory)
            end = 0
            if chosen:
                end = self.dispatcher.run(chosen, min(leave, len(chosen) // 2), fallback)
                self.queue.submit()
            for index in range(end):
                value = chosen[index]
                if value.buffer is not None:
                    value.origin = origin
            self.pending = selector.remaining(self.pending, chosen, end)
        except BaseException:
            self.forget_finished()
            raise
        finally:
            if watched is not None:
                check_data(watched, self.pending, self.arriving)

    def forget_finished(self) -> None:
        self.pending = [value for value in self.pending if value.operation is not None]

    def live_values(self) -> list[Value]:
        """The pending values that arrays point to."""
        live = []
        for value in self.pending:
            if value.operation is not None and value.is_live():
                live.append(value)
        return live

    def is_read(self, value: Value) -> bool:
        """Whether a pending op reads it."""
        for reader in self.pending:
            for source in reader.inputs:
                if source is value:
                    return True
        return False
