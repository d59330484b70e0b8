"""NumPy's products of arrays, beyond those of the standard."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyfuse_cl.api.linear_algebra import tensordot, vecdot
from pyfuse_cl.api.manipulation import moveaxis, stack
from pyfuse_cl.api.padding import pad
from pyfuse_cl.api.rearranging import atleast_1d, ravel, sliding_window_view
from pyfuse_cl.handle import Array, pairs, reduction, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.elementwise import where
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_arrays
from pyfuse_cl.promotion import accumulator_dtype, common_dtype


def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> Array:
    """Sums products over the last axis of `a` and the second to last, or only, axis of `b`."""
    left, right = as_arrays(a, b)
    if not left.ndim or not right.ndim:
        product = left * right
    elif right.ndim <= 2:
        product = reduction.matmul(left, right)
    else:
        product = tensordot(left, right, (-1, -2))
    return deliver("dot", product, out, "no")


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The dot product of the flattened arrays, with `a` conjugated."""
    return vecdot(*map(ravel, as_arrays(a, b)))


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Sums products over the last axis of each."""
    left, right = as_arrays(a, b)
    return dot(left, right.mT if left.ndim and right.ndim > 1 else right)


def matvec(x1: ArrayLike, x2: ArrayLike, /, out: Out = None) -> Array:
    """Each matrix of `x1` times each vector of `x2`. The leading axes broadcast."""
    matrices, vectors = as_arrays(x1, x2)
    if matrices.ndim < 2:
        raise ValueError(f"matvec needs matrices, not an array of shape {matrices.shape}")
    return deliver("matvec", (matrices @ vectors[..., None])[..., 0], out)


def vecmat(x1: ArrayLike, x2: ArrayLike, /, out: Out = None) -> Array:
    """Each vector of `x1`, conjugated, times each matrix of `x2`. The leading axes broadcast."""
    vectors, matrices = as_arrays(x1, x2)
    return matvec(matrices.mT, pairs.conjugate(vectors), out)


def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> Array:
    """The product of every element of `a` with every element of `b`, as a matrix."""
    left, right = as_arrays(a, b)
    return deliver("outer", left.reshape(left.size, 1) * right.reshape(right.size), out)


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """The Kronecker product: a block for each element of `a`, which scales `b`."""
    left, right = as_arrays(a, b)
    ndim = max(left.ndim, right.ndim)
    left, right = (x[(*[None] * (ndim - x.ndim), ...)] for x in (left, right))
    product = left[(slice(None), None) * ndim] * right[(None, slice(None)) * ndim]
    return product.reshape([m * n for m, n in zip(left.shape, right.shape, strict=True)])


def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """The cross products of vectors of three elements. The other axes broadcast."""
    if axis is not None:
        axisa = axisb = axisc = axis
    left, right = as_arrays(a, b)
    u, v = moveaxis(left, axisa, 0), moveaxis(right, axisb, 0)
    if len(u) != 3 or len(v) != 3:
        raise ValueError(f"cross takes vectors of 3 elements, not {len(u)} and {len(v)}")
    components = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return moveaxis(stack(components, -1), -1, axisc)


def _vectors(name: str, a: ArrayLike, v: ArrayLike) -> list[Array]:
    vectors = [atleast_1d(x) for x in as_arrays(a, v)]
    if any(x.ndim != 1 or not x.size for x in vectors):
        raise ValueError(f"{name} takes two arrays of one dimension that are not empty")
    return vectors


def _slid(signal: Array, taps: Array, mode: str) -> Array:
    """The dot product of `taps` with each stretch of `signal`, which is at least as long."""
    width = taps.size
    overhangs = {
        "valid": (0, 0),
        "same": (width // 2, (width - 1) // 2),
        "full": (width - 1, width - 1),
    }
    if mode not in overhangs:
        raise ValueError(f"mode must be 'valid', 'same' or 'full', not {mode!r}")
    before, after = overhangs[mode]
    if not before:
        return reduction.matmul(sliding_window_view(signal, width), taps)
    windows = sliding_window_view(pad(signal, (before, after)), width)
    dtype = common_dtype((signal.dtype, taps.dtype), has_float64(taps))
    carried = accumulator_dtype(dtype)
    # Padding alone would turn an infinite tap that hangs over an end into NaN.
    position = storage.iota(tape_of(taps), before + signal.size + after)
    inside = sliding_window_view((position >= before) & (position < before + signal.size), width)
    terms = where(inside, windows * storage.cast(taps, carried), False)
    return storage.copy(reduction.reduce("sum", terms, 1, carried, False), dtype, role=Role.ARRAY)


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Array:
    """The convolution of two vectors. `mode` is "full", "same" or "valid"."""
    signal, taps = _vectors("convolve", a, v)
    if taps.size > signal.size:
        signal, taps = taps, signal
    return _slid(signal, taps[::-1], mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Array:
    """The sums of `a[n + k] * conj(v[n])`, for the shifts `k` that `mode` selects."""
    signal, taps = _vectors("correlate", a, v)
    taps = pairs.conjugate(taps)
    if taps.size > signal.size:
        return _slid(taps, signal, mode)[::-1].copy()
    return _slid(signal, taps, mode)
