"""The keywords of a ufunc that works on whole vectors or matrices, such as `matmul`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyfuse_cl.api.manipulation.shapes import expand_dims, moveaxis
from pyfuse_cl.api.ufunc.loops import cast_operands
from pyfuse_cl.handle import Array, transfer
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import integers
from pyfuse_cl.handle.outputs import Out, deliver


def call_on_cores(
    model: np.ufunc,
    plain: Callable[[Array, Array], Array],
    operands: Sequence[Array],
    ranks: tuple[int, int, int],
    out: Out,
    *,
    axes: Any = None,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    signature: Any = None,
    casting: Any = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> Array:
    """`plain` works on the last axes: `ranks` say on how many, for each operand and the result."""
    name, float64 = model.__name__, has_float64(operands[0])
    if keepdims and model is not np.vecdot:
        raise TypeError(f"{name} takes no keepdims, since its operands differ in their core axes")
    cores = _cores(name, axes, (*ranks[:2], ranks[2] + bool(keepdims)), ranks[2] == 0)
    if dtype is not None or signature is not None or casting != "same_kind":
        operands = cast_operands(model, list(operands), dtype, signature, casting, float64)
    moved = [moveaxis(x, own, range(-len(own), 0)) for x, own in zip(operands, cores, strict=False)]
    result = plain(*moved)
    result = expand_dims(result, -1) if keepdims else result
    if cores[2]:
        result = moveaxis(result, range(-len(cores[2]), 0), cores[2])
    result = transfer.converted(result, tape_of(result), None, order, None)
    return deliver(name, result, out, casting)


def _cores(name: str, axes: Any, ranks: Sequence[int], may_omit: bool) -> list[tuple[int, ...]]:
    cores = [tuple(range(-rank, 0)) for rank in ranks]
    if axes is None:
        return cores
    if not isinstance(axes, list):
        raise TypeError(f"{name}: `axes` must be a list, not {type(axes).__name__}")
    given = [*map(integers, axes), *(cores[2:] if may_omit and len(axes) == 2 else [])]
    if list(map(len, given)) != list(ranks):
        raise ValueError(f"{name}: `axes` must name {ranks} axes of the operands and the result")
    return given
