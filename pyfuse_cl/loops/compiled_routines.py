"""Calls of NumPy's compiled code, for `library`. Only a kernel can make them."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from pyfuse_cl.loops import arrays, host_code, scalars
from pyfuse_cl.loops.functions import intrinsic, register_each
from pyfuse_cl.loops.inputs import Inputs
from pyfuse_cl.loops.values import NONE, Atom, Number, Strided, UnsupportedError, Value


def host_real(function: int, *arguments: Any) -> float:
    """Of a random number: up to five integers or temporary arrays, and two floats."""
    raise NotImplementedError


def host_integer(function: int, *arguments: Any) -> int:
    raise NotImplementedError


def _host(kind: Any, flow: Inputs, function: Value, *arguments: Value) -> Value:
    flow.stop_if(not isinstance(function, Number), "a function that NumPy does not export")
    flow.supplied(host_code.HostFunction("any", 0))
    c_type, flow.is_serial = Number((), kind).c_type, True
    reals = [x for x in arguments if isinstance(x, Number) and x.dtype.kind == "f"]
    others = [x for x in arguments if not isinstance(x, Number) or x.dtype.kind != "f"]
    words = [
        *[*[x.atoms[0] for x in others], *[0] * 5][:5],
        function.atoms[0],
        *[*[x.atom for x in reals], 0, 0][:2],
    ]
    return Number((flow.now(f"host_{c_type}({', '.join(map(str, words))})", c_type),), kind)


register_each(_host, {host_real: float, host_integer: int})


def sort_rows(x: Any, is_stable: bool, wants_places: bool) -> Any:
    """A copy that is sorted along its last axis, or the places that would sort it."""
    raise NotImplementedError


@intrinsic(sort_rows)
def _sort_rows(flow: Inputs, x: Strided, is_stable: Value, wants_places: Value) -> Value:
    is_indirect, axes = flow.fixed(wants_places), tuple(range(len(x.shape)))
    function = flow.supplied(host_code.sorter(x.dtype, flow.fixed(is_stable), is_indirect))
    found = copy = arrays.copied(flow, x, order=axes)
    if is_indirect:
        found = arrays.empty(flow, np.dtype(np.intp), x.shape)
        arrays.fill(flow, found, lambda index: Number((f"(long){index[-1]}",), np.int64))
    with flow.scope(f"if ({x.shape[-1]} > 1)"), arrays.indices(flow, x.shape, axes[:-1]) as index:
        rows = [arrays.address_of(flow, y, index) for y in (copy, found)[: 1 + is_indirect]]
        words = [*rows, x.shape[-1], 0, 0, 0][:5]
        status = flow.now(f"host_long({', '.join(map(str, words))}, {function}, 0, 0)")
        flow.stop_if(f"(int){status} < 0", "no memory to sort in")
    return found


def run_cores(ufunc: Any, *operands: Any) -> None:
    """A generalised ufunc, with its results last. Each may have one axis before its core.

    The dtypes must be those of a loop, the extents must match, and the results must be temporaries.
    """
    raise NotImplementedError


@intrinsic(run_cores)
def _run_cores(flow: Inputs, function: Value, *operands: Strided) -> Value:
    ufunc = flow.fixed(function)
    cores = [re.findall(r"\w+", x) for x in re.findall(r"\((.*?)\)", ufunc.signature)]
    sizes: dict[str, Atom] = {}
    count: Atom = 1
    outer: list[Atom] = []
    inner: list[Atom] = []
    for x, core in zip(operands, cores, strict=True):
        spare = len(x.shape) - len(core)
        if spare not in (0, 1):
            raise UnsupportedError(f"`{ufunc.__name__}` of so many axes")
        for name, n in zip(["", *core][1 - spare :], x.shape, strict=True):
            sizes[name] = flow.require_equal(sizes.get(name, n), n, arrays.MISMATCH)
            flow.stop_if(f"{n} == 0", "an empty array")
        outer.append(x.strides[0] if spare else 0)
        inner += x.strides[spare:]
    count = sizes.pop("", count)
    flow.accesses += operands
    dtypes, addresses = [x.dtype for x in operands], [x.address for x in operands]
    scalars.call_loop(flow, ufunc, dtypes, addresses, [count, *sizes.values()], [*outer, *inner])
    return NONE
