"""Elementwise functions and operators promote, broadcast and fail as NumPy's do."""

import inspect
import itertools
import operator

import numpy as np
import pytest
import scipy.special
from numpy_checks import DTYPES, assert_matches, assert_recorded_alike, assert_same_results, numbers
from precision import held

import pyfuse_cl as pf

FUNCTIONS = {
    name: inspect.signature(function).parameters
    for name, function in inspect.getmembers(pf, inspect.isfunction)
    if name == function.__name__ and (hasattr(function, "nin") or name in ("imag", "real", "round"))
}
UNARY = [name for name, parameters in FUNCTIONS.items() if "x" in parameters]
BINARY = [name for name, parameters in FUNCTIONS.items() if "x1" in parameters]
SCALARS = [True, 3, 300, -1, 2.5, np.float32(2), np.int64(3), np.uint64(3)]
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
OPERATORS += ["and", "or", "xor", "lshift", "rshift"]


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions_give_numpys_dtype_or_error(name):
    for dtype in DTYPES:
        assert_recorded_alike(lambda xp, x: getattr(xp, name)(x), np.ones((2, 3), dtype).T)


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_give_numpys_dtype_or_error(name):
    for left, right in itertools.product(DTYPES, DTYPES):
        hosts = np.ones((2, 3), left).T, np.ones(2, right)
        assert_recorded_alike(lambda xp, x, y: getattr(xp, name)(x, y), *hosts)
    for dtype, scalar in itertools.product(DTYPES, SCALARS):
        host = np.ones(2, dtype)
        assert_recorded_alike(lambda xp, x, s=scalar: getattr(xp, name)(x, s), host)
        assert_recorded_alike(lambda xp, x, s=scalar: getattr(xp, name)(s, x), host)


@pytest.mark.parametrize("name", OPERATORS)
def test_in_place_operators_refuse_the_casts_that_numpy_does(name):
    update = getattr(operator, f"__i{name}__")
    for left, right in itertools.product(DTYPES, DTYPES):
        hosts = np.ones(3, left), np.ones(3, right)
        assert_recorded_alike(lambda xp, x, y: update(x, y), *hosts)
        assert_recorded_alike(lambda xp, x, y: update(x[1:], y[1:]), *hosts)


@pytest.mark.parametrize("names", [UNARY, BINARY], ids=["unary", "binary"])
def test_each_function_computes_what_its_name_says(names):
    def every_function(xp, x, y, i, j):
        results = []
        for name in names:
            operands = (i, j) if name.startswith(("bitwise", "logical", "gcd", "lcm")) else (x, y)
            operands = (x, j) if name == "ldexp" else operands[: 1 if name in UNARY else 2]
            results.append(getattr(xp, name)(*[x + 1] if name == "acosh" else operands))
        return results

    x, y = np.random.default_rng(0).uniform(0.05, 0.9, (2, 67)).astype("float32")
    i, j = numbers((2, 67), "int32", 0, 6)
    assert_same_results(every_function, x, y, i, j, ulps=16)


def test_operators_work_from_both_sides_and_in_place():
    def every_operator(xp, x, y):
        results = [-x, +x, abs(x), ~x, *divmod(x, y), *divmod(7, y)]
        for name in [*OPERATORS, "eq", "ne", "lt", "le", "gt", "ge"]:
            function = getattr(operator, f"__{name}__")
            results += [function(x, y), function(3, y)]
        for name in OPERATORS:
            target = x.astype(held("float64")) if name == "truediv" else x.copy()
            assert getattr(operator, f"__i{name}__")(target, y) is target
            results.append(target)
        return results

    assert_same_results(every_operator, numbers(37, "int32"), numbers(37, "int32", 1, 5, seed=1))


def test_simple_powers_are_exact(device):
    x = np.random.default_rng(0).uniform(0.1, 9, 300)
    x[:2] = -np.inf, -0.0
    assert_same_results(lambda xp, x: [x**2, x**0.5, x**-1, x**1, (x > 1) ** 2], x)
    assert_recorded_alike(lambda xp, x: (x[0] > 1) ** 2, x)


