"""The one record of what ran. With no record open, reporting to it is a test of an empty list."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from pyfuse_cl.caller import Line, calling_line
from pyfuse_cl.forking import free_in_children

CounterName = Literal[
    "launches", "compiles", "searches", "host_calls", "bytes_to_device", "bytes_to_host"
]
Activity = Literal[
    "record", "plan", "search", "compile", "launch", "read", "synchronize", "wait", "host call"
]

MOST_SPANS = 200_000
LONGEST_RECORDING = 5e-4  # seconds before an op. A longer gap was spent in the program's own code.
_MOST_UNREAD_TIMERS = 64


class Timer(Protocol):
    """The device's clock around one command."""

    @property
    def device(self) -> Any: ...

    def finished(self) -> bool:
        """Whether `times` would return at once."""

    def times(self) -> tuple[float, float, float]:
        """Wait, and return the nanosecond when it was queued, started and ended, or NaN."""


@dataclass(frozen=True)
class KernelTotals:
    """The sums over every launch of the kernels that share a label."""

    launches: int = 0
    seconds: float = 0.0
    bytes_moved: int = 0

    def __add__(self, other: KernelTotals) -> KernelTotals:
        return KernelTotals(
            self.launches + other.launches,
            self.seconds + other.seconds,
            self.bytes_moved + other.bytes_moved,
        )


class Span(NamedTuple):
    """A stretch of time on one track of a trace."""

    device: Any  # None for the host
    track: str
    name: str
    start: float
    end: float
    nbytes: int = 0
    line: Line | None = None


class Record:
    """What every thread did between `open` and `close`."""

    def __init__(self, private: bool = False) -> None:
        self.private = private
        self.counts: Counter[CounterName] = Counter()
        self.not_replayed: Counter[tuple[str, str]] = Counter()  # by function and reason
        self.held_bytes = 0
        self.peak_bytes = 0
        self.opened = time.perf_counter()
        self.closed: float | None = None
        self.dropped_spans = 0
        self._totals: defaultdict[tuple[Any, str], KernelTotals] = defaultdict(KernelTotals)
        self._lines: dict[tuple[Line, Activity], tuple[int, float]] = {}
        self._spans: list[tuple[Span, bool]] = []  # each with whether the device timed it
        self._epochs: dict[Any, float] = {}
        self._clock_offsets: dict[Any, float] = {}
        self._unread: deque[tuple[Timer, str, str, int, float]] = deque()

    def open(self) -> None:
        with _lock:
            open_records.append(self)

    def close(self) -> None:
        with _lock:
            if self in open_records:
                open_records.remove(self)
            self.closed = time.perf_counter()

    def add_command(self, timer: Timer, track: str, name: str, nbytes: int) -> None:
        self._unread.append((timer, track, name, nbytes, time.perf_counter()))
        # Each timer keeps a driver's event alive, so a long profile reads them as it goes.
        while len(self._unread) > _MOST_UNREAD_TIMERS and self._unread[0][0].finished():
            self._read_oldest_timer()

    def add_span(self, span: Span, by_device: bool = False) -> None:
        if len(self._spans) < MOST_SPANS:
            self._spans.append((span, by_device))
        else:
            self.dropped_spans += 1

    def add_to_line(self, line: Line | None, what: Activity, amount: int, seconds: float) -> None:
        if line is not None:
            so_far, spent = self._lines.get((line, what), (0, 0.0))
            self._lines[line, what] = so_far + amount, spent + seconds

    def line_totals(self) -> dict[tuple[Line, Activity], tuple[int, float]]:
        """How often each of the user's lines caused each activity, and the seconds that it took."""
        with _lock:
            return dict(self._lines)

    def kernel_totals(self) -> dict[tuple[Any, str], KernelTotals]:
        """Totals by device and label. Waits for the launches that are still running."""
        self._read_timers()
        with _lock:
            return dict(self._totals)

    def spans(self) -> list[Span]:
        """Every span, by the host's clock. Waits for the commands that are still running."""
        self._read_timers()
        with _lock:
            shifts = [self._clock_offsets[s.device] if own else 0 for s, own in self._spans]
            return [
                span._replace(start=span.start + shift, end=span.end + shift)
                for (span, _), shift in zip(self._spans, shifts, strict=True)
            ]

    def _read_timers(self) -> None:
        with _lock:
            unread = list(self._unread)
        for timer, *_ in unread:
            timer.times()  # Waiting outside the lock lets other threads go on.
        with _lock:
            while self._unread:
                self._read_oldest_timer()

    def _read_oldest_timer(self) -> None:
        timer, track, name, nbytes, reported = self._unread[0]
        device, times = timer.device, timer.times()
        if not math.isnan(times[0]):
            # Some clocks count from 1970, which leaves a float too few digits.
            self._epochs.setdefault(device, times[0])
        queued, start, end = ((own - self._epochs.get(device, 0)) * 1e-9 for own in times)
        if track == "kernels":
            self._totals[device, name] += KernelTotals(1, end - start, nbytes)
        if not math.isnan(start):
            # A command is reported after it is queued, so the least difference is the truest.
            offset = min(self._clock_offsets.get(device, math.inf), reported - queued)
            self._clock_offsets[device] = offset
            self.add_span(Span(device, track, name, start, end, nbytes), by_device=True)
        self._unread.popleft()


