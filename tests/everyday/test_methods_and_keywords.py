"""Array methods, ufunc methods, and the keywords `out`, `where`, `initial` and `dtype`."""

import weakref

import numpy as np
import pytest
from expressions import check_descriptions, check_errors, check_values
from precision import held

import pyfuse_cl as pf


def test_methods():
    check_values("""
        m.sum(1), m.max(1), m.argmin(1), m.any(1), m.clip(-1, 2), m.round(-1), m.cumsum(1)
        t.transpose(), t.transpose(1, 0, 2), t.transpose((1, 0, 2)), t[:1].squeeze(), m.diagonal()
        flat = m.flatten(); m.fill(3); flat, m
        m.flat[::42] += 1; n.T.flat[2:7] = [1, 2]; m, n, n.flat[3]
        v.sort(); v
        m.shape = (41, -1); m.view()[0] = 0; m
        t.item(5), t.item(1, 2, 3), round(v[0] / 4), round(m[0, 0] / 3, 2), {v[0]: 1}[float(v[0])]
        m.flags.c_contiguous, m.T.flags["F_CONTIGUOUS"], m.diagonal().flags.writeable
        m.tobytes("F"), f"{m[0, 0]:6.2f}", len(m.flat), list(range(n[0, 0].astype(int)))
        v[np.array(3)], v[i[0]], v * np.float32(2), np.float64(2) * v, np.ones(i[0] % 3, np.int8)
    """)


def test_out_and_where_of_ufuncs():
    check_values("""
        np.add(v, w, v) is v, np.negative(w[::-1], out=(w,)) is w, v, w
        np.divide(w, v, out=np.zeros_like(v), where=v != 0)
        np.multiply(n[:, 0], 2, out=m), np.add(i, i, dtype=widest), np.clip(v, 0, 3, out=w)
        np.multiply(i, 0.5, out=i, casting="unsafe")
    """)


def test_out_where_and_initial_of_reductions():
    check_values(
        """
        np.sum(m, 1, None, None, True, 5, m > 0), np.max(m, 1, initial=3, where=m < 7)
        np.mean(m, 1, where=m > 0), np.var(m, 1, None, None, 1, True, where=m > 0)
        np.all(m > 0, 1, where=m > -1), np.min(m[:, :0], 1, initial=4)
        np.sum(m, 1, out=n[:37, 0]); n
        """,
        ulps=8,
    )


def test_ufunc_methods():
    check_values("""
        np.add.reduce(m), np.maximum.reduce(m, 1), np.logical_or.reduce(m > 7, 1)
        np.bitwise_xor.reduce(i), np.subtract.reduce(m[:4]), np.fmax.reduce(g[:5])
        np.maximum.accumulate(v), np.minimum.accumulate(g, 1), np.logical_and.accumulate(m, 1)
        np.bitwise_xor.accumulate(i[:7]), np.subtract.accumulate(m[:3])
        np.subtract.outer(v[:9], w)
        np.add.at(w, i, v); w
    """)


def test_dtypes_and_shapes_with_keywords():
    check_descriptions("""
        np.add.reduce(t, None), np.multiply.accumulate(t), np.gcd.reduce(t, (0, 2), keepdims=True)
        np.hypot.reduce(v), np.bitwise_and.reduce(i[:0]), np.logical_xor.reduce(v)
        np.add.outer(1, 2)
        np.divide.reduce(i[:3]), np.logaddexp.accumulate(v[:0]), np.maximum.reduce([v, w])
        np.sqrt(i, dtype="f4"), np.add(1, 2, dtype="f4"), np.less(v, 1, dtype=bool)
        np.add(v[0], 1, where=i > 0, out=None), np.mean(v, where=i > 0), np.prod(z, initial=2)
        np.argmax(m, 0, np.zeros(41, int)), np.concatenate([m, m], 0, np.zeros((74, 41)))
        m.std(0, None, None, 1), m.dot(n), v.repeat(repeats=2), m.take([1], 0), m.trace(), z.conj()
    """)


def test_a_bad_output_is_refused():
    check_errors("""
        np.add(v, w, out=i)
        np.add(v, w, out=v[1:])
        np.add(m, 1, out=m[0])
        np.add(v[0], 1, out=v[0])
        np.add(v, w, out=[1])
        np.add(v, w, out=np.broadcast_to(v, 3001))
        np.add(v, w, out=v, where=w)
        np.add(v, w, dtype=int)
        np.add(v, w, colour=1)
        np.sum(m, 0, out=v)
        np.sum(v, where=m > 0)
        np.max(v, where=v > 0)
        np.subtract.reduce(m, None)
        np.subtract.reduce(v[:0])
        np.add.accumulate(v[0])
        hash(v)
    """)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    "name", sorted({f.__name__ for f in vars(pf).values() if hasattr(f, "nin")})
)
def test_ufuncs_promote_as_numpys_do(name):
    for code in "?bHlef":
        hosts = [np.ones(3, code)] * getattr(np, name).nin
        try:
            expected = getattr(np, name)(*hosts).dtype
        except TypeError:
            with pytest.raises(TypeError):
                getattr(pf, name)(*hosts)
        else:
            assert getattr(pf, name)(*hosts).dtype == held(expected)


def test_a_scalar_that_bounds_a_slice_is_not_kept():
    x, stop = pf.arange(9), pf.asarray([4])[0]
    alive = weakref.ref(stop)
    assert x[1:stop].shape == (3,)
    del stop
    assert alive() is None
