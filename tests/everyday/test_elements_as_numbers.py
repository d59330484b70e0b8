"""An element or a full reduction passes for NumPy's scalar, and asking runs nothing."""

import copy
import numbers
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import pyfuse_cl as pf

TOWER = (numbers.Complex, numbers.Real, numbers.Rational, numbers.Integral)


def standing(x):
    return [np.isscalar(x), *[isinstance(x, kind) for kind in TOWER]]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "complex64"])
def test_what_counts_as_a_number_is_what_does_in_numpy(dtype):
    host = np.ones(5000, dtype)
    x = pf.asarray(host)
    with pf.profile() as p:
        for text in ("x[3]", "x.sum()", "x[0] * x[1]", "x @ x", "x", "x[:1]", "x[3, ...]"):
            ours = eval(text, {"x": x})
            assert standing(ours) == standing(eval(text, {"x": host})), text
            assert type(ours) is pf.Array
            assert isinstance(ours, pf.Array)
    assert (p.launches, p.bytes_to_host) == (0, 0)


def test_a_copy_of_a_number_is_one():
    total = pf.arange(4).sum()
    for twin in (copy.copy(total), copy.deepcopy(total), pickle.loads(pickle.dumps(total))):
        assert np.isscalar(twin)
        assert twin == 6
    assert not np.isscalar(pf.asarray(total))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["int32", "float32", "complex64"])
def test_numpys_assertions_compare_it(dtype):
    total = pf.arange(4).astype(dtype).sum()
    for check in (np.testing.assert_equal, np.testing.assert_almost_equal):
        check(total, 6)
        check(6, total)
        check([total], [6])
        with pytest.raises(AssertionError):
            check(total, 7)


@pytest.mark.parametrize(
    "text",
    [
        "[1, 2] * n",
        "n * [1, 2]",
        "(1,) * n",
        "n * 'ab'",
        "[0] * -n",
        "[[n]] * (n + 1) == [[2]] * 3",
    ],
)
def test_an_integer_repeats_a_sequence(text):
    ours, theirs = (eval(text, {"n": xp.arange(3)[2]}) for xp in (pf, np))
    assert type(ours) is type(theirs)
    assert ours == theirs


def test_a_list_is_repeated_in_place_and_other_products_stay_arrays():
    items = same = [1, 2]
    items *= pf.arange(3)[2]
    assert items == [1, 2, 1, 2]
    assert same is items
    assert ([1, 2] * pf.asarray(2)).tolist() == [2, 4]
    assert pf.multiply([1, 2], pf.arange(3)[2]).tolist() == [2, 4]


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.coo_array, sparse.dia_array])
def test_a_sparse_matrix_is_scaled_by_it(layout):
    matrix = layout(np.eye(3, dtype="float32"))
    for text in (
        "m * h",
        "h * m",
        "m / h",
        "m.multiply(h)",
        "m.power(h)",
        "m > h",
        "m.tocsr()[n:]",
    ):
        ours, theirs = (
            eval(text, {"m": matrix, "h": xp.ones(2, "float32").sum() / 4, "n": xp.arange(2)[1]})
            for xp in (pf, np)
        )
        assert type(ours) is type(theirs), text
        np.testing.assert_array_equal(ours.toarray(), theirs.toarray(), text)


def test_an_axis_may_be_held_in_an_array():
    x = pf.arange(6).reshape(2, 3)
    for axis in (pf.arange(2)[1], pf.asarray(1), np.array(1), (np.array(-1),), np.uint8(1)):
        assert x.sum(axis).tolist() == [3, 12]


def test_exact_types_take_an_integer():
    six = pf.arange(4).sum()
    assert Fraction(six, 4) == Fraction(3, 2)
    assert Fraction(6) == six
    assert Decimal(6) == six
    assert not hasattr(pf.arange(4), "numerator")
