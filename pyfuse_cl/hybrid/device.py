"""The two doors to the device: every op goes in by one, and every value comes out by the other.

Callers hold the lock of `storage.py`.
"""

from __future__ import annotations

import threading
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import events
from pyfuse_cl.handle.access import cell_of, is_element
from pyfuse_cl.handle.transfer import as_array, to_host
from pyfuse_cl.hybrid.policy import note_wait, the_policy
from pyfuse_cl.loops.records import ledger
from pyfuse_cl.stream import flush_cells
from pyfuse_cl.stream.strictness import strict_reads, strict_thread

REFUSALS = (TypeError, ValueError, LookupError, ArithmeticError, MemoryError, NotImplementedError)
"""After one of these, nothing has been written, and NumPy decides what the call does."""

_policy = the_policy()
_strict_thread, _strict_reads, _this_thread = strict_thread, strict_reads, threading.get_ident


def recorded(theirs: Any, ours: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Calls `ours`, which stands for NumPy's `theirs`, under NumPy's rules."""
    outer, _strict_thread[0], _policy.is_busy = _strict_thread[0], _this_thread(), True
    try:
        found = ours(*arguments, **options) if options else ours(*arguments)
    finally:
        _strict_thread[0] = outer
    while _strict_reads[0]:
        _strict_reads[0] -= 1
        note_wait(0)
    if _policy.witness is not None:
        _policy.witness.recorded(theirs, arguments, options, found)
    return found


def sent(host: NDArray[Any]) -> Any:
    """An `Array` with a copy of these values."""
    note_wait(host.nbytes)
    _policy.committed += host.nbytes
    with events.metered("transfer"):
        return recorded(np.asarray, as_array, (host,), {})


def fetched(array: Any) -> Any:
    """An `Array`'s values, as a new NumPy array or scalar."""
    start = perf_counter()
    host: NDArray[Any] = array.dtype.type(array.item()) if is_element(array) else to_host(array)
    ledger.on_devices += perf_counter() - start
    note_wait(host.nbytes)
    if _policy.witness is not None:
        _policy.witness.fetched(array, host)
    return host


def downloaded(array: Any) -> Any:
    """`fetched`, for all of a cell. A meter is shown the wait apart from the transfer."""
    if events.meters:
        with events.metered("wait"):
            flush_cells([cell_of(array)])
            cell_of(array).tape.queue.marker().wait()
    with events.metered("transfer"):
        return fetched(array)
