"""Whether arrays lie in the same storage."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import cell_of, offset_of
from pyfuse_cl.handle.arguments import as_integer
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.reinterpreting import origin_of
from pyfuse_cl.stream.context import current
from pyfuse_cl.traits import declare

__all__ = ["may_share_memory", "shares_memory"]


class _Footprint:
    """Lets NumPy reason about where an array lies in its storage. The address is never read."""

    def __init__(self, x: Array) -> None:
        start = offset_of(x) * x.itemsize
        self.__array_interface__ = {
            "version": 3,
            "typestr": x.dtype.str,
            "shape": x.shape,
            "strides": x.strides,
            "data": (4096 + start, True),
        }


def _overlap(test: Any, a: object, b: object, max_work: int | None) -> bool:
    if max_work is not None:
        test = partial(test, max_work=as_integer(max_work))
    if not is_array(a) and not is_array(b):
        return bool(test(a, b))
    if not is_array(a) or not is_array(b):
        return False
    if cell_of(a).storage is not cell_of(b).storage:
        a, b = origin_of(a), origin_of(b)
    same_storage = cell_of(a).storage is cell_of(b).storage
    if trace := current.get().trace:
        trace.obstacle = "it asks whether arrays overlap"  # That depends on their offsets.
    return same_storage and bool(test(np.asarray(_Footprint(a)), np.asarray(_Footprint(b))))


@declare(views="always")
def shares_memory(a: object, b: object, /, max_work: int | None = None) -> bool:
    """Whether a write to one array can change the other."""
    return _overlap(np.shares_memory, a, b, max_work)


@declare(views="always")
def may_share_memory(a: object, b: object, /, max_work: int | None = None) -> bool:
    """Whether the stretches of storage that the two arrays span overlap."""
    return _overlap(np.may_share_memory, a, b, max_work)
