"""Chooses what a user gets for a result: a NumPy scalar or array, a watched one, or a proxy."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyfuse_cl.handle.access import form_of
from pyfuse_cl.handle.base import selection_of
from pyfuse_cl.hybrid.device import fetched
from pyfuse_cl.hybrid.policy import is_large, note_mid_sized, the_policy, user_frame
from pyfuse_cl.hybrid.stores import fits_device, new_store, on_device_view, on_host_view
from pyfuse_cl.promotion import DTYPES

FEWEST_WATCHED = 256  # elements; no two smaller arrays make much work
SURELY_HELD = 2**26  # elements, which any host has room for

_policy = the_policy()
_NDARRAY = np.ndarray
_DTYPES = frozenset({*DTYPES, *map(np.dtype, "FD")})
_WIDE = frozenset(map(np.dtype, "dD"))


class Watched(np.ndarray):
    """A small NumPy array whose ops are looked at, in case they broadcast to something large.

    `arrays.py` gives it its methods.
    """

    __slots__ = ()


def suits_device(dtype: Any) -> bool:
    return dtype in _DTYPES and dtype.metadata is None and (_policy.float64 or dtype not in _WIDE)


def from_host(found: Any) -> Any:
    """For what NumPy gave. A large array that has its own memory gets a store."""
    if type(found) is not _NDARRAY:
        return found
    size = found.size
    if size >= _policy.break_even and is_large(size):
        return _adopted(found) if found.ndim and user_frame() else found
    if size >= _policy.lowest:
        note_mid_sized(size)
    elif size < FEWEST_WATCHED or _policy.credit <= 0:
        return found
    return found.view(Watched) if found.dtype in _DTYPES else found


def _adopted(found: Any) -> Any:
    owner = found if found.base is None else found.base
    if type(owner) is not _NDARRAY or not owner.flags.owndata or not suits_device(owner.dtype):
        return found
    store = new_store(None, owner)
    if found is owner or (suits_device(found.dtype) and fits_device(store, found)):
        return on_host_view(store, found.view())
    return found


def from_device(array: Any) -> Any:
    """For an `Array` with storage of its own. Only a scalar is waited for."""
    form = form_of(array)
    if not (form.shape and form.size):
        return fetched(array)
    if form.size > SURELY_HELD and selection_of(array) is None:
        np.empty(form.shape, form.dtype)  # which touches no page, and fails where NumPy would
    return on_device_view(new_store(array, None), array)
