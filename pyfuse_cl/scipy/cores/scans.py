"""Scans whose state is a tuple, in chunks where the filter forgets its start soon enough."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.fusion.fusers.tabled import CPU_LINES
from pyfuse_cl.fusion.tuning import ceiling
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.routines import RECURRENCE
from pyfuse_cl.scipy.cores.tables import run

COEFFICIENTS = 34  # that the kernel may load
CHUNKS_PER_UNIT = {"gpu": 512, "cpu": 4 * CPU_LINES}
SHORTEST_CHUNK = 64


def chunk_for(x: Array, warm_up: int | None) -> int:
    """Of lines along the middle of three axes. With no `warm_up`, each is followed whole."""
    (outer, length, inner), target = x.shape, tape_of(x).target
    if warm_up is None:
        return length
    chunks = ceiling(target.compute_units * CHUNKS_PER_UNIT[target.kind], outer * inner)
    return min(max(ceiling(length, chunks), warm_up // 2, SHORTEST_CHUNK), length)


def scanned(
    x: Array, step: str, coefficients: NDArray[Any], initial: Array, warm_up: int | None
) -> list[Array]:
    """The results and the final state, which is along the middle axis as `initial` is."""
    table = np.zeros(COEFFICIENTS, coefficients.dtype)
    table[: coefficients.size] = coefficients.ravel()
    settings = (initial.shape[1], chunk_for(x, warm_up), warm_up or 0)
    return run(
        RECURRENCE, (x, table, initial.astype(table.dtype, copy=False)), x.shape, settings, step
    )
