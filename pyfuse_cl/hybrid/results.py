"""Chooses what a user gets for a result: NumPy's scalar or array, or a proxy."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from pyfuse_cl.handle.base import form_of, selection_of
from pyfuse_cl.hybrid.addresses import owner_of
from pyfuse_cl.hybrid.device import fetched
from pyfuse_cl.hybrid.policy import may_move, the_policy
from pyfuse_cl.hybrid.spilling import make_room
from pyfuse_cl.hybrid.storage import fits_device, new_storage, on_device_view, on_host_view
from pyfuse_cl.hybrid.users import user_frame
from pyfuse_cl.promotion import DTYPES

SURELY_HELD = 2**26  # elements, which any host has room for

Watched = np.ndarray
"""The class that a masked array names, if it was pickled under release 0.1.0."""

_policy = the_policy()
_NDARRAY = np.ndarray
_DTYPES = frozenset({*DTYPES, *map(np.dtype, "FD")})
_WIDE = frozenset(map(np.dtype, "dD"))


def suits_device(dtype: Any) -> bool:
    return dtype in _DTYPES and dtype.metadata is None and (_policy.float64 or dtype not in _WIDE)


def from_host(found: Any) -> Any:
    """For what NumPy or a library gave. A large array in NumPy's own memory gets a storage."""
    return _adopted(found) if may_move(found) and found.ndim and user_frame() else found


def _is_numpys_memory(array: Any) -> bool:
    """Whether it is one run of memory, and reference counts show who can reach that."""
    owner = owner_of(array)
    return owner.flags.owndata and owner.base is None and (array is owner or array.flags.forc)


def _adopted(found: Any) -> Any:
    owner = found.base if type(found.base) is _NDARRAY else found
    if not _is_numpys_memory(owner) or not suits_device(owner.dtype):
        return found
    if owner.nbytes > _policy.largest_bytes:
        return found
    storage, whole = new_storage(None, owner), None
    if found is not owner:
        if not (suits_device(found.dtype) and fits_device(storage, found)):
            return found
        whole = on_host_view(storage, owner.view(), None)
        whole._given = weakref.ref(owner)
    x = on_host_view(storage, found.view(), whole)
    x._given = weakref.ref(found)
    return x


def from_device(array: Any) -> Any:
    """For an `Array` with memory of its own. Only a scalar is waited for.

    It raises `MemoryError` if the array is too large, before any of it has been computed.
    """
    form = form_of(array)
    if not (form.shape and form.size):
        return fetched(array)
    if selection_of(array) is None:
        nbytes = form.dtype.itemsize * form.size
        if nbytes > _policy.largest_bytes:
            raise MemoryError("its result would take too much of the device's memory")
        if form.size > SURELY_HELD:
            np.empty(form.shape, form.dtype)  # which touches no page, and fails where NumPy would
        _policy.committed += nbytes
    return on_device_view(new_storage(array, None), array, None)


def begin_call() -> None:
    """Before the operands of a call of the device are chosen, since any of them may be moved."""
    _policy.clock += 1
    if _policy.committed >= _policy.room:
        make_room()
