"""The ops that share no segment: scans, positions of extremes, products, transforms, routines."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pyfuse_cl.codegen.interpreter import ADDRESS, CONSTANTS, LARGEST, NOTHING, TOTALS_ONLY
from pyfuse_cl.codegen.ready import MOST_STAGES, product_tile
from pyfuse_cl.fusion.cost import launch_seconds
from pyfuse_cl.fusion.fusers import fourier, matmul
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.layout import Shape, dense_strides
from pyfuse_cl.operation import operation_of, structure_of
from pyfuse_cl.program import computed, given, program_of
from pyfuse_cl.ready import translation as ways
from pyfuse_cl.ready.code import NeedsPlanError
from pyfuse_cl.ready.steps import SCRATCH
from pyfuse_cl.ready.translation import FOLD, loops_of, number_of, translation_of
from pyfuse_cl.routines import COMPRESS, COUNT, SELECT, SORT

Assembler = Any  # of assembly.py, which calls these
Place = tuple[int, int]

_NO_GROUP = -2
_NOWHERE = CONSTANTS - 1
_LAST_AXES = {COMPRESS: 0, COUNT: 0, SORT: 1, SELECT: 1}  # To these routines, the others are one.


def add_alone(assembler: Assembler, way: int, members: list[int]) -> list[int]:
    """Returns the nodes that must start as zeros."""
    if way == ways.ROUTINE:
        return _routine(assembler, members)
    adders = {ways.SCAN: _scan, ways.LOCATE: _locate, ways.PRODUCT: _product}
    adders.get(way, _transform)(assembler, members)
    return []


def finish(
    assembler: Assembler,
    round: int,
    cases: Sequence[int],
    itemsize: int,
    shape: Shape,
    totals: int,
    place: Place,
) -> int:
    """Folds the middle axis of partial totals in scratch memory. Returns the next round."""
    writer, launches, (rows, terms, inner) = assembler.writer, assembler.launches, shape
    while terms > 1:
        loops = (rows * terms * inner, 1)
        terms = writer.begin(launches.round(round), FOLD, rows, terms, inner)
        loaded = writer.access(cases[0], NOTHING, SCRATCH, totals, loops, 1)
        totals = launches.take(rows * terms * inner, itemsize)
        writer.fold(cases[1], loaded, NOTHING, (*((SCRATCH, totals) if terms > 1 else place), 0, 0))
        round += 1
    return round


def _scan(assembler: Assembler, members: list[int]) -> None:
    """A long one is read twice: for its chunks' totals, and then from the scan of those."""
    node, writer, launches = assembler.nodes[members[0]], assembler.writer, assembler.launches
    own = translation_of(node.operation)
    (reload, case), rows, inner = own.spelling.further, own.rows, own.inner

    def scan(round: int, terms: int, load: Callable[[], int], place: Place) -> int:
        chunks = writer.begin(launches.round(round), ways.SCAN, rows, terms, inner)
        carried = (0, 0)
        if chunks > 1:
            count = rows * chunks * inner
            totals, start = (launches.take(count, node.itemsize) for _ in range(2))
            writer.fold(case, load(), NOTHING, (SCRATCH, totals, TOTALS_ONLY, 0))
            again = partial(writer.access, reload, NOTHING, SCRATCH, totals, (count, 1), 1)
            round = scan(round + 1, chunks, again, carried := (SCRATCH, start))
            writer.begin(launches.round(round), ways.SCAN, rows, terms, inner)
        writer.fold(case, load(), NOTHING, (*place, *carried))
        return round + 1

    load = partial(assembler.operand, node, 0, own.loops[0], _NO_GROUP)
    scan(0, own.terms, load, assembler.place_to_write(members[0]))


