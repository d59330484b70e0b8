"""The ops that have an algorithm of their own: what each takes and gives, not how it is run."""

from pyfuse_cl.graph import Output, Routine, ShapeRule, same_shape
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import BOOL, INT32, INT64

SORT = Routine("sort", {"keys": same_shape}, (Output("sort", "keys"), Output("argsort", INT64)))
"""The keys sorted along the last axis, and where along it each came from.

`fold` is "ascending" or "descending", and NaN comes last either way.
"""


def _one_a_row(shape: Shape, extents: Shape) -> Shape:
    return (*shape[:-1], 1)


SELECT = Routine(
    "select",
    {"keys": same_shape, "ranks": _one_a_row},
    (
        Output("select", "keys", _one_a_row),
        Output("partition", "keys", epilogue=False),
        Output("argpartition", INT64, epilogue=False),
    ),
)
"""Along the last axis: the key that a sort would put at the rank; the smaller keys, its equals and
the greater, each in their order; and where those came from. NaN is greatest."""


COMPRESS = Routine(
    "compress",
    {"mask": same_shape, "values": same_shape},
    (Output("compress", "values", lambda shape, extents: extents),),
)
"""The values where the mask is true, of which there are `indexed[0].extent`."""

COUNT = Routine(
    "count",
    {"bins": same_shape},
    (Output("count", INT64, lambda shape, extents: extents, epilogue=False, cleared=True),),
)
"""How often the operand equals each integer from 0 up to `indexed[0].extent`."""

FOLD_RUNS = Routine(
    "fold_runs",
    {"keys": same_shape, "starts": same_shape, "values": same_shape},
    (Output("fold_runs", "starts"),),
)
"""At the head of each run of equal keys along the first axis: its start, with `op` applied for each
point of the run in turn. The keys are sorted, and an `op` of one operand has no values."""


ACCUMULATE = Routine(
    "accumulate",
    {"slots": lambda shape, extents: (shape[0], 1), "values": same_shape},
    (Output("totals", "values", lambda shape, extents: (extents[0], shape[1])),),
)
"""For each slot up to `indexed[0].extent`, the sum of the rows of values that name it, or -0.0."""


SCATTER = Routine(
    "scatter",
    {"whole": same_shape, "values": same_shape},  # and then the indices
    (Output("scatter", "whole", epilogue=False),),
    in_place=True,
)
"""The whole, with the values written at `region` moved as for a gather. Points with an index out of
range are skipped. Where points collide one of them wins, or, with a `fold` ("sum", "min" or "max"
of 32-bit integers), all are combined with the old element."""


CORRELATE = Routine(
    "correlate",
    {"signal": lambda shape, _: (shape[0], 1), "taps": lambda shape, _: (1, shape[1])},
    (Output("correlate", "signal", lambda _, extents: extents[:1]),),
)
"""The sums of `signal[n + k - before] * taps[k]` over the `k` that stay inside the signal.

The extents are how many sums there are, and `before + 1`.
"""


def _table(shape: Shape, extents: Shape) -> Shape:
    return (1, 1, 1, shape[3])


def _lines(shape: Shape, extents: Shape) -> Shape:
    return (*shape[:3], 1)


def _spectra(shape: Shape, extents: Shape) -> Shape:
    return (shape[0] * shape[2] // extents[1], *extents[:2])


FOURIER = Routine(
    "fourier",
    {"cosines": _table, "sines": _table, "real": _lines, "imag": _lines},
    (Output("fft_real", "real", _spectra), Output("fft_imag", "real", _spectra)),
    free_stores=True,
)
"""The forward transform along the second axis of (outer, given, inner, length), padded with zeros.

The extents are how many frequencies to keep, the `inner` of the result, whose lines come in the
same order, and how many times it is halved. Real lines have no `imag`. With the `fold` "hermitian",
a line is half of a symmetric one. For the stage with radix `r` and stride `m`, entry `t * m + b` of
the tables is the root of unity at `-t * b / (m * r)` of a turn.
"""


def _parts(name: str, shape: ShapeRule) -> tuple[Output, Output]:
    return Output(name, "real", shape), Output(f"{name}_imag", "real", shape)


def _one_each(shape: Shape, extents: Shape) -> Shape:
    return (shape[0], 1, 1)


def _right_sides(shape: Shape, extents: Shape) -> Shape:
    return (shape[0], shape[1], 1, shape[3])


def _triangles(shape: Shape, extents: Shape) -> Shape:
    return (*shape[:3], 1)


_MATRIX = {"real": same_shape, "imag": same_shape}
"""A complex matrix is two operands, and a complex result two outputs."""

ELIMINATE = Routine(
    "eliminate",
    _MATRIX,
    (
        *_parts("lu", same_shape),
        Output("pivots", INT32, lambda shape, _: (*shape[:2], 1)),
        Output("parity", INT32, _one_each),
    ),
)
"""LU with partial pivoting of a matrix that is square or tall: both factors in one, the row that
each of theirs came from, and the sign of that order. A pivot of zero divides nothing."""

CHOLESKY = Routine(
    "cholesky", _MATRIX, (*_parts("cholesky", same_shape), Output("indefinite", BOOL, _one_each))
)
"""The lower factor, from the lower triangle."""

HOUSEHOLDER = Routine(
    "householder",
    _MATRIX,
    (
        *_parts("qr_r", lambda shape, extents: (shape[0], extents[0], shape[2])),
        *_parts("qr_q", lambda shape, extents: (*shape[:2], extents[0])),
    ),
)
"""The first rows of R and columns of Q, as many as the extent says, with LAPACK's signs."""

JACOBI = Routine(
    "jacobi",
    _MATRIX,
    (
        Output("spectrum", "real", lambda shape, _: (shape[0], 1, shape[2])),
        *_parts("vectors", same_shape),
        *_parts("turned", same_shape),
    ),
)
"""Of a square matrix. With the `fold` "eigh", the ascending eigenvalues and the eigenvectors of the
one that has its lower triangle. With "svd", the descending singular values, the right vectors, and
the matrix times those."""

SUBSTITUTE = Routine(
    "substitute",
    {"real": _triangles, "sides": _right_sides, "imag": _triangles, "sides_imag": _right_sides},
    _parts("substitute", _right_sides),
)
"""Solves with one triangle, over (matrices, rows, columns, right sides). The `fold` is "upper",
"lower", or "unit" for a lower one with ones on its diagonal."""


ROUTINES = {
    routine.name: routine
    for routine in (
        SORT,
        SELECT,
        COMPRESS,
        COUNT,
        FOLD_RUNS,
        ACCUMULATE,
        SCATTER,
        CORRELATE,
        FOURIER,
        ELIMINATE,
        CHOLESKY,
        HOUSEHOLDER,
        JACOBI,
        SUBSTITUTE,
    )
}