def test_a_negative_integer_exponent_is_refused():
    x = pf.asarray([2, 3])
    with pytest.raises(ValueError, match="negative integer powers"):
        x**-1
    failed, fine = x ** pf.asarray([1, -1]), x**x
    with pytest.raises(ValueError, match="negative integer powers"):
        np.asarray(failed)
    assert fine.tolist() == [4, 27]


def test_integers_compare_exactly_whatever_their_range():
    def comparisons(xp, small, signed, unsigned):
        beyond = [small < 300, small == -1, xp.greater(-1, small), signed != 2**70]
        mixed = [signed < unsigned, unsigned == signed, unsigned >= signed, signed != unsigned]
        return [*beyond, *mixed, unsigned > np.int64(-1)]

    signed = np.array([-1, 2**63 - 1, 2**62 + 1])
    unsigned = np.array([2**64 - 1, 2**63, 2**62 + 1], "uint64")
    assert_same_results(comparisons, np.array([0, 44, 255], "uint8"), signed, unsigned)


def test_a_python_integer_that_does_not_fit_is_refused():
    x = pf.zeros(3, "uint8")
    for attempt in (lambda: x + 256, lambda: -1 * x):
        with pytest.raises(OverflowError, match="uint8"):
            attempt()
    with pytest.raises(OverflowError, match="uint8"):
        x[0] = 256


def test_where_clip_and_round(device):
    def results(xp, x, i):
        chosen = [xp.where(x > 0, x, 0.1), xp.where(i, i, x), xp.where(x > 1, 1, 2.5)]
        chosen.append(xp.where(x > 0, i.astype("uint8"), 255))
        clipped = [xp.clip(x, -1, 2), xp.clip(x, i, None), xp.clip(i, -999, 1.5), xp.clip(i, 2, 1)]
        return [*chosen, *clipped, xp.round(x / 2), xp.round(i * 7, -1), xp.round(x + i * 0.13, 1)]

    x = numbers(130)
    x[3] = np.nan
    assert_same_results(results, x, numbers(130, "int8", seed=1))


def test_erf_matches_scipy(device):
    x, i = np.linspace(-4, 4, 301, dtype="float32"), numbers(301, "int32")
    assert_matches(
        *[(pf.special.erf(pf.asarray(h)), scipy.special.erf(h)) for h in (x, i)], ulps=16
    )


def test_numpy_operands_on_the_left_stay_on_the_device():
    host = numbers(5)
    x = pf.asarray(host)
    with pf.profile() as p:
        results = [host + x, np.float32(2) * x, np.abs(x), np.power(x, 2), host @ x, [1] - x]
    assert (p.bytes_to_host, p.host_calls) == (0, 0)
    expected = [host + host, 2 * host, abs(host), host**2, host @ host, [1] - host]
    assert_matches(*zip(results, expected, strict=True))


def test_adding_into_a_numpy_array_changes_that_array():
    total = alias = np.ones(3)
    with pf.profile() as p:
        total += pf.asarray([1.0, 2.0, 3.0])
    assert (alias.tolist(), p.host_calls) == ([2, 3, 4], 1)


def test_operators_defer_to_other_types():
    class Other:
        def __radd__(self, array):
            return "deferred"

    assert pf.ones(2) + Other() == "deferred"
    with pytest.raises(TypeError):
        pf.ones(2) - Other()


def test_operands_that_do_not_fit_are_refused_and_harm_nothing():
    x = pf.ones(3) + 1
    with pytest.raises(ValueError, match=r"\(3,\) \(4,\)"):
        x + pf.ones(4)
    with pytest.raises(ValueError, match=r"\(2, 3\)"):
        x += pf.ones((2, 3))
    with pytest.raises(TypeError, match=held("complex128").name):
        x *= 1j
    assert x.tolist() == [2, 2, 2]