def _locate(assembler: Assembler, members: list[int]) -> None:
    """Finds the extreme, and then the first term that equals it or is NaN."""
    node, writer, launches = assembler.nodes[members[0]], assembler.writer, assembler.launches
    own, itemsize = translation_of(node.operation), node.operation.structure.dtypes[0].itemsize
    cases, shape = own.spelling.further, (own.rows, own.terms, own.inner)
    equal, differs, either, choose = cases[4:]
    term = partial(assembler.operand, node, 0, own.loops[0], _NO_GROUP)

    def reduce(round: int, cases: Shape, size: int, load: Callable[[], int], place: Place) -> int:
        partials = writer.begin(launches.round(round), FOLD, *shape)
        totals = launches.take(node.size * partials, size)
        into = (SCRATCH, totals) if partials > 1 else place
        writer.fold(cases[1], load(), NOTHING, (*into, 0, 0))
        left = (own.rows, partials, own.inner)
        return finish(assembler, round + 1, cases, size, left, totals, place)

    def position() -> Any:
        is_nan = writer.compute(differs, term(), term(), NOTHING, (), 1)
        extreme = writer.access(cases[0], NOTHING, *extremes, loops_of(shape, (own.inner, 0, 1)), 1)
        is_extreme = writer.compute(equal, term(), extreme, NOTHING, (), 1)
        found = writer.compute(either, is_extreme, is_nan, NOTHING, (), 1)
        at = writer.access(number_of(ADDRESS), NOTHING, 0, 0, loops_of(shape, (0, 1, 0)), 1)
        return writer.compute(choose, found, at, _NOWHERE, (), 1)

    extremes = (SCRATCH, launches.take(node.size, itemsize))
    round = reduce(0, cases[:2], itemsize, term, extremes)
    reduce(round, cases[2:4], 8, position, assembler.place_to_write(members[0]))


def _slot(assembler: Assembler, place: Place) -> int:
    launches = assembler.launches
    slot: int = launches.scratch_slot() if place[0] == SCRATCH else launches.buffers[place[0]]
    return slot


def _is_stored(assembler: Assembler, node: Any, place: int) -> bool:
    """Whether an operand is in memory with the dtype in which it is used."""
    structure, source = node.operation.structure, node.inputs[place]
    is_there = source >= 0 and not assembler.nodes[source].unwritten
    return bool(is_there and structure.sources[place] == structure.dtypes[place])


def _product(assembler: Assembler, members: list[int]) -> None:
    node, launches, target = (
        assembler.nodes[members[0]],
        assembler.launches,
        assembler.kernels.target,
    )
    own = translation_of(node.operation)
    rows, columns, terms, batch = (own.product[at : at + 4] for at in range(0, 16, 4))
    if not (_is_stored(assembler, node, 0) and _is_stored(assembler, node, 1)):
        raise NeedsPlanError
    high, wide, group_size = product_tile(node.dtype, target)
    tiles = batch[0] * ceiling(rows[0], high) * ceiling(columns[0], wide)
    wanted = ceiling(target.compute_units * matmul.GROUPS_PER_UNIT[target.kind], tiles)
    span = min(ceiling(terms[0], wanted * matmul.SHORTEST_SPAN) * matmul.SHORTEST_SPAN, 2**13)
    splits, result = ceiling(terms[0], span), assembler.place_to_write(members[0])
    into = (SCRATCH, launches.take(splits * node.size, node.itemsize)) if splits > 1 else result
    sizes = [rows[0], columns[0], terms[0], span, batch[0]]
    sizes += (node.offsets[0], batch[1], rows[1], terms[1], node.offsets[1], batch[2])
    sizes += (columns[2], terms[2], into[1], batch[3], rows[3], columns[3], node.size)
    slots = [_slot(assembler, x) for x in (*map(assembler.place_of, node.inputs), into)]
    work, groups = tiles * high * wide * terms[0] * node.itemsize, tiles * splits
    moved = node.itemsize * (node.size + batch[0] * terms[0] * (rows[0] + columns[0]))
    seconds = launch_seconds(target, moved, work, 4 * groups * group_size)
    source = assembler.kernels.product(node.dtype)
    launches.call(source, slots, groups, group_size, sizes, "ready dot", moved, seconds)
    launches.loss += seconds / 2
    shape = (1, splits, node.size)
    finish(assembler, 0, own.spelling.further, node.itemsize, shape, into[1], result)


def _operands(
    assembler: Assembler, node: Any, takes: Callable[[int, Shape, int], bool]
) -> list[tuple[int, int, Shape]]:
    """The slot, offset and strides of each operand of a routine. Those that the kernel `takes`, by
    their place, loops and offset, stay where they are, and the others get dense copies."""
    operation, launches, found = node.operation, assembler.launches, []
    spelling, extents = translation_of(operation).spelling, tuple(x for x, _ in operation.indexed)
    rules = list(operation.structure.routine.operands.values())
    for place, dtype in enumerate(operation.structure.dtypes):
        shape = rules[place](operation.shape, extents)
        strides, points = operation.strides[place] or (0,) * len(shape), math.prod(shape)
        loops, offset = loops_of(shape, strides), node.offsets[place]
        if _is_stored(assembler, node, place) and takes(place, loops, offset):
            found.append(
                (_slot(assembler, assembler.place_of(node.inputs[place])), offset, strides)
            )
            continue
        if points >= LARGEST:
            raise NeedsPlanError
        assembler.writer.begin(launches.round(0), ways.MAP, 1, 1, points)
        value = assembler.operand(node, place, loops, _NO_GROUP)
        launches.buffers.append(slot := launches.new_scratch(points * dtype.itemsize))
        copy = (len(launches.buffers) - 1, 0, (points, 1))
        assembler.writer.access(spelling.stores[place], value, *copy, 0)
        assembler.writer.charge(0, dtype.itemsize)
        found.append((slot, 0, dense_strides(shape)))
    assembler.interpret()
    return found


