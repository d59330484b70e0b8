"""Records forward Fourier transforms of any length, as passes over lines that fit on the chip.

A long line is split into a matrix, and one with a large prime factor becomes a convolution of a
smoother length. The products by roots of unity between the passes fuse into their hooks.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

from pyfuse_cl.fusion.fusers import fourier
from pyfuse_cl.handle import elementwise, routines, shaping, storage
from pyfuse_cl.handle.roots import LARGEST_KEPT, Parts, kept, roots, widest
from pyfuse_cl.layout import Shape, storage_order
from pyfuse_cl.promotion import DType
from pyfuse_cl.routines import FOURIER
from pyfuse_cl.stream.tape import Tape

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

Lines = tuple["Array", "Array | None"]
"""Real and imaginary parts of one shape and dtype. Real lines have no second."""

LONGEST = 2**31  # so that the square of a position fits in 64 bits
SHORTEST_SPLIT = 512  # a CPU with too few lines to fill its lanes splits one of this length


def transform(
    x: Lines, axis: int, length: int, count: int, hermitian: bool = False, halvings: int = 0
) -> Parts:
    """The first `count` frequencies along an axis that is cut, or padded with zeros, to `length`.

    If `hermitian`, the lines are the first halves of symmetric ones. The result's axes nest alike.
    It is divided by `2 ** halvings`, a little at each stage.
    """
    if length > LONGEST:
        raise ValueError(f"a transform takes at most 2**31 points, not {length:,}")
    like = x[0]
    order = storage_order(like._form.layout)
    shape = [count if own == axis else like.shape[own] for own in order]
    if not like.size:
        zeros = storage.fill(like._cell.tape, 0, like.dtype, tuple(shape))
        found = zeros, storage.copy(zeros)
    else:
        at = order.index(axis)
        given = min(like.shape[axis], length // 2 + 1 if hermitian else length)
        lines = math.prod(shape[:at]), given, math.prod(shape[at + 1 :])
        real, imag = (
            part
            if part is None
            else shaping.transpose(part, order)[(*[slice(None)] * at, slice(given))].reshape(lines)
            for part in x
        )
        assert real is not None
        found = _of_lines((real, imag), length, count, halvings, hermitian)
    back = tuple(order.index(own) for own in range(len(order)))
    first, second = (shaping.transpose(part.reshape(shape), back) for part in found)
    return first, second


def _of_lines(x: Lines, length: int, count: int, halvings: int, hermitian: bool = False) -> Parts:
    """Along the middle of three axes."""
    (outer, _, inner), target = x[0].shape, x[0]._cell.tape.target
    if length == 1:
        real, imag = _whole(x, 1, hermitian)
        return (real * 2.0**-halvings, imag * 2.0**-halvings) if halvings else (real, imag)
    if not _is_smooth(length):
        return _by_convolution(_whole(x, length, True) if hermitian else x, length, count, halvings)
    itemsize = x[0].itemsize
    fits = length <= fourier.longest_line(itemsize, inner > 1, target)
    idle = target.kind == "cpu" and 2 * outer * inner <= fourier.vector_lines(itemsize, target)
    if fits and not (idle and length >= SHORTEST_SPLIT):
        return _pass(x, length, (count, inner, halvings), hermitian)
    real, imag = _in_two(_whole(x, length, hermitian), length, halvings)
    return real[:, :count], imag[:, :count]


def _pass(x: Lines, length: int, extents: Shape, hermitian: bool = False) -> Parts:
    tape, dtype = x[0]._cell.tape, x[0].dtype
    table = kept(tape, ("stages", length, dtype), lambda: _stage_roots(tape, length, dtype))
    operands = (*table, *[part[..., None] for part in x if part is not None])
    fold = "hermitian" if hermitian else None
    real, imag = (
        routines.emit(FOURIER, output.name, operands, fold=fold, extents=extents)
        for output in FOURIER.outputs
    )
    return real, imag


def _stage_roots(tape: Tape, length: int, dtype: DType) -> Parts:
    entry, span = storage.iota(tape, length), length
    numerators = entry * 0
    for radix in fourier.radices(length, dtype.itemsize, tape.target)[:-1]:
        stride = span // radix
        own = entry // stride * (entry % stride) * (length // span)
        numerators, span = elementwise.where(entry < span, own, numerators), stride
    return roots(numerators, length, dtype)


def _whole(x: Lines, length: int, hermitian: bool) -> Parts:
    """Both parts at their full length, for the methods that have no shorter form."""
    outer, given, inner = x[0].shape
    if given == length and x[1] is not None and not hermitian:
        return x[0], x[1]
    real, imag = (storage.fill(x[0]._cell.tape, 0, x[0].dtype, (outer, length, inner)) for _ in x)
    mirrored = min(given, (length + 1) // 2) if hermitian else 0
    real[:, :given] = x[0]
    if x[1] is not None and not hermitian:
        imag[:, :given] = x[1]
    if mirrored > 1:
        real[:, :-mirrored:-1] = x[0][:, 1:mirrored]
    if mirrored > 1 and x[1] is not None:
        imag[:, 1:mirrored], imag[:, :-mirrored:-1] = x[1][:, 1:mirrored], -x[1][:, 1:mirrored]
    return real, imag


@lru_cache(maxsize=1024)
def _is_smooth(length: int) -> bool:
    return pow(math.prod(fourier.PRIMES), length.bit_length(), length) == 0


@lru_cache(maxsize=1024)
def _factor(length: int, longest: int) -> int:
    """The first of the fewest factors up to `longest`, which are two or more and nearly equal."""
    passes = max(2, math.ceil(math.log(length, longest) - 1e-9))
    even = length ** (1 / passes) - 1e-6
    divisors = [d for d in range(2, min(longest, length - 1) + 1) if length % d == 0] or [length]
    return next((d for d in divisors if d >= even), divisors[-1])


def times(x: Lines, factor: Parts) -> Parts:
    (a, b), (c, d) = x, factor
    return (a * c, a * d) if b is None else (a * c - b * d, a * d + b * c)


def _in_two(x: Parts, length: int, halvings: int) -> Parts:
    """The first pass stores its lines transposed, so that the rest leave theirs in order."""
    (outer, _, inner), tape, dtype = x[0].shape, x[0]._cell.tape, x[0].dtype
    first = _factor(length, fourier.longest_line(dtype.itemsize, True, tape.target))
    rest = length // first
    real, imag = (part.reshape(outer, first, rest * inner) for part in x)
    early = fourier.halvings_for(first, length, halvings)
    found = _pass((real, imag), first, (first, inner, early))

    def turns(rows: int, step: int) -> Parts:
        def make() -> Parts:
            products = storage.iota(tape, rows)[:, None] * step * storage.iota(tape, first)
            return roots(products[..., None], length, dtype)

        return kept(tape, ("turns", length, first, rows, step, dtype), make)

    # A large table is the product of two small ones.
    low = rest if length <= LARGEST_KEPT else _factor(rest, math.isqrt(rest) * fourier.PRIMES[-1])
    factor = turns(low, 1)
    if low < rest:
        cosines, sines = turns(rest // low, low)
        factor = times(factor, (cosines[:, None], sines[:, None]))
    real, imag = (part.reshape(outer, rest // low, low, first, inner) for part in found)
    real, imag = (part.reshape(outer, rest, first * inner) for part in times((real, imag), factor))
    real, imag = _of_lines((real, imag), rest, rest, halvings - early)
    return real.reshape(outer, length, inner), imag.reshape(outer, length, inner)


def smooth_length(least: int) -> int:
    """One of few lengths, so that they share kernels."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5))


