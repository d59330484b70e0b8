"""Banded solves. LAPACK factors the matrix, and the device substitutes each right side."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg

from pyfuse_cl import api as pf
from pyfuse_cl.handle import Array, pairs
from pyfuse_cl.routines import BAND_SOLVE
from pyfuse_cl.scipy.cores.tables import run
from pyfuse_cl.scipy.namespace import replaces

FEWEST_SIDES = 32  # of a long system. With fewer, LAPACK's one core is quicker.
LONG_SYSTEM = 1024


@replaces("linalg")
def solve_banded(
    l_and_u: Any,
    ab: Any,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    (below, above), bands = l_and_u, np.asarray_chkfinite(ab)
    if bands.shape != (below + above + 1, len(b)) or b.ndim > 2 or min(l_and_u) < 0:
        raise ValueError("the bands do not fit the right sides")
    if np.iscomplexobj(bands) or overwrite_b or (len(b) > LONG_SYSTEM and b[0].size < FEWEST_SIDES):
        raise NotImplementedError("only a real matrix is solved, for many right sides and anew")
    sample = np.zeros(1, b.dtype).real
    (factor,) = scipy.linalg.get_lapack_funcs(("gbtrf",), (bands, sample))
    factors, pivots, failed = factor(np.pad(bands, ((below, 0), (0, 0))), below, above)
    if failed or (check_finite and not pf.isfinite(b).all()):
        raise ValueError("the matrix is singular, or a right side is not finite")
    parts = [own.reshape(len(b), -1).astype(factors.dtype) for own in pairs.components(b)]
    tables = (factors.T, pivots.astype(np.int32))
    parts = [run(BAND_SOLVE, (own, *tables), own.shape, l_and_u)[0] for own in parts]
    return pf.asfortranarray(pairs.from_components(parts).reshape(b.shape))


@replaces("linalg")
def solveh_banded(
    ab: Any,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Array:
    half = np.asarray(ab) if lower else np.asarray(ab)[::-1]
    scipy.linalg.cholesky_banded(ab, lower=lower)  # which raises unless it is positive definite
    other = [np.roll(row, apart if lower else -apart) for apart, row in enumerate(half)]
    upper, under = (other, half) if lower else (half, other)
    widths = (len(half) - 1,) * 2
    return solve_banded(widths, [*upper[::-1], *under[1:]], b, False, overwrite_b, check_finite)
