"""A small program for each kind of step that the interpreter has, exact on whole numbers."""

import numpy as np
import targets

import pyfuse_cl as pf


def maps(xp, x, v):
    wide = xp.where(x > 0, x, x[::-1, ::-1]) + x[:, :1]
    return [wide, x.T.copy(), (x[::2, 1::3] + 1).astype("int16"), xp.arange(37)]


def writes(xp, x, v):
    kept = x.copy()
    x[1:] = x[:-1]
    x[:, 2:9] = x[:, 8:1:-1].copy()
    x[3, 4], x[2] = x[4, 3], 1
    blank = xp.empty_like(x)
    blank[:2], blank[2:] = x[:2], 0
    return [x, kept, blank, xp.concat([x[0], kept[:, 0], x[1, :3]])]


def folds(xp, x, v):
    total = [x.sum(axis, x.dtype) for axis in (None, 0, 1)]
    strided = x.reshape(3, 3, -1)[:, :2, 1::2].sum((0, 2), x.dtype)
    return [*total, strided, x.max(1), x.min(), x.argmax(), x.argmin(0), x.any(0)]


def products(xp, x, v):
    return [x @ x[0], x[:, 1] @ x, x[:4] @ x[5:].T, xp.vecdot(x[1], x[2, ::-1])]


def picks(xp, x, v):
    read = [x[:, v], x[v % 9, v], xp.take(x[0], v)]
    x[1, v] = 1
    x[v[:5] % 9] = x[:5].copy()
    return [*read, x]


CASES = (maps, writes, folds, products, picks)


def check(case, device, dtype="float32", columns=301):
    """Runs a case with nothing but the interpreter, and compares it with NumPy."""
    targets.skip_on_llvmpipe("has no ready-made kernels")
    generator = np.random.default_rng(0)
    x = generator.integers(-(np.dtype(dtype).kind in "if"), 2, (9, columns)).astype(dtype)
    v = generator.integers(-columns, columns, 41)
    with targets.running(device, "ready"), pf.profile() as profile:
        with pf.Stream(device):
            results = case(pf, pf.asarray(x), pf.asarray(v))
        for got, wanted in zip(results, case(np, x, v), strict=True):
            np.testing.assert_array_equal(np.asarray(got), wanted, case.__name__, strict=True)
    assert set(profile.kernels) - {"ready dot"} == {"interpreted"}
    assert profile.searches == 0
