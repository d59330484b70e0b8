"""Runs the same lines of code with `np` as NumPy and as pyfuse_cl, and compares the results."""

import warnings

import numpy as np
from precision import fitted, held, ulps_for

import pyfuse_cl as pf

_rng = np.random.default_rng(0)
_gappy = _rng.integers(-9, 9, (37, 41)).astype("f4")
_gappy[_rng.random(_gappy.shape) < 0.2] = np.nan

# Whole numbers, so that sums are exact in any order. Most are larger than a work-group.
DATA = {
    "v": _rng.integers(-9, 9, 3001).astype("f4"),
    "w": _rng.integers(1, 9, 3001).astype("f4"),
    "i": _rng.integers(-40, 40, 3001).astype("i4"),
    "m": _rng.integers(-9, 9, (37, 41)).astype("f8"),
    "n": _rng.integers(1, 9, (41, 29)).astype("f8"),
    "t": _rng.integers(-9, 9, (7, 11, 13)).astype("i4"),
    "g": _gappy,
    "s": np.array([0.0, -0.0, 1.5, -2.5, np.inf, -np.inf, np.nan], "f4"),
    "z": _rng.integers(-9, 9, (5, 12)).astype("f8").view("c16"),
}


def run(module, line):
    """The value of the last of the statements that `; ` separates, on fresh copies of the data."""
    *statements, last = line.split("; ")
    used = compile(line, "<case>", "exec").co_names
    scope = {name: module.array(fitted(host)) for name, host in DATA.items() if name in used}
    scope |= {"np": module, "numpy": np, "widest": held("f8")}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if module is np else "error")
        exec("\n".join(statements), scope)
        return eval(last, scope)


def _pairs(line, actual, expected):
    if isinstance(expected, list | tuple):
        assert type(actual) is type(expected), line
        return [p for both in zip(actual, expected, strict=True) for p in _pairs(line, *both)]
    if not isinstance(expected, np.ndarray | np.generic):
        assert (type(actual), actual) == (type(expected), expected), line
        return []
    assert type(actual) is pf.Array, line
    assert (actual.dtype, actual.shape) == (held(expected.dtype), expected.shape), line
    assert pf.isscalar(actual) == np.isscalar(expected), line
    return [(line, actual, expected)]


def _lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def check_descriptions(text):
    """Checks types, dtypes and shapes, which compiles nothing."""
    return [pair for line in _lines(text) for pair in _pairs(line, run(pf, line), run(np, line))]


def check_values(text, ulps=0):
    """With `ulps`, errors are measured against the largest finite magnitude of each result."""
    with pf.profile() as p:
        pairs = check_descriptions(text)
        pf.flush(*[actual for _, actual, _ in pairs])
    assert p.host_calls == 0
    for line, actual, expected in pairs:
        allowed = ulps_for(expected, ulps)
        if allowed and expected.dtype.kind in "fc":
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            bound = allowed * np.finfo(actual.dtype).eps * scale
            np.testing.assert_allclose(np.asarray(actual), expected, 0, bound, err_msg=line)
        else:
            np.testing.assert_array_equal(np.asarray(actual), expected, line)


def check_errors(text):
    """Each line must fail, when recorded or when read, with NumPy's kind of error."""
    kinds = (TypeError, ValueError, IndexError, ZeroDivisionError, OverflowError, RuntimeError)
    for line in _lines(text):
        raised = []
        for module in (np, pf):
            try:
                str(run(module, line))
            except kinds as error:
                raised.append({kind for kind in kinds if isinstance(error, kind)})
        assert len(raised) == 2, line
        assert raised[0] & raised[1], line
