"""A product whose left factor is a softmax along the summed axis, of scores that are never stored.

The scores come a block at a time, perhaps from a product of their own. Each row keeps its greatest
score so far, and its sums relative to that, which are scaled down whenever it rises.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds, operation_cost
from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.fusers import matrix_units
from pyfuse_cl.fusion.index import Variable, points, uses_of
from pyfuse_cl.fusion.kernel import Kernel, roots_of
from pyfuse_cl.fusion.schedule import Sample, Schedule, Sweep
from pyfuse_cl.fusion.symbols import estimate
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_below, tuning_for
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import FLOAT32, FLOAT64
from pyfuse_cl.target import Target

BLOCK = {"gpu": 32, "cpu": 64}  # scores of a row
LONGEST_CPU_HEAD = 256  # terms of a score, or columns of the result
GPU_HEAD_BYTES = 256  # of either, which a work-item holds in registers
GPU_GROUP = 128
UNIT_HEADS = (16, 32, 64)  # the same on matrix units, in numbers
UNIT_ROWS = 16  # of a warp there


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    """Each row has one score far above the others, so that the result is exact."""
    keys = xp.eye(x.shape[1], dtype=x.dtype)[:, :24]
    scores = keys[:24] @ keys.T * 500
    weights = xp.exp(scores - scores.max(axis=1, keepdims=True))
    return [weights / weights.sum(axis=1, keepdims=True) @ x[:16].T]


SAMPLES: dict[str, Sample] = {"attention": _sample}


class Softmax(NamedTuple):
    """`product` sums `exp(score - greatest)`, perhaps over `total`, times `value`."""

    product: Expression
    value: Expression
    weight: Expression
    score: Expression
    greatest: Expression
    total: Expression | None
    divides: bool


@dataclass(frozen=True, kw_only=True)
class AttentionSchedule(Schedule):
    softmax: Softmax
    inner: Expression | None  # the product that the scores come from
    query: Expression | None  # and its factors
    key: Expression | None
    row: Variable
    column: Variable
    batch: tuple[Variable, ...]
    lanes: int
    rows: int  # of a work-group
    patch: int  # scores or columns of each row that are in registers together
    block: int
    depth: int  # room for the terms of a score
    breadth: int  # and for the columns of the result


def _is_fold(found: Expression, fold: str, of: Expression, like: Expression) -> bool:
    alike = found.term is Term.REDUCE and found.loop == like.loop
    return alike and found.fold == fold and found.arguments == (of,)


def _softmax_in(kernel: Kernel, product: Expression) -> Iterator[Softmax]:
    for weight, value in (product.arguments, product.arguments[::-1]):
        divisor = None
        if weight.op is OPS["divide"]:
            weight, divisor = weight.arguments
        if weight.op is not OPS["exp"] or weight.arguments[0].op is not OPS["subtract"]:
            continue
        score, greatest = weight.arguments[0].arguments
        total = next((r for r in kernel.reductions if _is_fold(r, "sum", weight, product)), None)
        if _is_fold(greatest, "max", score, product) and divisor in (None, total):
            yield Softmax(product, value, weight, score, greatest, total, divisor is not None)


def _folds_under(roots: list[Expression]) -> set[Expression]:
    found = reachable(roots, lambda e: e.term is not Term.REDUCE)
    return {e for e in found if e.term is Term.REDUCE}


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    if not 2 <= len(kernel.reductions) <= 4 or kernel.scans or not kernel.has_one_domain:
        return
    for product in kernel.reductions:
        is_product = product.fold == "sum" and len(product.arguments) == 2
        if is_product and len(product.loop) == 1 and product.dtype in (FLOAT32, FLOAT64):
            for softmax in _softmax_in(kernel, product):
                yield from _arranged(kernel, softmax, target)


def _arranged(kernel: Kernel, softmax: Softmax, target: Target) -> Iterator[Schedule]:
    product, value, _, score, greatest, total, _ = softmax
    domain, along = kernel.stores[0].domain, uses_of(product.loop)
    inners = _folds_under([score])
    known = {product, greatest, total}
    if uses_of(domain) & along or len(inners) > 1 or _folds_under([value]):
        return
    if not _folds_under(roots_of(kernel.stores)) <= known >= set(kernel.reductions) - inners:
        return
    inner, query, key, apart = next(iter(inners), None), None, None, value.uses
    if inner is not None:
        if inner.fold != "sum" or len(inner.arguments) != 2 or inner.dtype != product.dtype:
            return
        query, key = sorted(inner.arguments, key=lambda factor: factor.uses & along)
        if query.uses & along or uses_of(inner.loop) & along:
            return
        apart |= key.uses
    rows = [v for v in domain if v.uses & score.uses and not v.uses & apart]
    columns = [v for v in domain if v.uses & value.uses and not v.uses & score.uses]
    if rows and columns:
        row, column = (max(own, key=lambda v: v.extent) for own in (rows, columns))
        if inner is None or not uses_of(inner.loop) & uses_of(domain) & ~column.uses:
            scoring = inner, query, key
            yield from _priced(kernel, softmax, scoring, row, column, target, None)
            if unit := matrix_units.wide_unit(product.dtype, target):
                yield from _priced(kernel, softmax, scoring, row, column, target, unit)


def _room(extent: int, product: Expression, target: Target, on_units: bool) -> int | None:
    if on_units:
        return next((room for room in UNIT_HEADS if extent <= room), None)
    if target.kind == "cpu":
        return LONGEST_CPU_HEAD if extent <= LONGEST_CPU_HEAD else None
    # Intel's GPUs have too few registers for two full rows.
    most = GPU_HEAD_BYTES // product.dtype.itemsize // (2 if target.vendor == "intel" else 1)
    return next((room for room in (most // 4, most // 2, most) if extent <= room), None)


def _priced(
    kernel: Kernel,
    softmax: Softmax,
    scoring: tuple[Expression | None, ...],
    row: Variable,
    column: Variable,
    target: Target,
    unit: matrix_units.Unit | None,
) -> Iterator[Schedule]:
    (inner, query, key), product, cpu = scoring, softmax.product, target.kind == "cpu"
    domain, wide = kernel.stores[0].domain, product.dtype.itemsize // 4
    terms = 0 if inner is None else points(inner.loop)
    depth, breadth = (_room(n, product, target, unit is not None) for n in (terms, column.extent))
    lanes = tuning_for(target).lanes if cpu else 1
    if depth is None or breadth is None or row.extent < max(lanes, 16):
        return
    if cpu:  # The sums take half the vector registers: 32 with AVX-512, and otherwise 16.
        roomy = target.native_floats >= 16
        group_size, rows = 1, lanes * (2 if roomy and wide == 1 else 1)
        patch, multiplied = 8 if roomy else 4 // wide, terms + column.extent
    elif unit:
        roomy = estimate(row.extent) > 64  # Then more warps share each block.
        group_size = min(
            matrix_units.GROUP * (1 + roomy), power_of_two_below(target.max_group_size)
        )
        patch, multiplied = 8, depth * bool(terms) + breadth
        rows = group_size // matrix_units.WARP * UNIT_ROWS
    else:
        group_size = rows = min(GPU_GROUP, power_of_two_below(target.max_group_size))
        patch, multiplied = 8, depth * bool(terms) + breadth
    batch = tuple(v for v in domain if v not in (row, column))
    groups = points(batch) * ceiling(row.extent, rows)

    # A GPU's work-item reads a run of its own row, which fills a sector of memory.
    down = Work(target, Sweep((row,), lanes) if cpu else Sweep(product.loop), [inner or product])
    each = down.of_loop([softmax.score], (), 0) + operation_cost(softmax.weight) + 4
    each += multiplied * (unit.work if unit else wide) * 1.25
    for factor, count in ((key, terms), (softmax.value, column.extent)):
        if factor is not None:
            each += count * Work(target, Sweep(product.loop)).of_loop([factor], (), 0) / rows / 4
    roots = roots_of(kernel.stores)
    finished = (product, softmax.greatest, softmax.total or product)
    work = each * groups * rows * points(product.loop)
    work += Work(target, Sweep(domain), finished).of_loop(roots, kernel.stores, 0) * points(domain)
    moved = footprint(kernel, roots, kernel.stores)
    in_flight = 1 if cpu else patch
    yield AttentionSchedule(
        kernel=kernel,
        template=f"attention_{'wide' if unit else target.kind}.mako",
        group_size=group_size,
        phases=(groups,),
        seconds=launch_seconds(target, moved, work, groups * group_size * in_flight),
        bytes_moved=moved,
        constants=len(kernel.variables) + 4,
        in_flight=in_flight,
        overwrites=False,
        packable=False,
        softmax=softmax,
        inner=inner,
        query=query,
        key=key,
        row=row,
        column=column,
        batch=batch,
        lanes=lanes,
        rows=rows,
        patch=patch,
        block=BLOCK[target.kind],
        depth=depth,
        breadth=breadth,
    )
