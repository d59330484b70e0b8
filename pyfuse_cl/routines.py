"""The ops that have an algorithm of their own: what each takes and gives, not how it is run."""

from pyfuse_cl.graph import LEAST_SETTING, Output, Routine, ShapeRule, same_shape, table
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


def _roots(shape: Shape, extents: Shape) -> Shape:
    return (1, 1, 1, shape[3])


def _lines(shape: Shape, extents: Shape) -> Shape:
    return (*shape[:3], 1)


def _spectra(shape: Shape, extents: Shape) -> Shape:
    return (shape[0] * shape[2] // extents[1], *extents[:2])


FOURIER = Routine(
    "fourier",
    {"cosines": _roots, "sines": _roots, "real": _lines, "imag": _lines},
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


NEAREST, WRAP, REFLECT, MIRROR, CONSTANT, GRID_WRAP, GRID_CONSTANT = range(7)
"""What lies beyond an array's edge, numbered as SciPy does."""

FILTER = Routine(
    "filter",
    {"image": same_shape, "weights": table, "offsets": table},
    (Output("filter", "image"),),
    settings=("taps", "mode", "rank"),  # and then the farthest offset along each axis
)
"""A reduction over a window around each point of a dense grid of three axes or more.

The offsets are given three times: flat; as 2**16 times rows plus columns; and along each axis for
each tap. After the taps' weights come the constant beyond the edges, and a factor. The `fold` is
one of these, in the weights' dtype and the taps' order:

- "sum" of the weighted taps, divided by the factor;
- "pairs", where each tap but the first also takes the factor times the opposite point;
- "min" or "max", and "raised min" or "raised max" of the points plus their weights;
- "rank", the point that a sort would put there.
"""


def _states(shape: Shape, extents: Shape) -> Shape:
    return (shape[0], extents[0] - LEAST_SETTING, shape[2])


RECURRENCE = Routine(
    "recurrence",
    {"signal": same_shape, "coefficients": table, "initial": table},
    (Output("recurrence", "coefficients"), Output("state", "coefficients", _states, False)),
    settings=("states", "chunk", "warm_up"),
)
"""A scan along the middle of three axes whose state is a tuple, and the state at the end.

The `fold` is the step: "direct" for a transposed direct form, "sections" for a cascade of biquads,
or the "causal" or "anticausal" pass of a spline's prefilter. Each chunk starts from rest, so many
samples early that it forgets having done so. A result that is not finite makes later chunks NaN.
"""

RESAMPLE = Routine(
    "resample",
    {"values": table, "mapping": table, "coordinates": table},
    (Output("resample", "values"),),
    settings=("mode", "padding"),  # and then the extents of the values
)
"""A spline with these coefficients, at one place for each point. The `fold` is the spline's order
and how places are found: "given" as coordinates, "affine" by a matrix, or "scaled" on each axis."""

POLYPHASE = Routine(
    "polyphase",
    {"signal": table, "taps": table},
    (Output("polyphase", "taps"),),
    settings=("length", "width", "up", "down"),
)
"""Along the middle of three axes: upsampled, filtered and downsampled. The taps are `up` reversed
rows of `width`, and then the constant beyond the signal's ends."""

SPARSE_PRODUCT = Routine(
    "sparse_product",
    dict.fromkeys(("dense", "entries", "columns", "starts", "blocks", "pieces"), table),
    (Output("sparse_product", "dense"),),
    settings=("block_count", "piece_count", "entry_count"),
)
"""A reduction whose bounds are loaded: each row of a CSR matrix, times a dense one.

Each block has its first row and its first piece. A block with pieces is one long row, and each
piece has its first entry and its end. Other rows are summed in order.
"""

COMPONENTS = Routine(
    "components",
    {"mask": table, "offsets": table},
    (Output("components", INT32),),
    settings=("neighbours", "has_runs"),
)
"""For each true point, the first in C order that is connected to it. For the others, -1.

The offsets lead back, and leave out the step along the last axis, which connects if it `has_runs`.
"""

ENVELOPE = Routine("envelope", {"heights": table, "spacing": table}, (Output("envelope", INT32),))
"""Along the middle of three axes, the first `j` with the least `heights[j]` plus the square of
`(j - i) * spacing`: one pass of a Euclidean distance transform. After the spacing comes a height
that stands for infinity: where all are so, any `j` will do."""

BAND_SOLVE = Routine(
    "band_solve",
    {"sides": same_shape, "factors": table, "pivots": table},
    (Output("band_solve", "factors"),),
    settings=("below", "above"),
)
"""Solves for each column of `sides`, with a band matrix that LAPACK's `gbtrf` has factored."""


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
        FILTER,
        RECURRENCE,
        RESAMPLE,
        POLYPHASE,
        SPARSE_PRODUCT,
        COMPONENTS,
        ENVELOPE,
        BAND_SOLVE,
    )
}
