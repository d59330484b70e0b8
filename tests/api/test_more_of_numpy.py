"""Sets, grids of bins, borders, polynomials and keywords give NumPy's answer on the device."""

import numpy as np
import pytest
from numpy_checks import numbers
from precision import has_float64, held, need_dtype

import pyfuse_cl as pf

_rng = np.random.default_rng(0)
HOSTS = {
    "a": numbers(40, "i4", -9, 30),
    "b": numbers((5, 6), "i4", 0, 40, seed=1),
    "m": numbers((4, 5)),
    "t": numbers((2, 3, 3)),
    "p": np.float32([0, 2, -3, 1, 4]),
    "u": numbers((3, 5), "u1", 0, 256),
    "x": _rng.gamma(2, size=500).astype("f4"),
    "y": _rng.normal(size=500).astype("f4"),
    "w": numbers(500, low=0),
    "edge": np.float32([0, -0.0, 1, -0.75, 3e38, 2e-38, np.inf, -np.inf, np.nan]),
}
CALLS = """
xp.union1d(a, b); xp.setdiff1d(a, b); xp.setxor1d(a, b); xp.intersect1d(a, b)
xp.intersect1d(a, b, return_indices=True); xp.setxor1d(edge, p)
xp.histogram2d(x, y, (4, 8), [(0, 4), (-2, 2)]); xp.histogram2d(x, y, [0, 1, 3, 4], weights=w)
xp.histogramdd(m, 2); xp.histogramdd([x, y, w], (2, 3, 4), density=True)
xp.piecewise(y, [y < 0, y > 1], [lambda v: -v, 7, lambda v: v - v.max()])
xp.add.reduceat(a, [0, 4, 4, 30, 2]); xp.maximum.reduceat(m, xp.asarray([1, 3]), 1)
xp.subtract.reduceat(m, [0, 3]); xp.add.reduceat(xp.tile(w, 9), [0, 7, 4000])
xp.frexp(edge); xp.frexp(edge.astype("f2")); xp.ediff1d(b, [7, 8], 9)
xp.packbits(b % 3, 1); xp.packbits(a > 0, bitorder="little"); xp.unpackbits(u, 0, -3)
xp.polyadd(p, p[:2]); xp.polysub(p[:2], p); xp.polymul(p, p); xp.polydiv(p, p[1:3])
xp.polyder(p, 2); xp.polyint(p, 2, [1, 2])
xp.pad(m, (2, 4), "linear_ramp", end_values=(8, -4)); xp.pad(b, 2, "mean", stat_length=2)
xp.pad(m, 1, "median"); xp.pad(m, 1, "maximum"); xp.pad(m, 2, "minimum", stat_length=(1, 3))
xp.pad(m, 1, lambda line, widths, axis, options: line[:1].fill(line[1] + options["by"]), by=3)
xp.quantile(x, [0, 0.3, 1], weights=w, method="inverted_cdf")
xp.nanpercentile(xp.where(m > 2, np.nan, m), 40, 1, weights=m + 5, method="inverted_cdf")
xp.divmod(a, 7, out=(a, None)); xp.modf(y, x, y, where=y > 0)[1]; xp.add(a, a, signature="ff->f")
xp.matmul(t, t, axes=[(2, 1), (1, 2), (0, 2)]); xp.matmul(u, u.T, dtype="i4")
xp.vecdot(m, m, axis=0, keepdims=True); xp.vecmat(t[0], t[1:], axes=[0, (2, 1), 0])
xp.concatenate([m, m], dtype="i2", casting="unsafe"); m.astype("c8", casting="safe")
xp.lib.stride_tricks.as_strided(a[3:], (4, 3), (8, -4)) + 0
m.view("u4"); m.T.view("i4"); m.view("u1"); u[:, 1:].view("u2"); m[:, 1:].view("c8")
(m + 1j).view("f4"); u.view("i1")[::-1]; (a > 0).view("u1"); m[1, 1].view("i4")
""".replace("\n", "; ").split("; ")[1:-1]
RULES = ["auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges"]


def flattened(result):
    is_many = isinstance(result, list | tuple)
    return [x for item in result for x in flattened(item)] if is_many else [result]


def check(text):
    with np.errstate(all="ignore"):
        theirs = eval(text, {"xp": np, "np": np} | {k: x.copy() for k, x in HOSTS.items()})
    given = {"xp": pf, "np": np} | {name: pf.asarray(x) for name, x in HOSTS.items()}
    with pf.profile() as profile:
        ours = flattened(eval(text, given))
        pf.flush(*ours)
        found = list(map(np.asarray, ours))
    assert profile.host_calls == 0 and profile.launches > 0
    assert {type(x) for x in ours} == {pf.Array}
    for actual, expected in zip(found, flattened(theirs), strict=True):
        assert (actual.dtype, actual.shape) == (held(expected.dtype), expected.shape)
        if actual.dtype == expected.dtype:
            np.testing.assert_array_equal(actual, expected)
        else:
            np.testing.assert_allclose(actual, expected, 4 * np.finfo(actual.dtype).eps, 1e-6)


@pytest.mark.parametrize("text", CALLS)
def test_a_call_runs_on_the_device(text):
    check(text)


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_chooses_the_bins_that_numpy_does(rule):
    check(f"xp.histogram(x, {rule!r})")


def test_a_rule_sees_only_the_range_and_gives_integers_whole_bins():
    check("xp.histogram(x, 'auto', (1, 3))")
    if has_float64():
        check("xp.histogram(xp.tile(a % 4, 9), 'sqrt')")


def test_frexp_of_the_smallest_floats():
    need_dtype("f8")
    check("xp.frexp(xp.asarray([5e-324, -3e-310, 2.3e-308]))")


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (IndexError, "xp.add.reduceat(a, [0, 40])"),
        (ValueError, "xp.histogram(x, 'best')"),
        (TypeError, "xp.histogram(x, 'auto', weights=w)"),
        (ValueError, "xp.histogram2d(x, y[1:])"),
        (ValueError, "xp.quantile(x, 0.5, weights=w)"),
        (ValueError, "xp.quantile(x, 0.5, weights=y, method='inverted_cdf')"),
        (ValueError, "xp.quantile(x, 0.5, weights=w * 0, method='inverted_cdf')"),
        (ValueError, "xp.pad(m, 1, 'mean', end_values=1)"),
        (ValueError, "xp.piecewise(x, [x > 1], [1, 2, 3])"),
        (TypeError, "xp.unpackbits(a)"),
        (TypeError, "xp.ediff1d(a, 0.5)"),
        (TypeError, "xp.vstack([a, p[:1].repeat(40)], casting='no')"),
        (TypeError, "m.astype('i4', casting='same_kind')"),
        (ValueError, "xp.array([[1]], ndmax=1)"),
    ],
)
def test_a_mistake_is_refused(error, text):
    with pytest.raises(error):
        np.asarray(eval(text, {"xp": pf} | {name: pf.asarray(x) for name, x in HOSTS.items()}))
