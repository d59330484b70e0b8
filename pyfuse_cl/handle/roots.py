"""Tables of roots of unity, which are computed on the device. The small ones are kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from pyfuse_cl.handle import elementwise, storage
from pyfuse_cl.handle.base import wrap
from pyfuse_cl.promotion import FLOAT64, DType, available
from pyfuse_cl.stream.cells import another_cell
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.tape import Tape

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

Parts = tuple["Array", "Array"]

LARGEST_KEPT = 2**17  # elements of a table
MOST_KEPT = 32


def widest(tape: Tape) -> DType:
    return available(FLOAT64, tape.target.float64)


def roots(numerators: Array, denominator: Array | int, dtype: DType) -> Parts:
    """`exp(-2 pi i p / q)` for integers. Whole quarter turns are taken out exactly."""
    quarters = (8 * numerators + denominator) // (2 * denominator)
    carried = widest(numerators._cell.tape)
    rest = storage.cast(4 * numerators - quarters * denominator, carried)
    whole = denominator if isinstance(denominator, int) else storage.cast(denominator, carried)
    angle = rest / whole * (math.pi / 2)
    cosine, sine = (storage.cast(elementwise.unary(name, angle), dtype) for name in ("cos", "sin"))
    odd, far = (quarters & 1) != 0, (quarters & 2) != 0
    real, imag = elementwise.where(odd, -sine, cosine), elementwise.where(odd, -cosine, -sine)
    return elementwise.where(far, -real, real), elementwise.where(far, -imag, imag)


def kept(tape: Tape, key: Hashable, make: Callable[[], Parts]) -> Parts:
    """What `make` gives, to be read only. A trace must log how it was made."""
    stream = current.get()
    if stream.trace is not None:
        return make()
    key = key, stream.options, tape.float64
    found = tape.tables.get(key)
    if found is not None and not any(value.error for value, _, _ in found):
        real, imag = (wrap(another_cell(tape, value), form) for value, _, form in found)
        return real, imag
    made = make()
    if 1 < made[0].size <= LARGEST_KEPT:
        if len(tape.tables) >= MOST_KEPT:
            tape.tables.clear()
        # The cells would keep the tape alive.
        tape.tables[key] = [(x._cell.value, x._cell.claim, x._form) for x in made]
    return made
