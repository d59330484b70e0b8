"""`run --check`: repeats in NumPy each call that ran on the device, and stops at a difference."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from pyfuse_cl.hybrid import stores
from pyfuse_cl.hybrid.calls import Call, Nature
from pyfuse_cl.hybrid.policy import user_frame, words
from pyfuse_cl.hybrid.stores import Proxy

DIFFERS = 3  # the exit status
ALLOWED_ULPS = {2: 4, 4: 2**10, 8: 2**20}  # of a result's largest value, by the bytes of a real

_UNSPECIFIED = words("argpartition argsort eigh empty empty_like partition qr svd")
"""NumPy leaves the order of ties, the signs of vectors, or the contents open."""


def _copy(x: Any) -> Any:
    """Leaves the array where it is, so that the calls after it run as they would unchecked."""
    if not isinstance(x, Proxy):
        return np.array(x)
    with stores.lock:
        stores.recall_loan(x._store)
        return np.array(stores.host_side(x) if x._store.on_host else stores.device_side(x))


def difference(ours: Any, theirs: Any) -> str:
    """In words, or empty."""
    if isinstance(theirs, tuple | list) and isinstance(ours, tuple | list):
        if len(ours) != len(theirs):
            return f"it has {len(ours)} results, and NumPy's has {len(theirs)}"
        return next(filter(None, map(difference, ours, theirs)), "")
    if not isinstance(theirs, np.ndarray | np.generic):
        return ""
    ours, theirs = _copy(ours), np.asarray(theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return f"it is {ours.dtype} {ours.shape}, and NumPy's is {theirs.dtype} {theirs.shape}"
    wrong = ours != theirs
    if theirs.dtype.kind in "fc":
        limits = np.finfo(theirs.dtype)
        scale = np.abs(theirs).max(initial=0, where=np.isfinite(theirs))
        allowed = float(scale) * float(limits.eps) * ALLOWED_ULPS[limits.bits // 8]
        wrong = ~np.isclose(ours, theirs, 0, allowed, equal_nan=True)
    if not wrong.any():
        return ""
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    place = f"{wrong.sum():,} of {wrong.size:,} elements differ. At {at} it" if at else "it"
    return f"{place} is {ours[at]}, and NumPy's is {theirs[at]}"


class Checker:
    def __call__(self, call: Call) -> Any:
        if call.nature is Nature.VIEWS or call.name in _UNSPECIFIED or not call.is_for_device():
            return call.perform()
        copies: dict[int, Any] = {}
        arguments, options = call.mapped(lambda x: copies.setdefault(id(x), _copy(x)))
        found = call.perform()
        if not call.reason:
            with np.errstate(all="ignore"):
                expected = call.theirs(*arguments, **options)
                written = [copies[id(x)] for x in call.outputs]
                how = difference([found, *call.outputs], [expected, *written])
            if how:
                frame = user_frame()
                line = f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "a library"
                print(f"{line}: {call.name} differs on the device: {how}", file=sys.stderr)
                raise SystemExit(DIFFERS)
        return found
