"""Host data is taken with all that it means, or refused, at every way in."""

import warnings

import numpy as np
import pytest

import pyfuse_cl as pf

with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
    MATRIX = np.matrix([[1, 2], [3, 4]], "int32")


def assigned(index):
    def assign(x, given):
        x[index] = given
        return x

    return assign


def added_at(x, given):
    pf.add.at(x, [1, 1], given)
    return x


WAYS_IN = {
    "asarray": lambda x, given: pf.asarray(given),
    "cast": lambda x, given: pf.array(given, "float32"),
    "nested": lambda x, given: pf.asarray([[given], (given,)]),
    "beside an array": lambda x, given: pf.asarray([x, given]),
    "operator": lambda x, given: x * given,
    "comparison": lambda x, given: x == given,
    "in place": lambda x, given: x.__iadd__(given),
    "ufunc": lambda x, given: pf.maximum(given, x),
    "choice": lambda x, given: pf.where(x > 1, x, given),
    "product": lambda x, given: x @ given,
    "reduction": lambda x, given: pf.sum(given),
    "join": lambda x, given: pf.concatenate([x, given]),
    "assignment": assigned(...),
    "scatter": assigned([1, 0]),
    "complex assignment": lambda x, given: assigned(...)(x.astype("complex64"), given),
    "at": added_at,
    "index": lambda x, given: x[given],
    "jit": lambda x, given: pf.jit(lambda a, b: a + b)(x, given),
    "on the host": lambda x, given: pf.vectorize(lambda a, b: a + b)(x, given),
}


def fresh():
    return pf.asarray([1, 2], "int32")


@pytest.mark.parametrize("way", WAYS_IN)
def test_masked_elements_are_refused(way):
    x = fresh()
    with pytest.raises(TypeError, match="no mask"):
        WAYS_IN[way](x, np.ma.array([1, 0], "int32", mask=[False, True]))
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize("given", [np.ma.masked, np.ma.array(1, mask=True), [1, np.ma.masked]])
def test_one_masked_number_is_refused(given):
    for way in ("asarray", "operator", "assignment", "scatter", "choice"):
        with pytest.raises(TypeError, match="no mask"):
            WAYS_IN[way](fresh(), given)


class Tagged(np.ndarray):
    pass


@pytest.mark.parametrize("way", sorted(WAYS_IN.keys() - {"at", "nested", "cast", "comparison"}))
def test_other_spellings_of_the_same_numbers_give_the_same_result(way):
    plain = np.array([1, 0])
    expected = np.asarray(WAYS_IN[way](fresh(), plain))
    computed = [pf.asarray([2, -1]).sum(), 0]
    for given in (np.ma.array(plain, mask=False), plain.view(Tagged), computed):
        np.testing.assert_array_equal(WAYS_IN[way](fresh(), given), expected, strict=True)


@pytest.mark.parametrize("way", sorted(WAYS_IN.keys() - {"index", "jit", "on the host"}))
def test_a_list_that_holds_arrays_is_not_read(way):
    x, total = fresh(), pf.arange(5000).sum()
    with pf.profile() as p:
        WAYS_IN[way](x, [total, 0])
    assert (p.launches, p.bytes_to_host) == (0, 0)


def test_a_host_function_takes_lists_that_hold_arrays():
    assert pf.roots([1, -pf.ones(3).sum(), 2]).tolist() == pytest.approx([2, 1])
    fit = pf.polyfit([pf.zeros(2).sum(), 1], (1, pf.ones(3).sum()), 1)
    assert fit.tolist() == pytest.approx([2, 1])


def test_numpy_keeps_the_mask_where_it_is_in_charge():
    masked = np.ma.array([1, 9], mask=[False, True])
    assert (masked * fresh()).tolist() == [1, None]
    with pytest.warns(RuntimeWarning, match="runs on the host"):
        assert np.multiply(fresh(), masked).tolist() == [1, None]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x * MATRIX,
        lambda x: MATRIX * x,
        lambda x: pf.sum(MATRIX, axis=0),
        lambda x: pf.asanyarray(MATRIX),
        lambda x: pf.array(MATRIX, subok=True),
    ],
)
def test_a_matrix_is_not_taken_for_an_array(call):
    with pytest.raises(TypeError, match="a matrix has arithmetic of its own"):
        call(pf.ones((2, 2), "int32"))


def test_a_matrix_gives_its_numbers_where_numpy_takes_only_those():
    x = pf.asarray(MATRIX)
    x *= MATRIX
    x[0] = MATRIX[1]
    assert x.tolist() == [[3, 4], [9, 16]]


class Metres(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return f"{ufunc.__name__} in metres"


def test_a_subclass_with_its_own_ufuncs_answers_operators_itself():
    lengths = np.ones(2, "float32").view(Metres)
    assert fresh() * lengths == np.multiply(fresh(), lengths) == "multiply in metres"
    with pytest.raises(TypeError, match="a Metres has arithmetic of its own"):
        pf.sqrt(lengths)


@pytest.mark.parametrize("other", [None, "a", b"a"])
def test_what_is_no_number_differs_from_each_element(other):
    x = fresh()
    assert ((x == other).tolist(), (other != x).tolist()) == ([False] * 2, [True] * 2)
    assert x[0] != other


@pytest.mark.parametrize("index", [True, np.False_, None])
def test_flat_refuses_an_index_that_adds_an_axis(index):
    x = fresh()
    with pytest.raises(IndexError, match="not an index of `flat`"):
        x.flat[index] = 9
    with pytest.raises(IndexError, match="not an index of `flat`"):
        x.flat[index]


def test_any_byte_but_zero_is_true():
    bits = pf.asarray(np.uint8([0, 2, 255]).view(bool))
    assert (bytes(bits), int(bits.sum())) == (b"\0\1\1", 2)


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="at most 64 dimensions"):
        fresh() + endless


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "complex64"])
@pytest.mark.parametrize("view", ["x", "x.T", "x[1, ::-2]", "x[:0]", "x[1, 0]", "x[1, 0, ...]"])
def test_bytes_are_numpys(dtype, view):
    host = np.arange(6).reshape(2, 3).astype(dtype)
    assert bytes(eval(view, {"x": pf.asarray(host)})) == bytes(eval(view, {"x": host}))


def test_vectorize_takes_a_signature_and_decorates():
    @pf.vectorize(otypes=["float32"])
    def successor(v):
        """One more."""
        return v + 1

    assert (successor.__name__, successor.__doc__) == ("successor", "One more.")
    np.testing.assert_array_equal(successor(pf.arange(2)), np.float32([1, 2]), strict=True)
    ends = pf.vectorize(lambda row: (pf.min(row), pf.flip(row)), signature="(n)->(),(n)")
    least, flipped = ends(pf.arange(4).reshape(2, 2))
    assert (least.tolist(), flipped.tolist()) == ([0, 2], [[1, 0], [3, 2]])
