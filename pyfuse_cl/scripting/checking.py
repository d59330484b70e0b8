"""`run --check`: NumPy repeats each call of the device, and each value that is read is compared.

The device does just what it would unchecked: the same calls, fused and read at the same moments.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from pyfuse_cl.handle.access import form_of, is_element
from pyfuse_cl.handle.base import is_any_array
from pyfuse_cl.hybrid.users import user_frame
from pyfuse_cl.scripting.twins import Twins, TwinTable, unspecified

DIFFERS = 3  # the exit status
ALLOWED_ULPS = {2: 4, 4: 2**10, 8: 2**20}  # of a result's largest value, by the bytes of a real
MARGIN = 32  # times what the jitter did
_STEPS = np.array([1, -1, 2, 1], np.int8)  # in the last place, and biased as a driver's errors are
_BLOCK = 2**15  # elements, which stay in the cache

_EXACT = frozenset("""
    abs absolute add argmax argmin argsort array asarray astype concatenate copy digitize eq equal
    flatten floor ge getitem greater greater_equal gt iadd imul isin isub itruediv le less
    less_equal lt max maximum meshgrid min minimum mul multiply ne neg negative not_equal repeat
    roll round searchsorted setitem sort sqrt stack sub subtract tile truediv unique where
""".split())  # fmt: skip  # noqa: SIM905
"""Common calls that round as NumPy's do. To leave one out only makes the check less keen."""
_UNSPECIFIED = ("eigh", "eigsh", "qr", "svd")  # in the signs of their vectors

_AS_ON_THE_DEVICE: dict[str, Callable[..., Any]] = {
    "argpartition": lambda a, kth, axis=-1, *_, **__: np.argsort(a, axis, "stable"),
    "argsort": lambda a, axis=-1, *_, **named: np.argsort(a, axis, **_stably(named)),
    "empty": np.zeros,
    "empty_like": np.zeros_like,
    "partition": lambda a, kth, axis=-1, *_, **__: np.sort(a, axis),
    "unique_values": lambda x: np.unique(x, equal_nan=False),
}
"""Where NumPy leaves a choice open, this is the device's."""


def _stably(options: dict[str, Any]) -> dict[str, Any]:
    return {**options, "kind": None, "stable": True}


def _sort_in_place(a: Any, kth: Any, axis: int = -1, *_: Any, **__: Any) -> None:
    a.sort(axis)


def _line() -> str:
    frame = user_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "a library"


def _stop(how: str, writer: str) -> NoReturn:
    print(f"{_line()}: a value differs from NumPy's: {how}. It is from {writer}", file=sys.stderr)
    raise SystemExit(DIFFERS)


def _mapped(item: Any, convert: Callable[[Any], Any]) -> Any:
    if type(item) is dict:
        return {name: _mapped(own, convert) for name, own in item.items()}
    if type(item) in (tuple, list):
        return type(item)([_mapped(own, convert) for own in item])
    return convert(item)