def _by_convolution(x: Lines, length: int, count: int, halvings: int) -> Parts:
    """Bluestein's method: `j k = (j**2 + k**2 - (k - j)**2) / 2`."""
    tape, dtype, given = x[0]._cell.tape, x[0].dtype, x[0].shape[1]
    padded = smooth_length(2 * length - 1)
    # Halved, the product would lose digits unless the spectrum were lifted to a size near 1.
    lift = max(padded.bit_length() // 2 - 2, 0) if halvings else 0

    def chirp(positions: Array, precision: DType) -> Parts:
        return roots((positions * positions % (2 * length))[:, None], 2 * length, precision)

    def spectrum() -> Parts:
        position = storage.iota(tape, padded)
        distance = elementwise.binary("minimum", position, padded - position)
        real, imag = (
            elementwise.where(distance[:, None] < length, part, 0)[None]
            for part in chirp(distance, widest(tape))
        )
        real, imag = _of_lines((real, -imag), padded, padded, 0)
        divisor = padded / 2**lift
        return storage.cast(real / divisor, dtype), storage.cast(imag / divisor, dtype)

    real, imag = kept(
        tape, ("chirp", length, dtype), lambda: chirp(storage.iota(tape, length), dtype)
    )
    forward = _of_lines(times(x, (real[:given], imag[:given])), padded, padded, halvings)
    product = times(forward, kept(tape, ("spectrum", length, dtype, lift), spectrum))
    # With its parts swapped, a transform is the inverse.
    second, first = _of_lines((product[1], product[0]), padded, count, lift)
    return times((first, second), (real[:count], imag[:count]))
