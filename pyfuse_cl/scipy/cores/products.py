"""A sparse matrix on the device, and its products with dense arrays."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import api as pf
from pyfuse_cl.fusion.fusers.tabled import LONGEST_ROW
from pyfuse_cl.handle import Array, pairs
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import accumulator_dtype, real_dtype
from pyfuse_cl.routines import SPARSE_PRODUCT
from pyfuse_cl.scipy.cores.tables import LARGEST, dense, run
from pyfuse_cl.stream import Tape, tape_for

PIECE = 4 * LONGEST_ROW  # entries of a long row that one work-group sums


def _balanced(starts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The blocks and the pieces of `SPARSE_PRODUCT`, which are about equal work."""
    rows = len(starts) - 1
    long = np.flatnonzero(np.diff(starts) > LONGEST_ROW)
    by_entries = np.searchsorted(starts, np.arange(0, starts[-1], LONGEST_ROW, dtype=starts.dtype))
    tops = np.unique(np.r_[by_entries, long, long + 1, np.arange(0, rows, LONGEST_ROW), rows])
    counts = -((starts[long] - starts[long + 1]) // PIECE)
    before = np.r_[0, np.cumsum(counts)]
    owners = np.repeat(np.arange(len(long)), counts)
    firsts = starts[long][owners] + (np.arange(before[-1]) - before[owners]) * PIECE
    ends = np.minimum(firsts + PIECE, starts[long + 1][owners])
    blocks = np.column_stack([tops, before[np.searchsorted(long, tops)]])
    return blocks, np.column_stack([firsts, ends])


def _by_rows(matrix: Any) -> Any:
    """With every entry that SciPy would multiply: `tocsr` adds repeated ones, and drops zeros."""
    if matrix.format == "dia":
        places = np.arange(1, matrix.data.size + 1).reshape(matrix.data.shape)
        rows = type(matrix)((places, matrix.offsets), shape=matrix.shape).tocsr()
        rows.data = matrix.data.ravel()[rows.data - 1]
        return rows
    rows = matrix.tocsr()
    if rows.nnz < matrix.nnz:
        order, counts = (
            np.argsort(matrix.row, kind="stable"),
            np.bincount(matrix.row, None, rows.shape[0]),
        )
        parts = matrix.data[order], matrix.col[order], np.r_[0, np.cumsum(counts)]
        return type(rows)(parts, shape=rows.shape)
    return rows


class Rows:
    """The device's copy of one of SciPy's matrices, by rows."""

    def __init__(self, matrix: Any, tape: Tape) -> None:
        if matrix.ndim != 2 or max(matrix.nnz, *matrix.shape) >= LARGEST:
            raise NotImplementedError("the matrix has one axis, or about 2**31 entries or more")
        rows = _by_rows(matrix)
        self._scaled: tuple[Any, Rows] | None = None
        self.shape, self.dtype, self.tape = rows.shape, rows.dtype, tape
        blocks, pieces = _balanced(rows.indptr)
        self._settings = (len(blocks) - 1, len(pieces), rows.nnz)

        def sent(x: NDArray[Any], dtype: Any) -> Array:
            flat = x.ravel().astype(dtype, copy=False)
            return as_array(flat if flat.size > 1 else np.resize(flat, 2), tape)

        entries = rows.data[: rows.nnz]
        parts = (entries.real, entries.imag) if self.dtype.kind == "c" else (entries,)
        self._entries = [sent(part, part.dtype) for part in parts]
        self._tables = [sent(x, np.int32) for x in (rows.indices, rows.indptr, blocks, pieces)]

    def arrays(self) -> list[Array]:
        return [*self._entries, *self._tables]

    def scaled(self, factor: Any) -> Rows:
        """The latest is kept."""
        key = type(factor), repr(factor)
        if self._scaled is None or self._scaled[0] != key:
            own, entries = copy.copy(self), pairs.from_components(self._entries) * factor
            own._entries, own.dtype = [*map(dense, pairs.components(entries))], entries.dtype
            own._scaled, self._scaled = None, (key, own)
        return self._scaled[1]

    def matvec(self, given: Any) -> Array:
        x = as_array(given, self.tape)
        if x.ndim not in (1, 2) or x.shape[0] != self.shape[1]:
            raise ValueError(f"matmul: a matrix of shape {self.shape} cannot take {x.shape}")
        dtype, shape = np.result_type(self.dtype, x.dtype), (self.shape[0], *x.shape[1:])
        if not (x.size and shape[0]):
            return pf.zeros(shape, dtype, device=x.device)
        # Integers wrap, which C promises only of unsigned ones.
        carried = np.dtype({"b": "u4", "i": "u8", "u": "u8"}.get(dtype.kind, dtype))
        carried = accumulator_dtype(carried) if dtype.kind == "f" else carried
        columns = pf.ascontiguousarray(x, carried).reshape(len(x), -1)
        reals, found = columns.view(real_dtype(carried)), []
        for entries in self._entries:
            operands = (reals, entries, *self._tables)
            (sums,) = run(SPARSE_PRODUCT, operands, (shape[0], reals.shape[1]), self._settings)
            found.append(sums.view(carried).reshape(shape))
        if len(found) == 1:
            return found[0].astype(dtype, copy=False)
        (ac, ad), (bc, bd) = map(pairs.parts, found)
        return pairs.from_parts(ac - bd, ad + bc)


class SparseMatrix:
    """A copy of one of SciPy's matrices, for `a @ x`, `x @ a` and `a.T`. It never changes."""

    __array_ufunc__ = None
    ndim = 2

    def __init__(self, matrix: Any, device: Any = None) -> None:
        self._host, self._tape = matrix.copy(), tape_for(device)
        self.shape, self.dtype, self.nnz = matrix.shape, matrix.dtype, matrix.nnz

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self._host, self._tape)

    @cached_property
    def T(self) -> SparseMatrix:
        """The transpose, whose own rows are sent when it is first used."""
        return SparseMatrix(self._host.T, self._tape.device)

    def dot(self, x: Any) -> Array:
        """The product with a vector, or with a block of columns."""
        return self._rows.matvec(x)

    __matmul__ = matvec = dot

    def __rmatmul__(self, x: Any) -> Array:
        return self.T.dot(as_array(x, self._tape).T).T

    def to_scipy(self) -> Any:
        """A copy on the host."""
        return self._host.copy()

    def __repr__(self) -> str:
        return f"<SparseMatrix of {self.dtype}, shape {self.shape}, {self.nnz} entries>"
