"""Results that people cast to integers are exact, in kernels and in the interpreter."""

import dataclasses
import functools
import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
import targets
from precision import held, need_dtype

import pyfuse_cl as pf
from benchmarks import accuracy
from benchmarks.accuracy import Case, evaluate, reference, ulp_errors
from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.ops import OPS
from pyfuse_cl.runtime import find_device

LENGTH = 8192  # Every operand has it, so that a function has one kernel.
K = np.arange(-300.0, 301.0)


def powers(dtype):
    """Bases and exponents whose power `dtype` holds."""
    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp)
    found = [(2, k) for k in twos] + [(-0.5, -k) for k in twos[::7]] + [(2.0**-8, -0.625)]
    for root in [*range(-12, 60), 1.5, 0.375, 1001, 4095, 2**26 - 1]:
        reach = [
            k for k in range(34) if abs(Fraction(root).numerator) ** k <= 2 ** (info.nmant + 1)
        ]
        found += [(root, k) for k in reach]
        for degree in (2, 4, 8) if root > 0 else ():
            found += [(root**degree, k / degree) for k in reach if degree in reach]
    return np.array(found).T


def operands(dtype):
    """For each function, points where NumPy's float64 result, rounded to `dtype`, is right."""
    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp, dtype=float)
    tens = np.array([float(f"1e{k}") for k in range(-int(np.log10(info.max)) + 1, 309)])
    roots = np.arange(1.0, min(2 ** ((info.nmant + 1) // 3), 2000))
    m, n = (x.ravel() for x in np.mgrid[1:45, 1:45] + 0.0)
    m = m + 2 ** (info.nmant // 2) - 45 * (info.bits > 16) if info.bits > 16 else m // 2
    n = n if info.bits > 16 else n // 2
    scale = np.resize(
        [1, -1, 2.0 ** (info.minexp - 3), 2.0 ** (info.maxexp - info.nmant - 2)], len(m)
    )
    y, x = (own.ravel() for own in np.meshgrid(*[[0.0, -0.0, 1, -1, np.inf, -np.inf]] * 2))
    sizes = np.repeat([1, 3, 0.1, 49, 1e4], len(x))
    return {
        "pow": powers(dtype),
        "exp2": [twos],
        "log2": [2**twos],
        "log10": [tens[tens < info.max]],
        "sqrt": [np.r_[roots**2, 2 ** twos[twos % 2 == 0]]],
        "cbrt": [np.r_[roots**3, -((roots / 16) ** 3), 2 ** twos[twos % 3 == 0]]],
        "hypot": [(m * m - n * n) * scale, 2 * m * n * scale],
        "cos": [K * np.pi / (1 if info.bits > 16 else np.inf)],
        "sin": [(K + 0.5) * np.pi if info.bits > 16 else np.array([np.pi / 2, -np.pi / 2])],
        "tan": [np.array([0, np.pi / 4, -np.pi / 4])],
        "asin": [np.arange(-2, 3) / 2],
        "acos": [np.arange(-2, 3) / 2],
        "atan": [y],
        "atan2": [np.tile(y, 5) * sizes, np.tile(x, 5) * sizes],
        "tanh": [np.r_[0, np.linspace(0.51 * math.log(8 / info.eps), 800, 4000)]],
        "expm1": [np.r_[0, np.linspace(1.01 * math.log(info.eps / 4), -800, 4000)]],
        "erf": [np.r_[0, np.linspace(1.001 * scipy.special.erfcinv(float(info.eps) / 4), 30, 999)]],
        "erfc": [
            np.r_[0, np.linspace(-1.001 * scipy.special.erfcinv(float(info.eps) / 2), -30, 999)]
        ],
        "gammaln": [np.array([1, 2])],
        "exp": [np.array([0, -np.inf])],
        "log": [2**twos if info.bits == 64 else np.array([1])],
        "cosh": [np.array([0])],
    }


def expected(name, *columns):
    """The C library's, since NumPy's own vector code is less exact on some processors."""
    if name == "cbrt":
        (x,) = columns
        fraction, exponent = np.frexp(np.cbrt(x))
        return np.ldexp(np.round(fraction * 2**20) / 2**20, exponent)
    return np.array(list(map(getattr(math, name.replace("gammaln", "lgamma")), *columns)))


def assert_exact(dtype, names=None):
    keeps_subnormals = dtype != "f4" or targets.target_of(pf.empty(0).device).subnormals
    results, wanted = {}, {}
    with np.errstate(all="ignore"), pf.profile() as profile:
        for name, columns in operands(dtype).items():
            if names is None or name in names:
                assert len(columns[0]) <= LENGTH
                hosts = [np.resize(column, LENGTH).astype(dtype) for column in columns]
                wanted[name] = [*hosts, expected(name, *np.array(hosts, float)).astype(dtype)]
                function = getattr(pf, name, None) or getattr(pf.special, name)
                results[name] = function(*map(pf.asarray, hosts))
        pf.flush(*results.values())
    assert profile.launches and not profile.host_calls
    for name, result in results.items():
        rows = np.array([*wanted[name], np.asarray(result)]).T
        if not keeps_subnormals:
            rows = rows[~((rows != 0) & (abs(rows) < np.finfo(dtype).tiny))[:, :-1].any(1)]
        assert not rows[rows[:, -1] != rows[:, -2]][:3].tolist(), name
    return profile


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_exact_points_in_kernels(device, dtype):
    need_dtype(dtype)
    assert_exact(dtype)


def test_exact_points_in_the_interpreter():
    with targets.running(find_device(None), "ready"):
        profile = assert_exact(held("f8").str[1:], ["pow", "cos", "hypot", "log10"])
    assert list(profile.kernels) == ["interpreted"]


@functools.cache
def plain_gpu():
    own = targets.target_of(find_device(None))
    plain = {"fma": False, "exact_division": False, "inline_ptx": False, "native_floats": 1}
    return targets.impose(dataclasses.replace(own, kind="gpu", **plain))


@pytest.mark.parametrize("error", [-2, 2])
def test_exact_points_do_not_rest_on_the_drivers_last_bits(monkeypatch, error):
    rough = Library.rough

    def spoilt(self, overload, dtypes, args, width):
        value = rough(self, overload, dtypes, args, width)
        if overload in (OPS[name].overloads["f"] for name in names):
            # C99 fixes these results, and OpenCL with it.
            fixed = f"{value} == 0 || {args[0]} == 0 || isinf({value})"
            return f"({fixed} ? {value} : as_float(as_int({value}) + {error}))"
        return value

    names = ["sqrt", "cbrt", "exp2", "expm1", "log2", "erf", "erfc", "sin", "cos", "tan", "acos"]
    monkeypatch.setattr(Library, "rough", spoilt)
    with targets.running(plain_gpu(), "planned"), pf.Stream(plain_gpu()):
        assert_exact("f4", [*names, "pow", "hypot", "log10"])


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("is_plain", [False, True])
def test_the_functions_that_work_in_pairs_are_nearly_correctly_rounded(dtype, is_plain):
    need_dtype(dtype)
    dtype, info = np.dtype(dtype), np.finfo(dtype)
    cases = [Case(name, (dtype,) * OPS[name].arity, dtype) for name in ("pow", "hypot", "log10")]
    device = plain_gpu() if is_plain else find_device(None)
    for case, actual in evaluate(device, cases, 4, LENGTH).items():
        wanted = reference(case, LENGTH)
        columns = [*accuracy.operands(case, LENGTH), wanted]
        normal = np.all([(x == 0) | ~(abs(x) < info.tiny) for x in columns], axis=0)
        assert ulp_errors(case, actual, wanted)[normal].max() < 0.75, case


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, k: xp.logspace(0, 9, 10),
        lambda xp, k: xp.geomspace(1, 10**9, 10),
        lambda xp, k: xp.float_power(k - 5, k % 7),
        lambda xp, k: xp.degrees(xp.arctan2(k % 3 - 1, k // 3 % 3 - 1.0)),
        lambda xp, k: xp.exp(1j * np.pi * k).real,
        lambda xp, k: abs((3 + 4j) * k),
        lambda xp, k: xp.sqrt((k + 2j) ** 2),
        lambda xp, k: (1j * (k % 2) + (k % 3 > 0) + (k % 6 == 0)) ** (k - 9),
    ],
)
def test_what_is_built_on_them_is_exact(function):
    k = np.arange(20)
    with pf.profile() as profile:
        actual = np.asarray(function(pf, pf.asarray(k)))
    assert profile.launches and not profile.host_calls
    np.testing.assert_array_equal(actual, np.round(function(np, k), 12).astype(actual.dtype))


def test_a_rounded_exponent_gives_the_nearest_power():
    need_dtype("f8")
    cubes = np.arange(1.0, 13.0) ** 3
    assert (pf.asarray(cubes) ** (1 / 3)).tolist() == [x ** (1 / 3) for x in cubes.tolist()]
    tens = 10.0 ** pf.arange(-22, 23)
    assert tens.tolist() == [float(f"1e{k}") for k in range(-22, 23)]
