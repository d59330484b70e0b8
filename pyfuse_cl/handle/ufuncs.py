"""Answers NumPy's ufuncs, which is also how `ndarray + Array` and `float32(2) * Array` arrive."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.handle import elementwise, reduction
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.transfer import as_arrays, to_host
from pyfuse_cl.ops import OPS

_NAMES = {op.ufunc: name for name, op in OPS.items() if op.ufunc is getattr(np, name, False)}


def dispatch(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if any(hasattr(x, "__array_ufunc__") and elementwise.is_foreign(x) for x in inputs):
        return NotImplemented
    if method == "__call__" and not options:
        if ufunc is np.power:
            return elementwise.power(*inputs)
        if ufunc is np.matmul:
            return reduction.matmul(*as_arrays(*inputs))
        if ufunc is np.divmod:
            return tuple(elementwise.apply(name, *inputs) for name in ("floor_divide", "remainder"))
        if ufunc in _NAMES:
            return elementwise.apply(_NAMES[ufunc], *inputs)

    outputs = inputs[:1] if method == "at" else options.get("out", ())
    if any(isinstance(output, Array) for output in outputs):
        return NotImplemented
    # With an output on the host, as in `ndarray += Array`, the host is what was asked for.
    if not outputs:
        called = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        message = f"this call of numpy's {called} runs on the host, on a copy of the array"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    events.count("host_calls")
    options = {name: _on_host(value) for name, value in options.items()}
    return getattr(ufunc, method)(*map(_on_host, inputs), **options)


def _on_host(value: object) -> object:
    return to_host(value) if isinstance(value, Array) else value
