"""Charges every moment of one thread's wall clock to a line of the user's, and to a kind of work.

It samples: whatever the thread is doing is charged for the time since the last sample. Another
thread takes them, but cannot while compiled code holds the GIL. So the metered thread takes one
too, if one is due, as it begins or ends anything that it announces.
"""

from __future__ import annotations

import _thread
import time
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from pyfuse_cl import events
from pyfuse_cl.caller import Line
from pyfuse_cl.hybrid.internals import frames_by_thread
from pyfuse_cl.hybrid.policy import the_policy
from pyfuse_cl.hybrid.users import PACKAGE_PATHS, calling_frame, is_users
from pyfuse_cl.scripting.parties import name_of, public_name

INTERVAL = 0.002  # seconds
NOWHERE = Line("", 0)

DEVICE, COMPILING, TRANSFERS, NUMPY = "device", "compiling", "transfers", "large NumPy"
LIBRARY, PYTHON, STARTING = "libraries", "Python", "starting"
_KINDS = {
    **dict.fromkeys(("launch", "read", "synchronize", "wait"), DEVICE),
    **dict.fromkeys(("compile", "plan", "search"), COMPILING),
    **dict.fromkeys(("spill", "transfer"), TRANSFERS),
    "numpy": NUMPY,
    "open": STARTING,
}
DEMOTED = "its loop waits too often for the device to pay"
_DETAILS = {"open": "opening the device", "spill": "the device's memory is full"}


class Charge(NamedTuple):
    line: Line
    kind: str
    detail: str  # a library's function, or a reason


class _Span:
    __slots__ = ("_meter", "_what")

    def __init__(self, meter: Meter, what: tuple[str, str]) -> None:
        self._meter, self._what = meter, what

    def __enter__(self) -> None:
        if self._meter.poll():
            self._meter.spans.append(self._what)

    def __exit__(self, *raised: object) -> None:
        if self._meter.poll():
            self._meter.spans.pop()


class Meter:
    """While it is entered, it is the one of `events.meters`."""

    def __init__(self, start_up: float = 0) -> None:
        self.seconds: dict[Charge, float] = {Charge(NOWHERE, STARTING, "pyfuse_cl"): start_up}
        self.nbytes: Counter[Line] = Counter()
        self.counts: Counter[str] = Counter()
        self.spans: list[tuple[str, str]] = []
        self._callees: dict[int, tuple[int, Any]] = {}  # by the frame that is calling a library
        self._is_running = True
        self._thread, self._lock = _thread.get_ident(), _thread.allocate_lock()

    def __enter__(self) -> Meter:
        self._last, self._outer = time.perf_counter(), events.meters[:]
        events.meters[:] = [self]
        _thread.start_new_thread(self._keep_sampling, ())
        return self

    def __exit__(self, *raised: object) -> None:
        self._sample(calling_frame())
        events.meters[:], self._is_running = self._outer, False

    def doing(self, what: str, detail: str = "") -> _Span:
        return _Span(self, (what, detail))

    def count(self, name: str, amount: int) -> None:
        self.counts[name] += amount
        if name.startswith("bytes"):
            self.nbytes[_line_of(_split(calling_frame())[0])] += amount

    def calling(self, callee: Any, after: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A compiled function has no frame to be known by. Returns what to do with its result."""
        frame = calling_frame()
        if frame is None or not self.poll():
            return after
        key = id(frame)
        self._callees[key] = frame.f_lineno, callee

        def ended(found: Any) -> Any:
            self.poll()
            self._callees.pop(key, None)
            return after(found)

        return ended

    def poll(self) -> bool:
        """Takes a sample if one is due. Returns whether this is the metered thread."""
        if _thread.get_ident() != self._thread:
            return False
        if time.perf_counter() - self._last > INTERVAL:
            self._sample(calling_frame())
        return True

    def _keep_sampling(self) -> None:
        while self._is_running:
            time.sleep(2 * INTERVAL)
            if self._is_running and time.perf_counter() - self._last > 2 * INTERVAL:
                self._sample(frames_by_thread().get(self._thread))

    def _sample(self, innermost: FrameType | None) -> None:
        if self._lock.acquire(False):
            try:
                spans, (user, called) = self.spans[:], _split(innermost)
                charge = Charge(_line_of(user), *self._kind(spans, user, called))
                now = time.perf_counter()
                self.seconds[charge] = self.seconds.get(charge, 0) + now - self._last
                self._last = now
            finally:
                self._lock.release()

    def _kind(
        self, spans: Any, user: FrameType | None, called: FrameType | None
    ) -> tuple[str, str]:
        if spans:
            what, detail = spans[-1]
            if _KINDS[what] == DEVICE and ("transfer", "") in spans:
                what = "transfer"
            if what == "transfer" and ("spill", "") in spans:
                what = "spill"
            return _KINDS[what], detail or _DETAILS.get(what, "")
        if user is None:
            return STARTING, "pyfuse_cl"
        number, callee = self._callees.get(id(user), (0, None))
        if number == user.f_lineno:
            return LIBRARY, name_of(callee)
        module = "" if called is None else str(called.f_globals.get("__name__"))
        is_numpys = called is None or module.startswith("numpy._core")
        if is_numpys and _line_of(user) in the_policy().demoted:
            return NUMPY, DEMOTED
        if called is None:
            return PYTHON, ""
        if module.startswith("IPython"):
            return STARTING, "the cell"
        if called.f_code.co_filename.startswith("<frozen importlib"):
            return STARTING, "imports"
        return LIBRARY, public_name(module, called.f_code.co_qualname)


def _split(frame: FrameType | None) -> tuple[FrameType | None, FrameType | None]:
    """The innermost frame of the user's, and what it called: a library's, if it called any."""
    called = None
    while frame is not None and not is_users(frame):
        if not frame.f_code.co_filename.startswith(PACKAGE_PATHS):
            called = frame
        elif not frame.f_code.co_filename.endswith("blocks.py"):
            called = None  # Whatever our own code calls is part of recording.
        frame = frame.f_back
    return frame, called


def _line_of(frame: FrameType | None) -> Line:
    return NOWHERE if frame is None else Line(frame.f_code.co_filename, frame.f_lineno or 0)
