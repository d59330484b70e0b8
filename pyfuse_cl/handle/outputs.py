"""NumPy's `out` parameter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.transfer import to_host

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

Out = Any
"""None, an `Array` or a NumPy array, perhaps in a tuple of one."""


def only_output(name: str, out: Out) -> Any:
    """The array that `out` names, or None."""
    if isinstance(out, tuple):
        if len(out) != 1:
            raise ValueError(f"{name}: the `out` tuple must have exactly one entry")
        (out,) = out
    is_scalar = is_array(out) and out._form.role is Role.SCALAR
    if is_scalar or not (out is None or is_array(out) or isinstance(out, np.ndarray)):
        kind = "a scalar" if is_scalar else type(out).__name__
        raise TypeError(f"{name}: `out` must be an array, not {kind}")
    return out


def check_cast(name: str, source: Any, destination: Any, casting: Any) -> None:
    if not np.can_cast(source, destination, casting):
        raise TypeError(f"{name}: cannot cast {source} to {destination} under the rule {casting!r}")


def deliver(name: str, result: Array, out: Out, casting: str = "same_kind") -> Array:
    """`result`, or `out` once `result` has been written to it."""
    if out is None or (out := only_output(name, out)) is None:
        return result
    check_cast(name, result.dtype, out.dtype, casting)
    if out.shape != result.shape:
        raise ValueError(f"{name}: the result has shape {result.shape}, but `out` has {out.shape}")
    out[...] = result if is_array(out) else to_host(result)
    return out  # type: ignore[no-any-return]
