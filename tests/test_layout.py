"""Layouts follow NumPy's rules for strides."""

import itertools

import numpy as np
import pytest

from pyfuse_cl import layout
from pyfuse_cl.layout import Layout


def views(shape):
    """Arrays of `shape` in every order and several steps. Each element holds its own position."""
    for axes in itertools.permutations(range(len(shape))):
        for step in (1, 2, -1):
            stored = [shape[axis] for axis in axes]
            stored[-1] *= abs(step)
            base = np.arange(np.prod(stored)).reshape(stored)
            yield base[..., ::step].transpose(np.argsort(axes))


def layout_of(x):
    return Layout(int(x.flat[0]), x.shape, tuple(stride // x.itemsize for stride in x.strides))


def positions(described):
    return described.offset + np.tensordot(described.strides, np.indices(described.shape), 1)


def assert_nested_like(order, expected):
    stored = positions(layout.ordered(expected.shape, order))
    in_memory = np.empty_like(expected, int)
    in_memory.ravel("K")[:] = np.arange(expected.size)
    np.testing.assert_array_equal(stored, in_memory)


def test_dense_is_c_order():
    assert layout.dense((2, 3, 4)) == Layout(0, (2, 3, 4), (12, 4, 1))


@pytest.mark.parametrize("shape", [(24,), (6, 4), (4, 6), (2, 1, 12), (2, 3, 2, 2, 1), (3, 8)])
def test_a_reshape_is_a_view_exactly_when_numpys_is(shape):
    for x in [*views((2, 3, 4)), *views((6, 1, 4))]:
        found = layout.reshaped(layout_of(x), shape)
        assert (found is not None) == np.shares_memory(x, x.reshape(shape))
        if found is not None:
            np.testing.assert_array_equal(positions(found), x.reshape(shape))


def test_flips_and_permutations_visit_numpys_elements():
    for x in views((2, 3, 4)):
        moved = layout.permuted(layout.flipped(layout_of(x), (0, 2)), (2, 0, 1))
        np.testing.assert_array_equal(positions(moved), np.flip(x, (0, 2)).transpose(2, 0, 1))


def test_broadcasting_zeroes_the_strides_of_unit_axes():
    stretched = layout.broadcast(Layout(5, (1, 3, 1), (9, 2, 7)), (2, 4, 3, 1))
    assert stretched == Layout(5, (2, 4, 3, 1), (0, 0, 2, 0))
    assert layout.broadcast_shapes((3, 1), (1, 0), ()) == (3, 0)


def test_shapes_that_do_not_broadcast_are_named():
    with pytest.raises(ValueError, match=r"\(3,\) \(4,\)"):
        layout.broadcast_shapes((3,), (4,))
    with pytest.raises(ValueError, match=r"\(2, 3\) into \(3,\)"):
        layout.broadcast(layout.dense((2, 3)), (3,))


def test_a_copy_is_nested_as_numpys_is():
    for x in views((2, 3, 4)):
        order = layout.storage_order(layout_of(x))
        assert_nested_like(order, x.copy("K"))
        assert layout.is_dense(layout_of(x), order) == (x.strides == x.copy("K").strides)


@pytest.mark.parametrize("other", [(2, 3, 4), (2, 1, 4), (3, 4)])
def test_the_result_of_a_ufunc_is_nested_as_numpys_is(other):
    for shape in [(2, 3, 4), (2, 3, 1)]:
        for x, y in itertools.product(views(shape), views(other)):
            layouts = [layout.broadcast(layout_of(each), (2, 3, 4)) for each in (x, y)]
            assert_nested_like(layout.iteration_order((2, 3, 4), layouts), x + y)


def test_a_concatenation_is_nested_as_numpys_is():
    for x, y in itertools.product(views((2, 3, 4)), views((2, 1, 4))):
        order = layout.joined_order((2, 4, 4), [layout_of(x), layout_of(y)])
        assert_nested_like(order, np.concatenate([x, y], 1))
