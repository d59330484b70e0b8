"""Factorisations on the device, of stacks with one leading axis and a dtype that is carried.

A small matrix is one routine. A larger one is cut into blocks, and most of its work is products.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import broadcast_to
from pyfuse_cl.fusion.fusers.matrices import LONGEST_SIDE
from pyfuse_cl.graph import Routine
from pyfuse_cl.handle import Array, elementwise, pairs, routines, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import BOOL
from pyfuse_cl.routines import CHOLESKY, ELIMINATE, HOUSEHOLDER, JACOBI, SUBSTITUTE

SHORTEST_LEAF = 256  # rows of a piece of a tall matrix, which has at least four times its columns


def _run(
    routine: Routine, names: str, *given: Array, fold: str | None = None, extents: Shape = ()
) -> list[Array]:
    """The named outputs, with the two parts of a complex one joined."""
    operands = tuple(
        part for own in zip(*map(pairs.components, given), strict=True) for part in own
    )
    joined = {output.name for output in routine.outputs} if len(operands) > len(given) else ()
    found = []
    for name in names.split():
        parts = [name, f"{name}_imag"] if f"{name}_imag" in joined else [name]
        own = [routines.emit(routine, part, operands, fold=fold, extents=extents) for part in parts]
        found.append(pairs.from_components(own))
    return found


def adjoint(x: Array) -> Array:
    return x.conj().mT


def diagonal(x: Array) -> Array:
    return x.diagonal(0, 1, 2)


def _substituted(triangles: Array, sides: Array, kind: str) -> Array:
    given = triangles[..., None], sides[:, :, None]
    return _run(SUBSTITUTE, "substitute", *given, fold=kind)[0][:, :, 0]


class Step(NamedTuple):
    """A block of rows, once the columns before it have been eliminated."""

    triangle: Array  # its upper part
    beside: Array
    parity: Array


def eliminated(x: Array) -> list[Step]:
    """Gaussian elimination of a square matrix, and of any right sides that stand beside it."""
    steps = []
    while width := min(x.shape[1], LONGEST_SIDE):
        lu, pivots, parity = _run(ELIMINATE, "lu pivots parity", x[..., :width])
        x = x[..., width:]
        x = routines.along_lines(x, broadcast_to(pivots, x.shape), 1)
        beside = _substituted(lu[:, :width], x[:, :width], "unit")
        steps.append(Step(lu[:, :width], beside, parity[:, 0]))
        x = x[:, width:] - lu[:, width:] @ beside
    return steps


def pivots_of(steps: Sequence[Step]) -> tuple[Array, Array]:
    """The diagonal of U, and the sign of the order of the rows."""
    count, size = len(steps[0].triangle), sum(step.triangle.shape[1] for step in steps)
    if len(steps) == 1:
        return diagonal(steps[0].triangle), steps[0].parity[:, 0]
    like, parity = steps[0].triangle, steps[0].parity
    found = storage.allocate(tape_of(like), like.dtype, (count, size))
    for number, step in enumerate(steps):
        found[:, number * LONGEST_SIDE :][:, :LONGEST_SIDE] = diagonal(step.triangle)
        parity = parity * step.parity if number else parity
    return found, parity[:, 0]


def solved(a: Array, b: Array) -> tuple[Array, Array]:
    """The solutions, and whether each pivot is zero."""
    steps = eliminated(concat([a, b], axis=2))
    x, end = storage.allocate(tape_of(b), b.dtype, b.shape), b.shape[1]
    for triangle, beside, _ in reversed(steps):
        later = b.shape[1] - end
        sides = beside[..., later:] - beside[..., :later] @ x[:, end:] if later else beside
        x[:, end - triangle.shape[1] : end] = _substituted(triangle, sides, "upper")
        end -= triangle.shape[1]
    return x, pivots_of(steps)[0] == 0


def cholesky(x: Array) -> tuple[Array, Array]:
    """The lower factors, and whether each matrix has none. Only the lower triangle is used."""
    if x.shape[1] <= LONGEST_SIDE:
        factor, failed = _run(CHOLESKY, "cholesky indefinite", x)
        return factor, failed
    lower = storage.fill(tape_of(x), 0, x.dtype, x.shape)
    failed = storage.fill(tape_of(x), False, BOOL, (len(x), 1, 1))
    for start in range(0, x.shape[1], LONGEST_SIDE):
        end = start + LONGEST_SIDE
        panel = x[:, start:, start:end]
        if start:
            panel = panel - lower[:, start:, :start] @ adjoint(lower[:, start:end, :start])
        corner, own = cholesky(panel[:, :LONGEST_SIDE])
        lower[:, start:end, start:end], failed = corner, own | failed
        below = _substituted(corner.conj(), panel[:, LONGEST_SIDE:].mT, "lower")
        lower[:, end:, start:end] = below.mT
    return lower, failed


def qr(x: Array, kept: int, wants_q: bool) -> tuple[Array, Array]:
    """`kept` columns of Q, which is only a stand-in unless it is wanted, and as many rows of R.

    A tall matrix is cut into pieces, whose R factors are stacked and factorised in turn.
    """
    count, rows, columns = x.shape
    leaf = max(SHORTEST_LEAF, 4 * columns)
    if rows <= 2 * leaf or kept != columns:
        found = _run(HOUSEHOLDER, "qr_q " * wants_q + "qr_r", x, extents=(kept,))
        return found[0], found[-1]
    pieces = -(-rows // leaf)
    padded = storage.fill(tape_of(x), 0, x.dtype, (count, pieces * leaf, columns))
    padded[:, :rows] = x
    q, r = qr(padded.reshape(-1, leaf, columns), columns, wants_q)
    outer, r = qr(r.reshape(count, -1, columns), columns, wants_q)
    if wants_q:
        q = (q @ outer.reshape(-1, columns, columns)).reshape(count, -1, columns)[:, :rows]
    return q, r


def eigh(x: Array, wants_vectors: bool) -> list[Array]:
    values, *vectors = _run(JACOBI, "spectrum" + " vectors" * wants_vectors, x, fold="eigh")
    return [values[:, 0], *vectors]


def singular_values(x: Array) -> Array:
    """Of square matrices, as is the next."""
    return _run(JACOBI, "spectrum", x, fold="svd")[0][:, 0]


def svd(x: Array) -> tuple[Array, Array, Array]:
    """The turned columns are orthogonal, but some may be zero. Their Q has all the left vectors."""
    values, right, turned = _run(JACOBI, "spectrum vectors turned", x, fold="svd")
    q, r = qr(turned, x.shape[2], True)
    left = q * elementwise.where(diagonal(r).real < 0, -1, 1).astype(values.dtype)[:, None]
    return left, values[:, 0], adjoint(right)
