"""A device's pending ops, and the one path by which they are flushed."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from pyfuse_cl import events
from pyfuse_cl.caller import Line, warn
from pyfuse_cl.errors import BuildError, DeviceError, LaunchError
from pyfuse_cl.graph import Options
from pyfuse_cl.runtime import Device, DiskCache, queue_of
from pyfuse_cl.stream.checks import spread_errors
from pyfuse_cl.stream.dispatch import Dispatcher
from pyfuse_cl.stream.planning import FALLBACKS, Planning
from pyfuse_cl.stream.selection import Selector
from pyfuse_cl.stream.values import Value

if TYPE_CHECKING:
    from pyfuse_cl.stream.arrivals import Arrival

PENDING_OPS = 4096
FREELY_PASSED_OPS = 128  # that a flush may leave pending at no charge
MOST_PASSED_OPS = 16384  # in all, by flushes that leave more
PINNED_BYTES = 64 * 2**20  # of dropped arrays that pending ops still read
A_FLUSH = "a flush"

# Tells apart the ranks that are threads of one process. Elsewhere it is None.
party: ContextVar[object] = ContextVar("party", default=None)


class Tape:
    """Shared by every thread and stream that uses the device. `lock` guards it and its values."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.queue = queue_of(device)
        self.target = self.queue.target
        self.lock: Any = threading.RLock()
        self.pending: list[Value] = []
        self.arriving: dict[Value, tuple[Arrival, int]] = {}  # neither pending nor stored yet
        self.constants: dict[object, tuple[Value, object]] = {}  # each with its claim
        self.limit = PENDING_OPS
        self.usual_options: Options | None = None  # the latest that leave the order of ops free
        self.selector = Selector(self.target)
        self.dispatcher = Dispatcher(self.queue, self.selector, Planning(self.queue, DiskCache()))
        self._new_bytes = self._passed = 0
        self._warned = False

    def flush(
        self,
        roots: Collection[Value],
        optional: Collection[Value] = (),
        origin: str | Line = A_FLUSH,
        leave: int = 0,
    ) -> None:
        """Submit the work that stores `roots`. If it fails, what did not run is still pending.

        If a root needs a value that has not arrived, this waits for it, with `lock` released.
        About the last `leave` ops stay pending even so.
        """
        blocked = self._wait_for_inputs(roots) if self.arriving else ()
        fallback, low_memory = 0, False
        while True:
            try:
                with events.activity("launch"):
                    self._submit(roots, optional, blocked, fallback, low_memory, origin, leave)
                break
            except MemoryError:
                if low_memory or optional:
                    raise
                low_memory = True  # The roots may fit without the named values on the way to them.
            except (BuildError, LaunchError) as refusal:
                fallback += 1
                if fallback == len(FALLBACKS):
                    raise
                cause = str(refusal).splitlines()[0]
        if fallback and not self._warned:
            self._warned = True
            warn(f"{cause} It ran {FALLBACKS[fallback]}.")

    def receive(self) -> None:
        """Give the values that have arrived their buffers, or their errors."""
        for value, (arrival, number) in list(self.arriving.items()):
            if arrival.done:
                if arrival.error is None:
                    value.buffer = arrival.buffers.pop(number)
                else:
                    value.fail(arrival.error)
                del self.arriving[value]

    def wait_for(self, arrival: Arrival) -> None:
        """Other threads use the tape meanwhile: they may be the ranks that are waited for."""
        depth = 0
        try:
            with contextlib.suppress(RuntimeError):  # This thread holds the lock no more.
                while not arrival.done:
                    self.lock.release()
                    depth += 1
            arrival.wait()
        finally:
            for _ in range(depth):
                self.lock.acquire()
        self.receive()

    def _blocked(self, *, by_others: bool = False) -> dict[Value, Arrival]:
        """The pending values that cannot run yet, each with an arrival that it needs."""
        self.receive()
        own = party.get()
        awaited = {
            value: arrival
            for value, (arrival, _) in self.arriving.items()
            if not (by_others and arrival.party is own)
        }
        blocked: dict[Value, Arrival] = {}
        for value in self.pending if awaited else ():
            for source in value.inputs:
                if type(source) is Value and source in awaited:
                    blocked[value] = awaited[value] = awaited[source]
                    break
        return blocked

    def _wait_for_inputs(self, roots: Collection[Value]) -> Collection[Value]:
        """Returns the values that are blocked still."""
        while True:
            blocked = self._blocked()
            arrival = next((blocked[root] for root in roots if root in blocked), None)
            if arrival is None:
                return blocked
            self.wait_for(arrival)

    def _submit(
        self,
        roots: Collection[Value],
        optional: Collection[Value],
        blocked: Collection[Value],
        fallback: int,
        low_memory: bool,
        origin: str | Line,
        leave: int,
    ) -> None:
        selector = self.selector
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
            self._forget_finished()
            raise

    def _forget_finished(self) -> None:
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

    def flush_each(
        self,
        roots: Collection[Value],
        optional: Sequence[Value],
        origin: str = A_FLUSH,
        leave: int = 0,
    ) -> Exception | None:
        """`flush`, but a value that cannot be computed fails alone. Returns the first error."""
        if roots and self.arriving:
            # What another rank waits for may need a call that this one has yet to make.
            roots = set(roots).difference(self._blocked(by_others=True))
        try:
            self.flush(roots, optional, origin, leave)
        except (DeviceError, MemoryError):
            pass  # Find out below which values are to blame.
        else:
            return None
        first = None
        wanted = {*roots, *optional}
        for value in [value for value in self.pending if value in wanted]:
            try:
                if value.operation is not None:
                    self.flush([value] if value in roots else (), [value], origin)
            except (DeviceError, MemoryError) as error:
                value.fail(error.with_traceback(None))
                spread_errors(self.pending)
                self._forget_finished()
                first = first or error
        return first

    def relieve(self, origin: str = "the limit on pending ops") -> None:
        """Run all but the latest quarter of the pending ops, whose uses are not known yet."""
        self.flush_each((), self.live_values(), origin, len(self.pending) // 4)
        # Values that are cheaper to compute than to store may have stayed behind.
        self.limit = max(PENDING_OPS, len(self.pending) + PENDING_OPS // 2)
        self._passed = 0

    def note_passed_over(self) -> None:
        """Call after a flush. Each walks past all that is pending, so that must not pile up."""
        if len(self.pending) <= FREELY_PASSED_OPS:
            self._passed = 0
            return
        self._passed += len(self.pending)
        if self._passed > MOST_PASSED_OPS:
            self.relieve("the limit on ops that reads pass over")

    def note_memory(self, nbytes: int) -> None:
        """Call as arrays are stored. Flushes if pending ops keep too many dropped ones alive."""
        self._new_bytes += nbytes
        bound = min(PINNED_BYTES, self.target.memory_bytes // 16)
        if self._new_bytes < bound // 4:
            return
        self._new_bytes = 0
        stored = {x for v in self.pending for x in v.inputs if type(x) is Value and x.buffer}
        if sum([value.nbytes for value in stored if not value.is_live()]) >= bound:
            self.flush_each((), self.live_values(), "the limit on memory that pending ops hold")