class Meter(Protocol):
    """Follows what the host is busy with. Unlike a record, it costs nothing for each op."""

    def doing(self, what: str, detail: str = "") -> AbstractContextManager[None]: ...

    def count(self, name: CounterName, amount: int) -> None: ...

    def calling(self, callee: Any, after: Callable[[Any], Any]) -> Callable[[Any], Any]: ...


open_records: list[Record] = []
meters: list[Meter] = []  # at most one

# Re-entrant, because the garbage collector may free a buffer while the lock is held.
_lock = free_in_children(threading.RLock())
_private: ContextVar[Record | None] = ContextVar("private record", default=None)
_NOTHING = contextlib.nullcontext()


class _Account(threading.local):
    seconds = 0.0  # that the thread's activities have been charged
    until = 0.0  # when it last recorded an op or ended an activity


_account = _Account()


def _listeners() -> Sequence[Record]:
    private = _private.get()
    return [private] if private else [record for record in open_records if not record.private]


@contextlib.contextmanager
def private_record() -> Iterator[Record]:
    """A record of this thread's work alone, which other records do not see."""
    record = Record(private=True)
    outer = _private.get()
    try:
        _private.set(record)
        record.open()
        yield record
    finally:
        _private.set(outer)
        record.close()


def count(name: CounterName, amount: int = 1) -> None:
    """Add to a counter of every open record."""
    if meters:
        meters[0].count(name, amount)
    if open_records:
        line = calling_line() if name == "host_calls" else None
        with _lock:
            for record in _listeners():
                record.counts[name] += amount
                record.add_to_line(line, "host call", amount, math.nan)


def not_replayed(function: str, reason: str) -> None:
    """Report that a jitted function ran its Python."""
    with _lock:
        for record in _listeners():
            record.not_replayed[function, reason] += 1


def recorded() -> None:
    """Report an op. It is charged for the time since the one before, but not for this call."""
    gap = time.perf_counter() - _account.until
    line, seconds = calling_line(), gap if gap < LONGEST_RECORDING else 0.0
    with _lock:
        for record in _listeners():
            record.add_to_line(line, "record", 1, seconds)
    _account.until = time.perf_counter()


def launched(label: str, bytes_moved: int, timer: Timer) -> None:
    """Report one kernel launch or on-device copy, as soon as it is enqueued."""
    with _lock:
        for record in _listeners():
            record.counts["launches"] += 1
            record.add_command(timer, "kernels", label, bytes_moved)


def transferred(to_device: bool, nbytes: int, timer: Timer) -> None:
    """Report a command that moves bytes over the bus, as soon as it is enqueued."""
    with _lock:
        for record in _listeners():
            record.add_command(timer, "transfers", "upload" if to_device else "download", nbytes)


def memory_changed(change_in_bytes: int) -> None:
    """Report that device memory was taken (positive) or given back (negative)."""
    with _lock:
        for record in _listeners():
            record.held_bytes += change_in_bytes
            record.peak_bytes = max(record.peak_bytes, record.held_bytes)


def activity(what: Activity, amount: int = 1) -> AbstractContextManager[None]:
    """Around something that holds up the calling thread. The user's line is charged for it."""
    return _Charge(what, amount) if open_records else metered(what)


def metered(what: str, detail: str = "") -> AbstractContextManager[None]:
    return meters[0].doing(what, detail) if meters else _NOTHING


def transferring(device: Any, to_device: bool, nbytes: int) -> AbstractContextManager[None]:
    """Around a transfer that the host drives from start to end, beside the device's queue."""
    if not open_records:
        return _NOTHING
    name = "upload" if to_device else "download"
    return _timed(_listeners(), Span(device, "transfers", name, 0, 0, nbytes))


def collective(job: Callable[[], None], rank: int, call: object, nbytes: int) -> Callable[[], None]:
    """`job`, timed for the records that are open now, whenever and wherever it runs."""
    if not open_records:
        return job
    span = Span(None, f"collectives of rank {rank}", str(call), 0, 0, nbytes, calling_line())
    return _timed(_listeners(), span)(job)


@contextlib.contextmanager
def _timed(records: Sequence[Record], span: Span) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        span = span._replace(start=start, end=time.perf_counter())
        with _lock:
            for record in records:
                record.add_span(span)


class _Charge:
    """A read is not charged again for the planning, compiles and launches inside it."""

    __slots__ = ("_amount", "_before", "_line", "_records", "_start", "_what")

    def __init__(self, what: Activity, amount: int) -> None:
        self._what: Activity = what
        self._amount, self._records, self._line = amount, _listeners(), calling_line()

    def __enter__(self) -> None:
        self._start, self._before = time.perf_counter(), _account.seconds

    def __exit__(self, *raised: object) -> None:
        end, thread = time.perf_counter(), threading.current_thread().name
        whole, inner = end - self._start, _account.seconds - self._before
        span = Span(None, thread, self._what, self._start, end, 0, self._line)
        with _lock:
            for record in self._records:
                record.add_span(span)
                record.add_to_line(self._line, self._what, self._amount, whole - inner)
        _account.seconds, _account.until = self._before + whole, time.perf_counter()
