"""The one record of what ran. With no record open, reporting to it is a test of an empty list."""

import threading
from collections import Counter, deque
from dataclasses import dataclass
from typing import Literal, Protocol

CounterName = Literal[
    "launches", "compiles", "searches", "host_calls", "bytes_to_device", "bytes_to_host"
]

_MOST_UNREAD_TIMERS = 1024


class Timer(Protocol):
    """The device's clock around one launch."""

    def finished(self) -> bool:
        """Whether `seconds` would return at once."""

    def seconds(self) -> float:
        """Wait for the launch, and return how long the device spent on it."""


@dataclass(frozen=True)
class KernelTotals:
    """The sums over every launch of the kernels that share a label."""

    launches: int = 0
    seconds: float = 0.0
    bytes_moved: int = 0


class Record:
    """What every thread did between `open` and `close`."""

    def __init__(self) -> None:
        self.counts: Counter[CounterName] = Counter()
        self.held_bytes = 0
        self.peak_bytes = 0
        self._totals: dict[str, KernelTotals] = {}
        self._unread: deque[tuple[str, int, Timer]] = deque()

    def open(self) -> None:
        with _lock:
            open_records.append(self)

    def close(self) -> None:
        with _lock:
            open_records.remove(self)

    def add_launch(self, label: str, bytes_moved: int, timer: Timer) -> None:
        self.counts["launches"] += 1
        self._unread.append((label, bytes_moved, timer))
        # Each timer keeps a driver's event alive, so a long profile reads them as it goes.
        while len(self._unread) > _MOST_UNREAD_TIMERS and self._unread[0][2].finished():
            self._read_oldest_timer()

    def kernel_totals(self) -> dict[str, KernelTotals]:
        """Totals by label. Waits for the launches that are still running."""
        with _lock:
            unread = list(self._unread)
        for _, _, timer in unread:
            timer.seconds()  # Waiting outside the lock lets other threads go on.
        with _lock:
            while self._unread:
                self._read_oldest_timer()
            return dict(self._totals)

    def _read_oldest_timer(self) -> None:
        label, bytes_moved, timer = self._unread[0]
        before = self._totals.get(label, KernelTotals())
        self._totals[label] = KernelTotals(
            before.launches + 1, before.seconds + timer.seconds(), before.bytes_moved + bytes_moved
        )
        self._unread.popleft()


open_records: list[Record] = []

# Re-entrant, because the garbage collector may free a buffer while the lock is held.
_lock = threading.RLock()


def count(name: CounterName, amount: int = 1) -> None:
    """Add to a counter of every open record."""
    if open_records:
        with _lock:
            for record in open_records:
                record.counts[name] += amount


def launched(label: str, bytes_moved: int, timer: Timer) -> None:
    """Report one kernel launch or on-device copy."""
    with _lock:
        for record in open_records:
            record.add_launch(label, bytes_moved, timer)


def memory_changed(change_in_bytes: int) -> None:
    """Report that device memory was taken (positive) or given back (negative)."""
    with _lock:
        for record in open_records:
            record.held_bytes += change_in_bytes
            record.peak_bytes = max(record.peak_bytes, record.held_bytes)
