"""What a ufunc does beyond a plain call: its keywords, and its methods."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation.joining import concat, stack
from pyfuse_cl.api.manipulation.rearranging import repeat
from pyfuse_cl.api.manipulation.shapes import broadcast_shapes, expand_dims, moveaxis
from pyfuse_cl.api.mathematical import extrema, sums
from pyfuse_cl.api.shared.masks import as_mask, masked
from pyfuse_cl.api.ufunc.loops import cast_operands
from pyfuse_cl.handle import Array, elementwise, scatter, shaping, storage, transfer
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_axes, as_axis
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role, result_role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.outputs import Out, check_cast, deliver, only_output
from pyfuse_cl.handle.reduction import Axes, reduce, scan
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import BOOL, INT64, DType, available, supported

_REDUCTIONS: dict[str, Callable[..., Array]] = {"add": sums.sum, "multiply": sums.prod}
_EXTREMES: dict[str, Callable[..., Array]] = {"maximum": extrema.max, "minimum": extrema.min}
_TRUTH_FOLDS = {"logical_and": "prod", "logical_or": "sum"}
_RUNNING = {"add": sums.cumulative_sum, "multiply": sums.cumulative_prod}
_SCAN_FOLDS = {"maximum": "max", "minimum": "min", "logical_and": "min", "logical_or": "max"}


@dataclass(frozen=True)
class Methods:
    name: str
    model: np.ufunc  # NumPy's own, which has the typing and the identity
    plain: Callable[..., Array]

    def call(
        self,
        given: tuple[Any, ...],
        out: Out = None,
        *,
        where: ArrayLike = True,
        dtype: DTypeLike | None = None,
        signature: Any = None,
        casting: Any = "same_kind",
        order: str | None = "K",
        subok: bool = True,
    ) -> Array:
        out = only_output(self.name, out)
        tape = storage.tape_among((*given, out, where))
        operands = [transfer.as_operand(x, tape) for x in given]
        if not any(is_array(x) for x in operands):
            operands[0] = as_array(operands[0], tape)
        if dtype is not None or signature is not None or casting != "same_kind":
            float64 = tape.float64
            operands = cast_operands(self.model, operands, dtype, signature, casting, float64)
        result = self.plain(*operands)
        mask = None if where is True else as_mask(where, tape)
        shapes = [x.shape for x in (result, mask, out) if x is not None]
        if (shape := broadcast_shapes(*shapes)) != result.shape:
            result = shaping.broadcast_to(result, shape).copy()
        if out is None:
            return transfer.converted(result, tape, None, order, None)
        if mask is not None:
            check_cast(self.name, result.dtype, out.dtype, casting)
            kept = as_array(out, tape)
            result = elementwise.where(mask, storage.cast(result, kept.dtype), kept)
        return deliver(self.name, result, out, casting)

    def outer(self, x1: ArrayLike, x2: ArrayLike, /, **options: Any) -> Array:
        """The function of every pair of elements."""
        left, right = as_arrays(x1, x2)
        return self.call((left[(..., *[None] * right.ndim)], right), **options)

    def at(self, x: Array, indices: Any, values: ArrayLike | None = None, /) -> None:
        """Applies the function in place, once for each time that an element is indexed."""
        if not is_array(x):
            raise TypeError(f"{self.name}.at writes into an Array, not {type(x).__name__}")
        if self.name not in OPS:
            raise TypeError(f"{self.name}.at is not implemented")
        scatter.apply_at(self.name, x, indices, values)

    def reduce(
        self,
        array: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike | None = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = None,
        where: ArrayLike = True,
    ) -> Array:
        """Combines the elements along `axis`."""
        x, name = as_array(array), self.name
        if name in _REDUCTIONS:
            return _REDUCTIONS[name](x, axis, dtype, out, keepdims, initial, where)
        if name in _TRUTH_FOLDS:
            x = masked(x, where, self.model.identity)
            result = reduce(_TRUTH_FOLDS[name], x, axis, BOOL, keepdims)
            result = result if initial is None else self.plain(result, bool(initial))
            return deliver(name, result, out, "unsafe")
        x = storage.cast(x, self._folded_dtype(x, dtype))
        if name in _EXTREMES:
            return _EXTREMES[name](x, axis, out, keepdims, initial, where)
        axes = as_axes(range(x.ndim) if axis is None or not x.ndim else axis, x.ndim)
        result = self._fold(x, axes, initial, where)
        result = expand_dims(result, axes) if keepdims else result
        return deliver(name, storage.copy(result, role=result_role(result.shape)), out, "unsafe")

    def _fold(self, x: Array, axes: tuple[int, ...], initial: Any, where: ArrayLike) -> Array:
        tape, identity = tape_of(x), self.model.identity
        if len(axes) > 1 and not self._is_reorderable:
            raise ValueError(f"{self.name}.reduce depends on the order, so it takes only one axis")
        if identity is not None:
            identity = np.asarray(identity).astype(x.dtype)[()]
        if where is not True:
            if identity is None:
                raise ValueError(f"{self.name}.reduce has no identity, so it takes no `where`")
            x = masked(x, where, identity)
        x = moveaxis(x, axes, range(len(axes)))
        rest = x.shape[len(axes) :]
        x = x.reshape(int(np.prod(x.shape[: len(axes)])), *rest)
        first = identity if initial is None else initial
        if not len(x) and first is None:
            raise ValueError(f"zero-size array to {self.name}.reduce, which has no identity")
        start = [] if first is None else [storage.fill(tape, first, x.dtype, rest)]
        while self._is_reorderable and len(x) > 1:
            half = len(x) // 2
            start.extend(x[2 * half :])
            x = self.plain(x[:half], x[half : 2 * half])
        return functools.reduce(self.plain, [*start, *x])

    def accumulate(
        self, array: ArrayLike, axis: int = 0, dtype: DTypeLike | None = None, out: Out = None
    ) -> Array:
        """The running result along `axis`."""
        x, name = as_array(array), self.name
        if not x.ndim:
            raise TypeError("cannot accumulate on a scalar")
        axis = as_axis(axis, x.ndim)
        if name in _RUNNING:
            return _RUNNING[name](x, axis=axis, dtype=dtype, out=out)
        x = storage.cast(x, self._folded_dtype(x, dtype))
        if name in _SCAN_FOLDS:
            return deliver(name, scan(_SCAN_FOLDS[name], x, axis, x.dtype), out, "unsafe")
        x = moveaxis(x, axis, 0)
        if self._is_reorderable:
            for doubling in range((len(x) - 1).bit_length()):
                reach = 1 << doubling
                x = concat([x[:reach], self.plain(x[:-reach], x[reach:])])
        elif len(x):
            x = stack(list(itertools.accumulate(x, self.plain)))
        return deliver(name, storage.copy(moveaxis(x, 0, axis), role=Role.ARRAY), out, "unsafe")

    def reduceat(
        self,
        array: ArrayLike,
        indices: ArrayLike,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Array:
        """`reduce` of each stretch from one index to the next, or of one element if they fall."""
        x, starts = as_arrays(array, indices)
        name, tape = f"{self.name}.reduceat", tape_of(x)
        if not x.ndim:
            raise TypeError(f"{name} takes an array of at least one dimension")
        if starts.dtype.kind not in "biu" and starts.size:
            raise TypeError(f"{name}: the indices must be integers, not {starts.dtype}")
        if starts.ndim != 1:
            raise ValueError(f"{name}: the indices must have one dimension, not {starts.ndim}")
        axis, starts = as_axis(axis, x.ndim), storage.cast(starts, INT64)
        if dtype is None and (target := only_output(name, out)) is not None:
            dtype = np.result_type(target.dtype, x.dtype)
        x = moveaxis(storage.cast(x, self._folded_dtype(x, dtype)), axis, 0)
        if ((starts < 0) | (starts >= len(x))).any():
            raise IndexError(f"{name}: an index is out of bounds for an axis of size {len(x)}")
        ends = storage.fill(tape, len(x), INT64, starts.shape)
        ends[:-1] = starts[1:]
        # Each stretch starts as its first element, into which the others are folded in order.
        others = elementwise.binary("maximum", ends - starts - 1, 0)
        owners = repeat(storage.iota(tape, len(starts)), others)
        result = gather(x, {0: starts}, 0, trusted=True)
        if owners.size:
            shifts = gather(ends - scan("sum", others, 0, INT64), {0: owners}, 0, trusted=True)
            sources = storage.iota(tape, owners.size) + shifts
            self.at(result, owners, gather(x, {0: sources}, 0, trusted=True))
        return deliver(name, moveaxis(result, 0, axis), out, "unsafe")

    def _folded_dtype(self, x: Array, dtype: DTypeLike | None) -> DType:
        if self.name.startswith("logical"):
            return BOOL
        own = x.dtype if dtype is None else supported(dtype, has_float64(x))
        return available(self.model.reduce(np.ones(1, own)).dtype, has_float64(x))

    @functools.cached_property
    def _is_reorderable(self) -> bool:
        return self.model.identity is not None or self.name in ("fmax", "fmin", "lcm")
