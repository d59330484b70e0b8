"""Files and text, through NumPy on the host. Each call is counted."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.handle import fallback, transfer
from pyfuse_cl.promotion import DTYPES, available
from pyfuse_cl.stream import tape_for
from pyfuse_cl.traits import declare

__all__ = [
    "array2string",
    "frombuffer",
    "fromfile",
    "fromiter",
    "genfromtxt",
    "load",
    "loadtxt",
    "save",
    "savetxt",
    "savez",
    "savez_compressed",
]


def _renamed(function: Callable[..., Any], name: str, summary: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"NumPy's `{name}`, {summary}."
    return function


def _placed(found: Any, reader: str, binary: bool, asked: Any = None) -> Any:
    """An array of numbers goes to the current device, and anything else stays as it is."""
    if type(found) is not np.ndarray or found.dtype.newbyteorder("=") not in DTYPES:
        return found
    tape = tape_for(None)
    held = available(found.dtype, tape.float64)
    if held.itemsize < found.itemsize and binary:
        raise TypeError(
            f"this device has no float64: read the data with numpy.{reader}, "
            f"and pass that to asarray with dtype={held}"
        )
    return transfer.from_host(tape, found, held if asked is None or asked is float else None)


class _Archive(np.lib.npyio.NpzFile):
    """An `.npz` file whose members are copied to the current device as each is asked for."""

    def __getitem__(self, key: str) -> Any:
        return _placed(super().__getitem__(key), "load", True)


def _reader(model: Callable[..., Any], *, binary: bool = True) -> Callable[..., Any]:
    def read(*arguments: Any, **options: Any) -> Any:
        found = fallback.run_on_copies(model, arguments, options)
        if type(found) is np.lib.npyio.NpzFile:
            found.__class__ = _Archive  # It owns an open file, so it cannot be made again.
        asked = arguments[1] if len(arguments) > 1 else options.get("dtype")
        return _placed(found, model.__name__, binary, asked)

    return _renamed(read, model.__name__, "with an array of numbers copied to the current device")


def _writer(model: Callable[..., Any]) -> Callable[..., Any]:
    @declare(has_kernel=False)
    def write(*arguments: Any, **options: Any) -> Any:
        return fallback.run_on_copies(model, arguments, options)

    return _renamed(write, model.__name__, "on host copies of the arrays")


frombuffer = _reader(np.frombuffer)
fromfile = _reader(np.fromfile)
fromiter = _reader(np.fromiter, binary=False)
genfromtxt = _reader(np.genfromtxt, binary=False)
load = _reader(np.load)
loadtxt = _reader(np.loadtxt, binary=False)

array2string = _writer(np.array2string)
save = _writer(np.save)
savetxt = _writer(np.savetxt)
savez = _writer(np.savez)
savez_compressed = _writer(np.savez_compressed)
