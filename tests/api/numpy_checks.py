"""Compares arrays with NumPy's: values, and all that can be seen without reading them."""

import numpy as np
from precision import fitted, held, ulps_for

import pyfuse_cl as pf

DTYPES = [np.dtype(code) for code in "?bhilBHILefd"]


def steps(x):
    """The strides that matter: those of an empty array or of an axis of extent 1 never do."""
    pairs = zip(x.strides, x.shape, strict=True)
    return [stride / x.itemsize for stride, n in pairs if n != 1 and x.size]


def assert_described_alike(actual, expected, note=""):
    expected = np.asarray(expected)
    assert type(actual) is pf.Array, note
    assert (actual.dtype, actual.shape) == (held(expected.dtype), expected.shape), note
    assert steps(actual) == steps(expected), note


def assert_matches(*pairs, ulps=0):
    """Checks `(actual, expected)` pairs, flushed together so that they share few kernels."""
    pf.flush(*[actual for actual, _ in pairs])
    for number, (actual, expected) in enumerate(pairs):
        note = f"pair {number}"
        assert_described_alike(actual, expected, note)
        expected = np.asarray(expected)
        allowed = ulps_for(expected, ulps if actual.dtype.kind == "f" else 0)
        if allowed:
            tolerance = allowed * np.finfo(actual.dtype).eps
            np.testing.assert_allclose(np.asarray(actual), expected, tolerance, err_msg=note)
        else:
            np.testing.assert_array_equal(np.asarray(actual), expected, note, strict=True)


def assert_same_results(function, *hosts, ulps=0):
    """Checks `function(xp, *arrays)`, which returns a list of arrays, on copies of `hosts`."""
    hosts = list(map(fitted, hosts))
    with np.errstate(all="ignore"):
        expected = function(np, *[host.copy(order="K") for host in hosts])
    actual = function(pf, *map(pf.asarray, hosts))
    assert_matches(*zip(actual, expected, strict=True), ulps=ulps)


def assert_recorded_alike(function, *hosts):
    """Checks the dtype, shape and strides of `function(xp, *arrays)`, or its kind of error.

    Nothing is read, so nothing is compiled, and a test can afford thousands of cases.
    """
    hosts = list(map(fitted, hosts))
    note = str([(host.dtype.name, host.shape, host.strides) for host in hosts])
    arrays = [pf.asarray(host) for host in hosts]
    try:
        with np.errstate(all="ignore"):
            expected = function(np, *[host.copy(order="K") for host in hosts])
    except (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError) as error:
        kinds = [kind for kind in type(error).__mro__ if not kind.__module__.startswith("numpy._")]
        kind = next(kind for kind in kinds if not kind.__name__.startswith(("UFunc", "_")))
        try:
            function(pf, *arrays)
        except kind:
            return
        raise AssertionError(f"NumPy raised {error!r} for {note}") from error
    assert_described_alike(function(pf, *arrays), expected, note)


def numbers(shape, dtype="float32", low=-4, high=5, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)
