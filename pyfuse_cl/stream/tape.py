"""A device's pending ops, and the one path by which they are flushed."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING

from pyfuse_cl.errors import BuildError, DeviceError, LaunchError
from pyfuse_cl.graph import Instruction
from pyfuse_cl.runtime import Device, queue_of
from pyfuse_cl.stream.checks import inherit_checks, spread_errors
from pyfuse_cl.stream.cutting import loop_cut
from pyfuse_cl.stream.executables import CAUTIONS, Executables
from pyfuse_cl.stream.selection import select
from pyfuse_cl.stream.values import Value

if TYPE_CHECKING:
    from pyfuse_cl.stream.arrivals import Arrival

PENDING_OPS = 2048
MOST_PENDING_OPS = 8192  # while no loop shows where to cut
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
        self.lock = threading.RLock()
        self.pending: list[Value] = []
        self.arriving: dict[Value, tuple[Arrival, int]] = {}  # neither pending nor stored yet
        self.limit = PENDING_OPS
        self.executables = Executables(self.queue)
        self._new_bytes = 0
        self._last_cut: tuple[list[Instruction | None], int] = ([], 0)
        self._warned = False

    def flush(
        self, roots: Collection[Value], optional: Collection[Value] = (), origin: str = A_FLUSH
    ) -> None:
        """Submit the work that stores `roots`. If it fails, what did not run is still pending.

        If a root needs a value that has not arrived, this waits for it, with `lock` released.
        """
        blocked = self._wait_for_inputs(roots) if self.arriving else ()
        caution, frugal = 0, False
        while True:
            try:
                self._submit(roots, optional, blocked, caution, frugal, origin)
                break
            except MemoryError:
                if frugal or optional:
                    raise
                frugal = True  # The roots may fit without the named values on the way to them.
            except (BuildError, LaunchError) as refusal:
                caution += 1
                if caution == len(CAUTIONS):
                    raise
                cause = str(refusal).splitlines()[0]
        if caution and not self._warned:
            self._warned = True
            warnings.warn(f"{cause} It ran {CAUTIONS[caution]}.", RuntimeWarning, stacklevel=2)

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
        caution: int,
        frugal: bool,
        origin: str,
    ) -> None:
        selection = select(self.pending, roots, optional, self.target, blocked, frugal)
        try:
            if selection.suspect:
                if spread_errors(self.pending):
                    self.pending = [value for value in self.pending if value.instruction]
                    selection = select(self.pending, roots, optional, self.target, blocked, frugal)
                inherit_checks(selection.values, self.queue)
            if selection.values:
                for value in selection.kept:
                    if value.instruction:
                        value.origin = origin
                executable = self.executables.get(selection, caution)
                values = selection.with_stand_ins() if selection.deferred else selection.values
                executable.run(values, executable.pack(selection.scalars))
                self.queue.submit()
            self.pending = selection.remaining
        except BaseException:
            self.pending = [value for value in self.pending if value.instruction]
            raise
        for value in selection.deferred:
            value.deferrals += 1

    def flush_each(
        self, roots: Collection[Value], optional: Sequence[Value], origin: str = A_FLUSH
    ) -> Exception | None:
        """`flush`, but a value that cannot be computed fails alone. Returns the first error."""
        if roots and self.arriving:
            # What another rank waits for may need a call that this one has yet to make.
            roots = set(roots).difference(self._blocked(by_others=True))
        try:
            self.flush(roots, optional, origin)
        except (DeviceError, MemoryError):
            pass  # Find out below which values are to blame.
        else:
            return None
        first = None
        wanted = {*roots, *optional}
        for value in [value for value in self.pending if value in wanted]:
            try:
                if value.instruction:
                    self.flush([value] if value in roots else (), [value], origin)
            except (DeviceError, MemoryError) as error:
                value.fail(error.with_traceback(None))
                spread_errors(self.pending)
                self.pending = [other for other in self.pending if other.instruction]
                first = first or error
        return first

    def relieve(self) -> None:
        """Run the older pending ops, because there are too many."""
        instructions = [value.instruction for value in self.pending]
        cut = self._last_cut[1] if instructions == self._last_cut[0] else loop_cut(self.pending)
        if cut is None and self.limit < MOST_PENDING_OPS:
            self.limit = min(2 * self.limit, MOST_PENDING_OPS)
            return
        cut = cut or len(instructions)
        self._last_cut = (instructions, cut)
        needed = {value for value in self.pending if value.live}
        for value in reversed(self.pending[cut:]):
            if value in needed:
                needed.update(value.inputs)
        older = [value for value in self.pending[:cut] if value in needed]
        self.flush_each((), older, "the limit on pending ops")
        # Values that are cheaper to compute than to store may have stayed behind.
        left = len(self.pending)
        self.limit = max(PENDING_OPS, len(instructions) if left < len(instructions) else 2 * left)
        if cut == len(instructions):
            self.limit = left + PENDING_OPS

    def note_memory(self, nbytes: int) -> None:
        """Call as arrays are stored. Flushes if pending ops keep too many dropped ones alive."""
        self._new_bytes += nbytes
        bound = min(PINNED_BYTES, self.target.memory_bytes // 16)
        if self._new_bytes < bound // 4:
            return
        self._new_bytes = 0
        stored = {x for v in self.pending for x in v.inputs if type(x) is Value and x.buffer}
        if sum(value.nbytes for value in stored if not value.live) >= bound:
            live = [value for value in self.pending if value.live]
            self.flush_each((), live, "the limit on memory that pending ops hold")
