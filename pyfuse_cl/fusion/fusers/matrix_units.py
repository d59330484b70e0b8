"""What NVIDIA's matrix units can multiply, and in which tiles. A warp covers 8 by 4 patches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.promotion import FLOAT16, FLOAT32, FLOAT64, DType
from pyfuse_cl.target import Target

TileShape = tuple[tuple[int, int], tuple[int, int]]
"""(tile, patch) for the left factor and for the right."""

WARP = 32
GROUP = 4 * WARP


class Unit(NamedTuple):
    template: str
    held: DType  # in local memory
    summed: DType
    depth: int  # terms in a slab
    stages: int  # slabs of each factor in local memory
    largest: TileShape
    work: float  # of a multiply-add, beside float32's on the ordinary units


HALVES = Unit("matmul_halves.mako", FLOAT16, FLOAT32, 32, 3, ((128, 8), (128, 16)), 0.08)
DOUBLES = Unit("matmul_wide.mako", FLOAT64, FLOAT64, 16, 2, ((128, 8), (64, 8)), 0.75)
SINGLES = DOUBLES._replace(held=FLOAT32, depth=32)  # widened as they leave local memory

_SQUARE, _FEW_ROWS, _FEW_COLUMNS = ((64, 4), (64, 8)), ((16, 2), (128, 8)), ((128, 4), (16, 4))


def held_value(factor: Expression, unit: Unit) -> Expression:
    """A factor as it is held in local memory."""
    return factor.arguments[0] if unit.held == FLOAT16 else factor


def has_units(target: Target) -> bool:
    return target.inline_ptx and target.max_group_size >= GROUP and target.local_bytes >= 48 * 1024


def wide_unit(dtype: DType, target: Target) -> Unit | None:
    """Units of 16 rows multiply float64 faster than the ordinary ones multiply float32."""
    rows = target.float64_mma_rows if has_units(target) else 0
    if rows and dtype == FLOAT64:
        return DOUBLES
    return SINGLES if rows == 16 and dtype == FLOAT32 else None


def unit_for(product: Expression, target: Target) -> Unit | None:
    """The largest slabs take all of NVIDIA's 48 KiB."""
    halves = all(
        factor.term is Term.CAST and factor.arguments[0].dtype == FLOAT16
        for factor in product.arguments
    )
    if halves and product.dtype == FLOAT32 and target.tensor_cores and has_units(target):
        return HALVES if target.fills_local_memory else HALVES._replace(stages=2)
    unit = wide_unit(product.dtype, target)
    return unit._replace(depth=unit.depth // 2) if unit and not target.fills_local_memory else unit


def shapes(unit: Unit, extents: Sequence[int], blocked: bool) -> Iterator[TileShape]:
    """`blocked` sums take twice the registers."""
    if not blocked:
        yield unit.largest
    yield _SQUARE
    if unit.held == FLOAT16:
        return
    if extents[0] <= 32:
        yield _FEW_ROWS
    if extents[1] <= 32:
        yield _FEW_COLUMNS