def _results(ours: Any, *theirs: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(ours, tuple | list):
        for parts in zip(ours, *theirs, strict=True):
            yield from _results(*parts)
    else:
        yield ours, *theirs


def _nudge(x: Any) -> Any:
    """In place, in an array that owns its memory. Equal numbers stay equal, and short ones, which
    come of exact work, stay as they are. So do infinities."""
    if x.dtype.kind in "fc":
        size = x.real.itemsize
        flat = x.ravel("K").view(f"i{size}")
        for start in range(0, flat.size, _BLOCK):
            bits = flat[start : start + _BLOCK]
            bits += _STEPS[(bits ^ bits >> 2) & 3] * (bits & 4**size - 1 != 0)
    return x


def _owned(x: Any) -> Any:
    return x if type(x) is np.ndarray and x.base is None else np.array(x)


def _widened(x: Any) -> Any:
    """NumPy's own long sums of narrow floats drift, which only a wider one shows."""
    return x.astype(np.result_type(x, float), copy=False) if x.dtype.kind in "fc" else x


def difference(ours: Any, twins: Twins) -> str:
    """In words, or empty."""
    exact, jittered = twins.exact, twins.jittered
    if ours.shape != exact.shape:
        return f"its shape is {ours.shape}, and NumPy's is {exact.shape}"
    wrong, moved = ours != exact, jittered != exact
    if not wrong.any():
        return ""
    if exact.dtype.kind in "fc":
        limits, is_finite, gaps = np.finfo(exact.dtype), np.isfinite(exact), abs(jittered - exact)
        scale = float(abs(exact).max(initial=0, where=is_finite))
        allowed = scale * float(limits.eps) * ALLOWED_ULPS[limits.bits // 8] + float(limits.tiny)
        allowed += MARGIN * float(gaps.max(initial=0, where=np.isfinite(gaps)))
        wrong = ~np.isclose(ours, exact, 0, allowed, equal_nan=True)
        wrong &= np.isfinite(jittered) == is_finite
    elif np.count_nonzero(wrong & ~moved) <= min(MARGIN * moved.sum(), moved.size / MARGIN + 1):
        return ""
    if not wrong.any():
        return ""
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    place = f"{wrong.sum():,} of {wrong.size:,} elements differ. At {at} it" if at else "it"
    return f"{place} is {ours[at]}, and NumPy's is {exact[at]}"


class Checker:
    """The witness of `hybrid/device.py`, under whose lock it is called."""

    def __init__(self) -> None:
        self._table = TwinTable()

    def recorded(self, theirs: Any, arguments: Any, options: dict[str, Any], found: Any) -> None:
        name = getattr(theirs, "__name__", "an attribute")
        writer = f"{name} at {_line()}"
        repeat = _AS_ON_THE_DEVICE.get(name, theirs)
        if theirs is np.ndarray.partition:
            repeat = _sort_in_place
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                given, named = _mapped((arguments, options), lambda x: self._twin(x, 0))
                exact = repeat(*given, **named)
                jittered = self._jittered(repeat, name, arguments, options, found, exact)
                for x in self._written(arguments, options, found):
                    self._table.get(x).writer[0] = writer
                for ours, first, second in _results(found, exact, jittered):
                    self._note(ours, first, second, name, writer)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            _stop(str(error), writer)
        except MemoryError as error:  # which must not pass for the device's refusal
            raise SystemExit(f"{_line()}: --check has run out of memory: {error}") from None

    def fetched(self, array: Any, host: Any) -> None:
        """What was read is the program's from now on, so NumPy goes on from there."""
        if not form_of(array).size:
            return
        try:
            twins = self._table.get(array)
        except ValueError as error:
            _stop(str(error), "a selection by a mask")
        with np.errstate(all="ignore"):
            if how := difference(np.asarray(host), twins):
                _stop(how, twins.writer[0])
        twins.exact[...] = twins.jittered[...] = host

    def _twin(self, x: Any, which: int) -> Any:
        if not is_any_array(x):
            return x.view() if isinstance(x, np.ndarray) else x  # so that no result owns it
        twin: Any = self._table.get(x)[which]
        return twin[()] if is_element(x) else twin.view()

    def _written(self, arguments: Any, options: dict[str, Any], found: Any) -> list[Any]:
        """A call gives back the arrays that it wrote, or nothing if it wrote its first."""
        given = [x for (x,) in _results([arguments, *options.values()]) if is_any_array(x)]
        if found is None:
            return given[:1] if arguments else given
        results = [x for (x,) in _results(found)]
        return [x for x in results if any(x is own for own in given)]

    def _jittered(
        self, repeat: Any, name: str, arguments: Any, options: Any, found: Any, exact: Any
    ) -> Any:
        written = self._written(arguments, options, found)
        results = [x for (x,) in _results(found) if is_any_array(x)]
        if results and not written and all(map(self._table.has, results)):
            return exact  # They are views.

        def twin(x: Any) -> Any:
            own = self._twin(x, 1)
            is_kept = name in _EXACT or any(x is other for other in written)
            return (
                own
                if is_kept or not isinstance(own, np.ndarray)
                else _widened(_nudge(np.array(own)))
            )

        given, named = _mapped((arguments, options), twin)
        try:
            jittered = repeat(*given, **named)
        except (ArithmeticError, LookupError, ValueError):  # The jitter broke an index or a shape.
            return exact
        for x in written if name not in _EXACT else ():
            own = self._table.get(x).jittered
            own[...] = _nudge(np.array(own))
        return jittered

    def _note(self, ours: Any, exact: Any, jittered: Any, name: str, writer: str) -> None:
        if self._table.has(ours) if is_any_array(ours) else isinstance(ours, np.dtype | None):
            return
        exact, jittered = _owned(exact), np.array(exact) if jittered is exact else jittered
        if name in _UNSPECIFIED or np.shape(jittered) != exact.shape:
            jittered = unspecified(exact)
        jittered = _owned(np.asarray(jittered, exact.dtype))
        twins = Twins(exact, jittered if name in _EXACT else _nudge(jittered), [writer])
        if not is_any_array(ours):
            if how := difference(np.asarray(ours), twins):
                _stop(how, writer)
        elif ours.dtype != exact.dtype:
            _stop(f"it is {ours.dtype}, and NumPy's is {exact.dtype}", writer)
        else:
            self._table.put(ours, twins)
