"""Runs a NumPy function on the host, for the few that have no kernel. Each call is counted."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.handle import Array, admission, storage, transfer
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.transfer import on_the_host, to_host
from pyfuse_cl.promotion import available
from pyfuse_cl.stream import Tape
from pyfuse_cl.stream.reading import borrow


def on_host(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """What `function` gives for host copies of the arrays, as arrays on their device.

    Several results come back as a plain tuple.
    """
    return _call(to_host, function, arguments, options)


def in_lapack(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """`on_host` of a function that only reads its arguments, so that a CPU need not copy them."""
    return _call(partial(to_host, reader=borrow), function, arguments, options)


def _call(reader: Any, function: Callable[..., Any], arguments: Any, options: Any) -> Any:
    given = (*arguments, *options.values())
    for argument in given:
        admission.inspect(argument)
        admission.check_operand(argument)
    arrays = arrays_in(given)
    tape = storage.tape_among(arrays)
    if any(tape_of(x) is not tape for x in arrays):
        raise ValueError(
            f"{function.__name__}: the arrays are on different devices; move one with .to_device()"
        )
    events.count("host_calls")
    named = {name: on_the_host(value, reader) for name, value in options.items()}
    placed = on_the_host(arguments, reader)
    with events.metered("numpy", f"{function.__name__}: it has no kernel for this input"):
        found = function(*placed, **named)
    if isinstance(found, tuple):
        return tuple(_to_device(tape, item) for item in found)
    return _to_device(tape, found)


def _to_device(tape: Tape, found: Any) -> Array:
    host = transfer.as_numpy(found)
    dtype = available(host.dtype, tape.float64)
    if isinstance(found, np.ndarray):
        return transfer.from_host(tape, host, dtype)
    return storage.fill(tape, host.flat[0], dtype, (), role=Role.SCALAR)
