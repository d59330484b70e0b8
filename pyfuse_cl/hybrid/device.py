"""The two doors to the device: every op goes in by one, and every value comes out by the other."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.handle.access import is_element
from pyfuse_cl.handle.transfer import as_array, to_host
from pyfuse_cl.hybrid.policy import WAIT, note_device_work, the_policy
from pyfuse_cl.stream.strictness import is_strict

REFUSALS = (TypeError, ValueError, LookupError, ArithmeticError, MemoryError, NotImplementedError)
"""After one of these, nothing has been written, and NumPy decides what the call does."""

_policy = the_policy()


def recorded(theirs: Any, ours: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Calls `ours`, which stands for NumPy's `theirs`, under NumPy's rules."""
    token = is_strict.set(True)
    try:
        found = ours(*arguments, **options)
    finally:
        is_strict.reset(token)
    if _policy.witness is not None:
        _policy.witness.recorded(theirs, arguments, options, found)
    return found


def sent(host: NDArray[Any]) -> Any:
    """An `Array` with a copy of these values."""
    return recorded(np.asarray, as_array, (host,), {})


def fetched(array: Any) -> Any:
    """An `Array`'s values, as a new NumPy array or scalar."""
    note_device_work(0, WAIT)
    host: NDArray[Any] = array.dtype.type(array.item()) if is_element(array) else to_host(array)
    if _policy.witness is not None:
        _policy.witness.fetched(array, host)
    return host
