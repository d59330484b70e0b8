"""Index maps against brute force, at every point of small random spaces."""

import itertools
import math
import random

import numpy as np
import pytest

from pyfuse_cl.fusion.index import Assumed, Division, Index, Unrolled
from pyfuse_cl.fusion.indexer import Indexer
from pyfuse_cl.fusion.kernel import disjoint
from pyfuse_cl.layout import Layout

TRIALS = 400


def grid(variables):
    """Each variable's value at every point, in C order."""
    axes = np.indices([variable.extent for variable in variables])
    return {variable: axis.ravel() for variable, axis in zip(variables, axes, strict=True)}


def values(index, points):
    total = np.full(len(next(iter(points.values()), [0])), index.offset)
    for atom, factor in index.terms:
        if isinstance(atom, Division):
            dividend = np.maximum(values(atom.index, points), 0)
            own = dividend % atom.divisor if atom.remainder else dividend // atom.divisor
        elif isinstance(atom, Assumed):
            own = values(atom.index, points)
        else:
            own = atom.low if isinstance(atom, Unrolled) else points[atom]
        total += factor * own
    return total


def random_index(chance, variables):
    index = Index((), chance.randint(-20, 40))
    for variable in variables:
        index = index.plus(Index.of(variable), chance.choice([0, 1, 1, -1, 2, 3, -4, 6, 12, 24]))
    return index


def random_view(chance, shape):
    """A layout from slices, flips and a transpose, and the address of each of its elements."""
    view = np.arange(math.prod(shape)).reshape(shape)
    for axis, extent in enumerate(shape):
        start = chance.randrange(extent) * chance.randint(0, 1)
        cut = slice(start, chance.randint(start + 1, extent), chance.choice([1, 1, 2, 3]))
        view = view[(slice(None),) * axis + (cut,)]
        view = np.flip(view, axis) if chance.random() < 0.3 else view
    view = view.transpose(chance.sample(range(len(shape)), len(shape)))
    strides = tuple(stride // view.itemsize for stride in view.strides)
    return Layout(int(view.flat[0]), view.shape, strides), view.ravel()


def factorised(chance, size):
    first = chance.choice([n for n in range(1, size + 1) if size % n == 0])
    return first, size // first


@pytest.fixture
def trials():
    return ((random.Random(seed), Indexer({}, False)) for seed in range(TRIALS))


def test_division_is_the_floor_and_stays_within_its_bounds(trials):
    for chance, indexer in trials:
        variables, _ = indexer.sweep([chance.randint(2, 7) for _ in range(3)])
        index, points = random_index(chance, variables), grid(variables)
        for divisor in (chance.choice([2, 3, 4, 6, 12]), chance.choice([1, 2, 5, 24])):
            quotient, remainder = indexer.divide(index, divisor)
            expected = np.divmod(values(index, points), divisor)
            for part, wanted in zip((quotient, remainder), expected, strict=True):
                assert (values(part, points) == wanted).all()
                assert part.bounds()[0] <= wanted.min() and wanted.max() <= part.bounds()[1]
            index = quotient


def test_an_address_is_numpys_however_the_positions_are_counted(trials):
    for chance, indexer in trials:
        layout, addresses = random_view(chance, [chance.randint(1, 8) for _ in range(3)])
        variables, position = indexer.sweep(factorised(chance, len(addresses)))
        points = grid(variables) if variables else {}
        assert (values(indexer.address(layout, position), points) == addresses).all()


def test_counting_in_a_views_own_shape_needs_no_division(trials):
    for chance, indexer in trials:
        layout, _ = random_view(chance, [chance.randint(1, 8) for _ in range(3)])
        address = indexer.address(layout, indexer.sweep(layout.shape)[1])
        assert not any(isinstance(atom, Division) for atom, _ in address.terms)


def test_locating_inverts_an_address_even_inside_another_region(trials):
    for chance, indexer in trials:
        shape = [chance.randint(2, 7) for _ in range(3)]
        variables, address = indexer.sweep(factorised(chance, math.prod(shape)))
        points = grid(variables)
        matters, actual = np.ones(math.prod(shape), bool), np.arange(math.prod(shape))
        for _ in range(2):
            region, addresses = random_view(chance, shape)
            tests, position = indexer.locate(region, address)
            found = [(values(index, points), extent) for index, extent in tests]
            inside = np.all([(own >= 0) & (own < extent) for own, extent in found], axis=0)
            assert (inside == np.isin(actual, addresses))[matters].all()
            matters &= inside
            places = values(position, points)
            assert (addresses[places[matters]] == actual[matters]).all()
            address, actual, shape = position, places, region.shape


def test_unrolling_visits_the_same_positions_in_order(trials):
    for chance, indexer in itertools.islice(trials, 40):
        variables, position = indexer.sweep([chance.randint(2, 4) for _ in range(3)])
        unrolled = [index.folded() for index in indexer.unroll(position, variables)]
        assert unrolled == [Index((), n) for n in range(len(unrolled))]


def test_indices_called_disjoint_never_meet(trials):
    proved = 0
    for chance, indexer in trials:
        variables, _ = indexer.sweep([chance.randint(2, 4) for _ in range(2)])
        points = grid(variables)
        for first, second in itertools.combinations(
            [random_index(chance, variables) for _ in range(5)], 2
        ):
            if disjoint(first, second):
                proved += 1
                assert not set(values(first, points)) & set(values(second, points))
    assert proved > TRIALS