def _transform(assembler: Assembler, members: list[int]) -> None:
    node, launches, target = (
        assembler.nodes[members[0]],
        assembler.launches,
        assembler.kernels.target,
    )
    operation, itemsize = node.operation, node.itemsize
    outer, points, inner, length = operation.shape
    (count, apart, halvings), lines = (x for x, _ in operation.indexed), outer * inner
    found = _operands(assembler, node, lambda place, loops, _: place > 1 or loops[1:] == (1,))
    cosines, sines, real, imag = [*found, found[-1]][:4]
    results = {assembler.nodes[x].operation.structure.name: x for x in members}
    slots = [_slot(assembler, assembler.place_to_write(results[name])) for name in sorted(results)]
    if target.kind == "cpu":
        tile = fourier.vector_lines(itemsize, target)
        chunk = tile * ceiling(ceiling(lines, tile), 2 * target.compute_units)
    else:
        most = fourier.room(itemsize, target) // (fourier.padded(length) | 1)
        chunk = tile = min(most, ceiling(lines, target.compute_units))
    stages, done = [], 1
    for radix in fourier.radices(length, itemsize, target):
        before, after = (fourier.halvings_for(n, length, halvings) for n in (done, done * radix))
        stages.append(radix | after - before << 5)
        done *= radix
    wanted = ("fft_real" in results) + 2 * ("fft_imag" in results)
    sizes = [lines, chunk, tile, points, inner, length, count, apart]
    sizes += (
        operation.structure.fold == "hermitian",
        len(found) == 4,
        wanted,
        cosines[1],
        sines[1],
    )
    sizes += (
        real[1],
        *real[2][:3],
        imag[1],
        *imag[2][:3],
        *(stages + [0] * MOST_STAGES)[:MOST_STAGES],
    )
    groups, size = ceiling(lines, chunk), tuning_for(target).group_size
    moved, work = 2 * itemsize * lines * (points + count), lines * length * length.bit_length()
    seconds = launch_seconds(target, moved, 4 * work * itemsize, 4 * groups * size)
    buffers = [cosines[0], sines[0], real[0], imag[0], slots[-1], slots[0]]
    source = assembler.kernels.fourier(node.dtype)
    launches.call(source, buffers, groups, size, sizes, "ready fourier", moved, seconds)
    launches.loss += seconds / 2


def _routine(assembler: Assembler, members: list[int]) -> list[int]:
    """Runs it on dense operands, with a plan of its own that holds for sizes of every kind."""
    first = assembler.nodes[members[0]]
    operation, routine = first.operation, first.operation.structure.routine
    found = _operands(assembler, first, lambda _, loops, offset: loops[1:] == (1,) and not offset)
    shape, extents = operation.shape, tuple(x for x, _ in operation.indexed)
    if routine in _LAST_AXES:
        merged = len(shape) - _LAST_AXES[routine]
        shape = (math.prod(shape[:merged]), *shape[merged:])
    dtypes = operation.structure.dtypes
    shapes = [rule(shape, extents) for rule in routine.operands.values()][: len(dtypes)]
    nodes = [given(math.prod(own), x, True, False) for own, x in zip(shapes, dtypes, strict=True)]
    strides = tuple(
        tuple(step * (n > 1) for n, step in zip(own, dense_strides(own), strict=True))
        for own in shapes
    )
    places = tuple(range(len(dtypes)))
    for number in members:
        own = assembler.nodes[number].operation.structure
        structure = structure_of(
            own.kind, own.dtype, dtypes, dtypes, len(shape), own.op, own.fold, (), own.indices,
            routine, own.output,
        )  # fmt: skip
        dense = operation_of(structure, shape, strides, operation.indexed)
        nodes.append(computed(dense, places, (0,) * len(places), True, nodes[0].options))
    plan, table = assembler.kernels.routine(program_of(tuple(nodes)))
    if len(plan.steps) > 1:
        raise NeedsPlanError
    results = [_slot(assembler, assembler.place_to_write(number)) for number in members]
    cleared: list[int] = assembler.launches.include(plan, table, [x for x, _, _ in found] + results)
    return cleared
