"""`pf.special` against SciPy."""

import numpy as np
import pytest
from precision import held, need_dtype
from scipy import special

import pyfuse_cl as pf

EDGES = [0, -0.0, 0.5, 1, -1, 2, np.inf, -np.inf, np.nan]


def assert_close(pairs, ulps, floor=0.0):
    pf.flush(*[actual for actual, _ in pairs.values()])
    for name, (actual, expected) in pairs.items():
        eps = np.finfo(actual.dtype).eps
        assert actual.shape == np.shape(expected), name
        np.testing.assert_allclose(
            np.asarray(actual), expected, ulps * eps, floor * eps, True, name
        )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_elementwise_functions_match_scipy(dtype):
    need_dtype(dtype)
    wide = np.append(np.linspace(-4, 4, 3000), EDGES).astype(dtype)
    unit = np.concatenate([np.linspace(0, 1, 3000), [1e-30, 0.5 + 1e-7], EDGES]).astype(dtype)
    inputs = dict.fromkeys(["erf", "erfc", "expit", "ndtr"], (wide,))
    inputs |= {"erfinv": (unit,), "logit": (unit,), "gammaln": (abs(wide) + 3,)}
    inputs["xlogy"] = (wide[-40:, None], wide[-40:])
    pairs = {
        name: (
            getattr(pf.special, name)(*hosts),
            getattr(special, name)(*[host.astype(float) for host in hosts]),
        )
        for name, hosts in inputs.items()
    }
    assert {actual.dtype for actual, _ in pairs.values()} == {np.dtype(dtype)}
    assert_close(pairs, 16)


def test_exponential_sums_survive_large_and_infinite_entries():
    host = np.random.default_rng(0).normal(0, 3, (6, 700)).astype("f4")
    host[0] += 1e4
    host[1, ::2] = host[2] = -np.inf
    host[3, 5], host[4, 5] = np.inf, np.nan
    x, wide, weights = pf.asarray(host), host.astype(float), np.arange(700, dtype="f4") % 3
    with np.errstate(all="ignore"):
        pairs = {
            name: (getattr(pf.special, name)(x, 1), getattr(special, name)(wide, 1))
            for name in ("softmax", "log_softmax", "logsumexp")
        }
        signed = zip(
            pf.special.logsumexp(x[[0, 1, 5]], 1, -weights, True, True),
            special.logsumexp(wide[[0, 1, 5]], 1, -weights, True, True),
            strict=True,
        )
    pairs |= dict(zip(("magnitude", "sign"), signed, strict=True))
    pairs["empty"] = (pf.special.logsumexp(x[:0]), -np.inf)
    assert_close(pairs, 16, floor=4)


def test_softmax_is_one_kernel_and_dtypes_follow_scipy():
    x = pf.asarray(np.ones((300, 200), "f4"))
    with pf.profile() as profile:
        pf.flush(pf.special.softmax(x * 2, -1))
    assert profile.launches == 1
    assert pf.special.expit(np.int8([1])).dtype == pf.special.xlogy(2, 3).dtype == held("f8")
    assert pf.special.xlogy(2.0, x).dtype == np.float32
    assert pf.special.logit(x.astype("f2")).dtype == np.float16
    with pytest.raises(TypeError, match="complex"):
        pf.special.erf(1j)
