"""Faults that lazy and fusing libraries are prone to, each with its right value."""

import numpy as np
from numpy_checks import assert_matches, assert_same_results, numbers

import pyfuse_cl as pf


def test_outputs_flushed_together_keep_their_own_shapes(device):
    assert_same_results(lambda xp, a: [a * 2, a + xp.ones((2, 4))], numbers(4))


def test_operands_in_different_orders_are_added_element_by_element(device):
    for shape in [(3, 5), (1000, 1001)]:
        host = numbers(shape)
        assert_matches((pf.asarray(host) + pf.asarray(np.asfortranarray(host)), 2 * host))


def test_contraction_does_not_change_a_softmax_of_huge_values(device):
    x = pf.asarray([0.3, 0.7, 0.1], "float32") * 1e12
    e = pf.exp(x - pf.max(x))
    assert (e / pf.sum(e)).tolist() == [0, 1, 0]


def test_a_product_is_rounded_before_it_is_added(device):
    hosts = np.random.default_rng(0).random((3, 1001), "float32")
    assert_same_results(lambda xp, a, b, c: [a * b - c], *hosts)


def test_tanh_saturates(device):
    assert pf.tanh(pf.asarray([44, 100, -100, np.inf], "float32")).tolist() == [1, 1, -1, 1]


def test_nan_is_not_skipped(device):
    def results(xp, a):
        return [xp.max(a), xp.min(a), xp.argmax(a), xp.argmin(a), xp.maximum(a, 3)]

    assert_same_results(results, np.array([2, np.nan, 7], "float32"))


def test_constants_keep_every_bit(device):
    def results(xp, c):
        return [xp.where(c, np.inf, np.nan), xp.ones(1, "float32") * (1 / 3), c * (2**63 - 1)]

    assert_same_results(results, np.array([True, False]))


def test_integer_division_by_zero_gives_numpys_values(device):
    x, y = np.array([[7, -7, -(2**31), 0], [0, 2, -1, 0]], "int32")
    assert_same_results(lambda xp, x, y: [x // y, x % y], x, y)


def test_the_same_ops_with_other_sharing_and_broadcasting_give_their_own_results(device):
    def results(xp, a, b):
        return [np.asarray(x * y + x) for x, y in [(a, b), (a, a), (a, b[:1]), (a[::-1], a)]]

    hosts = numbers((9, 9)), numbers((9, 9), seed=1)
    np.testing.assert_array_equal(results(pf, *map(pf.asarray, hosts)), results(np, *hosts))
