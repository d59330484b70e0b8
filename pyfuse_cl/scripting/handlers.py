"""The program's signal handlers never run inside this package, where its arrays are half changed.

One that is due there waits for the program's next instruction, as it would for NumPy's C code.
"""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from traceback import walk_stack
from types import FrameType
from typing import Any

from pyfuse_cl.hybrid.users import PACKAGE_PATHS, is_users

_Handler = Callable[[int, FrameType | None], Any]
_set, _get = signal.signal, signal.getsignal
_waiting: dict[int, _Handler] = {}


class _Guarded:
    def __init__(self, handler: _Handler) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if frame is None or not _is_inside(frame):
            self.handler(number, frame)
            return
        _waiting[number] = self.handler
        if not isinstance(sys.gettrace(), _Tracer):
            _Tracer(frame)


class _Tracer:
    """Watches the program's frames until one of them runs, and then calls what has waited."""

    def __init__(self, frame: FrameType) -> None:
        self._before = sys.gettrace()
        self._frames = [
            (x, x.f_trace, x.f_trace_opcodes) for x, _ in walk_stack(frame) if is_users(x)
        ]
        for watched, _, _ in self._frames:
            watched.f_trace, watched.f_trace_opcodes = self, True
        sys.settrace(self)

    def __call__(self, frame: FrameType, *_: object) -> None:
        if not is_users(frame) or _is_inside(frame):
            return
        for watched, tracer, opcodes in self._frames:
            watched.f_trace, watched.f_trace_opcodes = tracer, opcodes
        sys.settrace(self._before)
        try:
            _deliver(frame)
        finally:
            frame.f_locals  # noqa: B018 (Before 3.13, a stale copy would be written back.)


def _deliver(frame: FrameType) -> None:
    if _waiting:
        number, handler = _waiting.popitem()
        try:
            sys.call_tracing(handler, (number, frame))
        finally:
            _deliver(frame)


def _is_inside(frame: FrameType) -> bool:
    inner = False
    for x, _ in walk_stack(frame):
        if is_users(x):
            return inner or _holds_a_lock()
        inner = inner or x.f_code.co_filename.startswith(PACKAGE_PATHS)
    return False


def _holds_a_lock() -> bool:
    """Compiled modules have no frames, so their locks tell. Neither may be loaded yet."""
    lock = getattr(sys.modules.get("pyfuse_cl.hybrid.storage"), "lock", None)
    context = sys.modules.get("pyfuse_cl.stream.context")
    return bool(lock and lock._is_owned()) or getattr(context, "is_holding_a_tape", bool)()


def _as_given(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _Guarded) else handler


def _signal(signalnum: Any, handler: Any) -> Any:
    handler = _as_given(handler)
    is_programs = callable(handler) and handler is not signal.default_int_handler
    return _as_given(_set(signalnum, _Guarded(handler) if is_programs else handler))


def begin() -> None:
    vars(signal).update(signal=_signal, getsignal=lambda signalnum: _as_given(_get(signalnum)))


def end() -> None:
    for number in signal.valid_signals():
        if isinstance(handler := _get(number), _Guarded):
            _set(number, handler.handler)
    vars(signal).update(signal=_set, getsignal=_get)
