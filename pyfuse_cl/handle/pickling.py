"""The pickled form of an array: plain host data that names no device.

Pickles outlive releases. They call `pyfuse_cl._restore_array`, so that name stays, and so does
the reading of every version that was ever written.

Version 1 is `(1, dtype, shape, nesting, is_scalar, data)`: NumPy's little-endian type string,
the extents, the axes from outermost to innermost, whether the array stands for a NumPy scalar,
and the bytes of the elements in that nesting.
"""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.handle import storage, transfer
from pyfuse_cl.handle.form import Role
from pyfuse_cl.layout import storage_order
from pyfuse_cl.stream import tape_for

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_VERSION = 1


def reduce(x: Array, as_buffer: bool = False) -> tuple[Any, tuple[Any, ...]]:
    """A buffer can travel beside the pickle, with no copy. Inside it, it is written as bytes."""
    dtype, nesting = x.dtype.newbyteorder("<"), storage_order(x._form.layout)
    flat = np.ascontiguousarray(transfer.to_host(x).transpose(nesting), dtype).reshape(-1)
    data = (
        pickle.PickleBuffer(flat.view(np.uint8).data.toreadonly()) if as_buffer else flat.tobytes()
    )
    is_scalar = x._form.role is Role.SCALAR
    return _restore_array, (_VERSION, dtype.str, x.shape, nesting, is_scalar, data)


def _restore_array(version: int, *fields: Any) -> Array:
    """The pickled array, on the current device."""
    if version != _VERSION:
        raise pickle.UnpicklingError(
            f"this array was pickled in format {version}, by a later pyfuse_cl: upgrade to load it"
        )
    dtype, shape, nesting, is_scalar, data = fields
    nested = np.frombuffer(data, dtype).reshape([shape[axis] for axis in nesting])
    x = transfer.from_host(tape_for(None), nested.transpose(np.argsort(nesting)))
    return storage.copy(x, role=Role.SCALAR) if is_scalar else x


_restore_array.__module__ = "pyfuse_cl"
